"""Reuses a model's SQL for the same question, between users who may see the same.

It also decides whether SQL that answers a question today will still answer it tomorrow.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from uuid import UUID

from dateutil.relativedelta import relativedelta
from django.db.models import Q
from django.utils import timezone
from django.utils.crypto import salted_hmac

from catalog.engines import dialect_of
from catalog.models import Revision
from catalog.sql.tokens import tokenize
from catalog.text.normalize import SHORT_MONTHS
from fewshot.models import CachedSql
from fewshot.question_key import exact_words, normalise
from governance.access import Access, Fingerprint
from governance.compliance.periods import midnight
from governance.runtime.db import select

_RELATIVE = re.compile(
    r"\b(?:today|tonight|yesterday|tomorrow|now|this|last|next|past|previous|recent\w*|current\w*|latest|ago|so far"
    r"|to date|[ymq]td)\b|오늘|어제|그제|그저께|내일|지금|현재|"
    r"이번|지난|저번|다음|최근|요즘|올해|금[년월주일]|작년|[전당][년월주일]|내년|이달"
)
_YEAR = r"(?<![\d.])((?:19|20)\d\d)"
_IN_SQL = re.compile(rf"{_YEAR}(?:[-/]?(\d\d)(?:[-/]?(\d\d))?)?(?!\d)")
_NUMERIC = re.compile(rf"{_YEAR}(?:(?:[-./]|년) ?(\d\d?)(?![\d분])(?:(?:[-./]|월) ?(\d\d?)(?!\d))?)?(?!\d)")
_WORDED = re.compile(rf"\b({'|'.join(SHORT_MONTHS)})[a-z]*\.? (?:(\d\d?)(?:st|nd|rd|th)?,? )?{_YEAR}")


def depends_on_today(question: str, sql: str) -> bool:
    """True if the question is relative to today, or the SQL has a date that the question did not spell out."""
    question = question.casefold()
    if _RELATIVE.search(question):
        return True
    spelled = {day.isoformat() for day in _bounds(question)}
    for parts in _IN_SQL.findall(sql):
        written = "-".join(filter(None, parts))
        if not any(day.startswith(written) for day in spelled):
            return True
    return False


def _bounds(question: str) -> Iterator[date]:
    """Yield the first day, the last day and the day after of each year, month or day that it names."""
    worded = [(year, str(SHORT_MONTHS.index(month) + 1), day) for month, day, year in _WORDED.findall(question)]
    for year, month, day in [*_NUMERIC.findall(question), *worded]:
        with suppress(ValueError):
            start = date(int(year), int(month or 1), int(day or 1))
            end = start + (relativedelta(days=1) if day else relativedelta(months=1 if month else 12))
            yield from (start, end - relativedelta(days=1), end)


def look_up(access: Access, question: str, chosen_source: str) -> CachedSql | None:
    live = 'WHERE "key" = %s AND revision = %s AND (expires_at IS NULL OR expires_at > %s) ORDER BY id DESC'
    entries = select(CachedSql, live, _key(access, question, chosen_source), access.revision, timezone.now())
    served = (entry for entry in entries if _serves(entry, access))
    return next((e for e in served if e.spelling == _spelling(access, question, e.source, e.sql)), None)


def _serves(entry: CachedSql, access: Access) -> bool:
    """Someone who sees more, such as another game or a term, might get other SQL for the same words."""
    same_access = access.catalog_fingerprint.items() <= entry.fingerprint.items()
    return same_access and entry.source in access.policies and access.matches(entry.fingerprint)


def store(
    access: Access,
    question: str,
    chosen_source: str,
    *,
    source: str,
    sql: str,
    fingerprint: Fingerprint,
    query: dict[str, object] | None = None,
    with_reply_of: UUID | None = None,
) -> None:
    tonight = midnight(timezone.localdate() + timedelta(days=1))
    CachedSql.objects.create(
        key=_key(access, question, chosen_source),
        spelling=_spelling(access, question, source, sql),
        revision=access.revision,
        source=source,
        sql=sql,
        query=query,
        with_reply_of=with_reply_of,
        fingerprint=fingerprint | access.catalog_fingerprint,
        expires_at=tonight if depends_on_today(question, sql) else None,
    )


def evict(access: Access, question: str, chosen_source: str) -> None:
    """Forget the question, for everyone."""
    CachedSql.objects.filter(key=_key(access, question, chosen_source)).delete()


def discard_ended() -> None:
    CachedSql.objects.filter(~Q(revision=Revision.current()) | Q(expires_at__lte=timezone.now())).delete()


def _key(access: Access, question: str, chosen_source: str) -> str:
    return _hash([normalise(question, access.terms), chosen_source])


def _spelling(access: Access, question: str, source: str, sql: str) -> str:
    """A word that became a constant is a value: in another case or spacing, or as a synonym, it is another value."""
    _text, tokens = tokenize(sql, dialect_of(access.policy(source).source))
    return _hash(exact_words(question, (t.text[1:-1] for t in tokens if t.kind in ("string", "quoted"))))


def _hash(texts: list[str]) -> str:
    return salted_hmac("steward.cache", json.dumps(texts), algorithm="sha256").hexdigest()
