"""Every address that the URL configuration has."""

from typing import NamedTuple

from django.urls import URLResolver, get_resolver


class Route(NamedTuple):
    path: str  # as it is written, with <arguments>
    name: str | None


def routes(patterns=None, above=""):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        path = above + str(each.pattern).strip("^$")
        if isinstance(each, URLResolver):
            yield from routes(each.url_patterns, path)
        else:
            yield Route(path, each.name)
