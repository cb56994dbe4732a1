"""Reuses a model's SQL for the same question, between users who may see the same."""

import json
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone
from django.utils.crypto import salted_hmac

from catalog.models import Revision
from fewshot.dating import depends_on_today
from fewshot.models import CachedSql
from fewshot.sameness import exact_words, normalise
from governance.access import Access, Fingerprint
from governance.guard.dialects import dialect_of
from governance.guard.tokens import tokenize
from governance.periods import midnight
from governance.selecting import select


def look_up(access: Access, question: str, chosen_source: str) -> CachedSql | None:
    live = 'WHERE "key" = %s AND revision = %s AND (expires_at IS NULL OR expires_at > %s) ORDER BY id DESC'
    entries = select(CachedSql, live, _key(access, question, chosen_source), access.revision, timezone.now())
    served = (entry for entry in entries if _serves(entry, access))
    return next((e for e in served if e.spelling == _spelling(access, question, e.source, e.sql)), None)


def _serves(entry: CachedSql, access: Access) -> bool:
    """Someone who sees more, such as another game or a term, might get other SQL for the same words."""
    same_sight = access.catalog_fingerprint.items() <= entry.fingerprint.items()
    return same_sight and entry.source in access.policies and access.matches(entry.fingerprint)


def store(
    access: Access, question: str, chosen_source: str, *, source: str, sql: str, fingerprint: Fingerprint
) -> None:
    tonight = midnight(timezone.localdate() + timedelta(days=1))
    CachedSql.objects.create(
        key=_key(access, question, chosen_source),
        spelling=_spelling(access, question, source, sql),
        revision=access.revision,
        source=source,
        sql=sql,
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
