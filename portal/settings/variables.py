"""Reads the environment for the settings. A value that cannot work ends the process with a sentence that names it.

An empty value counts as unset. No sentence quotes a value, which may hold a password.
"""

import math
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_network
from pathlib import Path
from typing import TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit
from zoneinfo import ZoneInfo

import environ

Default = TypeVar("Default", int, None)
env = environ.Env()


def whole(name: str, default: Default, *, least: int = 1) -> int | Default:
    if not env.str(name, ""):
        return default
    with _expecting(name, f"a whole number, {least} or more"):
        if (value := int(env.str(name))) < least:
            raise ValueError
    return value


def number(name: str, default: float, *, above: float = 0) -> float:
    with _expecting(name, f"a number above {above}"):
        if not above < (value := float(env.str(name, "") or default)) < math.inf:
            raise ValueError
    return value


def choice(name: str, default: str, *others: str) -> str:
    choices = (default, *others)
    with _expecting(name, f"one of {', '.join(choices)}"):
        return choices[choices.index(env.str(name, "").lower() or default)]


def address(name: str, *schemes: str) -> str:
    value: str = env.str(name, "")
    with _expecting(name, f"a URL that begins with {schemes[0]}://"):
        if value and urlsplit(value).scheme not in schemes:
            raise ValueError
    return value


def mail_server(name: str, own_host: str | None) -> dict[str, object]:
    """Django's settings for SMTP. django-environ would take `smtps` for STARTTLS, and send a password in the clear."""
    if not env.str(name, ""):
        return {}
    with _expecting(name, "a URL such as smtp+tls://user:password@mail.example.com:587?from=steward@example.com"):
        url = urlsplit(env.str(name))
        user, options = unquote(url.username or ""), dict(parse_qsl(url.query.replace("+", "%2B")))
        sender = options.pop("from", user if "@" in user else f"steward@{own_host}")
        if options or not (url.hostname and "@" in sender and sender.isprintable()):
            raise ValueError
        return {
            "EMAIL_HOST": url.hostname,
            "EMAIL_PORT": url.port or {"smtp": 25, "smtp+tls": 587, "smtps": 465}[url.scheme],
            "EMAIL_HOST_USER": user,
            "EMAIL_HOST_PASSWORD": unquote(url.password or ""),
            "EMAIL_USE_SSL": url.scheme == "smtps",
            "EMAIL_USE_TLS": url.scheme == "smtp+tls" or (url.scheme == "smtp" and bool(url.password)),
            "DEFAULT_FROM_EMAIL": sender if "<" in sender else f"Steward <{sender}>",
        }


def networks(name: str) -> str:
    """uvicorn would take a host name too, and then never find it among its clients' addresses."""
    value: str = env.str(name, "")
    with _expecting(name, "IP addresses or networks, such as 10.0.0.7,10.1.0.0/16"):
        return ",".join(str(ip_network(part.strip())) for part in value.split(",") if part)


def zone(name: str) -> str:
    with _expecting(name, "a time zone, such as Asia/Seoul"):
        return ZoneInfo(env.str(name, "") or "UTC").key


@contextmanager
def _expecting(name: str, what: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, OSError):
        raise SystemExit(f"{name} must be {what}.") from None


def secret_key(home: Path) -> str:
    """Return the installation's key, made on first use. Processes that start together agree on one."""
    path = home / "secret_key"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            path.hardlink_to(draft.name)
    return path.read_text().strip()
