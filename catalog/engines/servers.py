"""What the adapters of database servers share: their URLs, drivers and limits."""

import importlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from django.utils.translation import gettext as _

from catalog.engines.base import Limits
from catalog.errors import Invalid, StewardError, Unavailable

MAX_QUERIES = 16  # at once on one source, from one process
CONNECT_SECONDS = 5
CATALOG_LIMITS = Limits(max_rows=2**31, timeout=120)
CHECK_LIMITS = Limits(max_rows=2**31, timeout=15)


class ServerFull(Unavailable):
    """The server has no room for another connection or query just now. The message is its own."""


@dataclass(frozen=True)
class Address:
    user: str
    password: str = field(repr=False)
    host: str
    port: int | None
    path: list[str]
    options: Mapping[str, str]

    @property
    def location(self) -> str:
        return "/".join([f"{self.host}:{self.port}" if self.port else self.host, *self.path])

    def listed(self, option: str) -> list[str]:
        return [name for name in self.options.get(option, "").split(",") if name]


def read_url(url: str, form: str, options: Collection[str]) -> Address:
    """Raise `Invalid`, which never quotes the URL, unless it has the parts of `form` and no other options."""
    with suppress(ValueError):
        parts = urlsplit(url)
        path = [unquote(each) for each in parts.path.split("/")[1:]]
        given = dict(parse_qsl(parts.query, keep_blank_values=True, strict_parsing=True))
        # An unescaped symbol in a password moves the rest of it into the parts that errors and lists show.
        whole = url.count("@") == parts.netloc.count("@") == 1 and "#" not in url
        fits = all(path) and len(path) == form.count("/") - 2 and given.keys() <= set(options)
        fits = fits and given.get("ssl_ca") != ""  # as from an unset variable, and it would check nothing
        if whole and fits and parts.username and parts.hostname:
            user, password = unquote(parts.username), unquote(parts.password or "")
            return Address(user, password, parts.hostname, parts.port, path, given)
    message = _("Write the URL as %(form)s, with symbols percent-encoded. Its options are: %(options)s.")
    raise Invalid(message % {"form": form, "options": ", ".join(options)}, code="invalid_url")


def require_driver(module: str, extra: str) -> None:
    try:
        importlib.import_module(module)
    except ImportError:
        message = _("This kind of source needs a driver. Install it with: pip install 'steward[%(extra)s]'")
        raise Unavailable(message % {"extra": extra}, code="driver_missing") from None


def unreachable(engine: str, cause: str) -> Unavailable:
    message = _("%(engine)s cannot be reached: %(cause)s. Check the source's URL, or try again later.")
    return Unavailable(message % {"engine": engine, "cause": cause.rstrip(".")})


def source_busy() -> Unavailable:
    return Unavailable(_("The source is busy with other queries. Try again in a moment."))


@contextmanager
def connecting(engine: str, *handled: type[Exception]) -> Iterator[None]:
    """A driver fails in any way on an answer that it does not expect. `handled` errors are left to the adapter."""
    passed: tuple[type[Exception], ...] = (StewardError, *handled)
    try:
        yield
    except passed:
        raise
    except Exception as error:  # its words could quote the URL
        cause = _("its driver failed with %(kind)s, and may not support this server or its way of signing in")
        raise unreachable(engine, cause % {"kind": type(error).__name__}) from None
