"""The `sources` section."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from catalog.errors import StewardError
from catalog.models import Source
from governance import audit
from governance.actors import Actor
from governance.sources.services import Survey, survey_source, sync_source
from portal.transfer.workspace.run import Run
from portal.transfer.workspace.schema import SourceEntry

_VARIABLE = re.compile(r"\$\{([^}]*)\}")
_RELATIVE_FILE = re.compile(r"(?P<scheme>\w+:///)(?P<path>[^/:].*)", re.DOTALL)


@dataclass(frozen=True)
class Reading:
    """A source as it was read, before the transaction."""

    entry: SourceEntry
    url: str = field(repr=False)
    survey: Survey


def read_source(run: Run, entry: SourceEntry, folder: Path) -> Reading:
    run.define((Source, entry.name.casefold()))
    known = run.sources.find(entry.name, "name")
    if entry.url:
        url = resolve_url(entry.url, folder)
    elif known:
        url = known.url
    else:
        raise ValidationError({"url": _("A new source needs a URL.")})
    try:
        survey = survey_source(url, known)
    except StewardError as error:
        raise ValidationError({"url": error.message}) from None
    return Reading(entry, url, survey)


def record_sampling(actor: Actor, readings: list[Reading]) -> None:
    """For a file that was not applied: its sources were read all the same, and no sync's record will say so."""
    for reading in readings:
        if sampled := len(reading.survey.verdicts):
            audit.record(actor, audit.Event.SOURCE_SAMPLED, source=reading.entry.name, sampled=sampled, applied=False)


def apply_source(run: Run, reading: Reading) -> Source:
    name = reading.entry.name
    source = run.sources.find(name, "name") or run.sources.add(name, Source(name=name))
    run.save(source, reading.entry.given("description", "select_ai_profile", "functions") | {"url": reading.url})
    sync_source(run.actor, source, reading.survey)
    source.refresh_from_db()
    return source


def resolve_url(url: str, folder: Path) -> str:
    """Expand each `${VAR}`, and anchor a relative file path in `folder`."""
    url = expand(url, "url")
    if relative := _RELATIVE_FILE.fullmatch(url):
        return f"{relative['scheme']}{folder}/{relative['path']}"
    return url


def expand(text: str, key: str) -> str:
    return _VARIABLE.sub(lambda variable: _expand(variable, key), text)


def _expand(variable: re.Match[str], key: str) -> str:
    value = os.environ.get(variable[1])
    if not value:
        message = _("The environment variable %(name)s is not set, or is empty.")
        raise ValidationError({key: message % {"name": variable[1]}})
    before, after = variable.string[: variable.start()], variable.string[variable.end() :]
    in_login = re.fullmatch(r"[^/]+://[^/]*", before) and "@" in after
    in_parameter = re.search(r"[?&]\w+=[^&]*\Z", before)
    return quote(value, safe=":") if in_login or in_parameter else value
