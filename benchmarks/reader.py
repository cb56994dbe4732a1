"""A throwaway Steward inside this process, for benchmarks that call the gateway."""

import os
from collections.abc import Callable
from typing import Any

import django
from django.conf import settings
from django.core.management import call_command


def start() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # an empty, temporary home
    django.setup()
    settings.ALLOWED_HOSTS = ["testserver"]  # as Django's test client calls itself
    call_command("migrate", verbosity=0)


def reader(name: str, url: str, table: str = "", **terms: Any) -> Callable[[str], Any]:
    """Sync a source and grant it, or one table of it. Return a function that runs SQL through the gateway."""
    from catalog.models import Source
    from catalog.sync import read_schema, store_schema
    from governance.actors import Actor, EntryPoint
    from governance.gateway import run_query
    from governance.models import Grant, User

    source = Source.objects.create(name=name, url=url)
    store_schema(source, read_schema(url))
    user = User.objects.create(username=name, attributes=terms.pop("attributes", {}))
    Grant.objects.create(user=user, source=source, table=source.tables.get(name=table) if table else None, **terms)
    return lambda sql: run_query(Actor(user, EntryPoint.COMMAND), name, sql)
