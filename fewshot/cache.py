"""Reuses a model's SQL for the same question, between users who may see the same."""

import json
import re
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone
from django.utils.crypto import salted_hmac

from catalog.folding import fold
from catalog.models import Revision
from fewshot.dating import depends_on_today
from fewshot.models import CachedSql
from fewshot.sameness import normalise
from governance.access import Access, Fingerprint
from governance.periods import midnight
from governance.selecting import select


def look_up(access: Access, question: str, chosen_source: str) -> CachedSql | None:
    live = 'WHERE "key" IN (%s, %s) AND revision = %s AND (expires_at IS NULL OR expires_at > %s) ORDER BY id DESC'
    entries = select(CachedSql, live, *_keys(access, question, chosen_source), access.revision, timezone.now())
    return next((entry for entry in entries if _serves(entry, access)), None)


def _serves(entry: CachedSql, access: Access) -> bool:
    """Someone who sees more, such as another game or a term, might get other SQL for the same words."""
    same_sight = access.catalog_fingerprint.items() <= entry.fingerprint.items()
    return same_sight and entry.source in access.policies and access.matches(entry.fingerprint)


def store(
    access: Access, question: str, chosen_source: str, *, source: str, sql: str, fingerprint: Fingerprint
) -> None:
    text, replaced = normalise(question, access.terms)
    # In "products named Revenue" the word is a value, and its synonym would be another.
    literals = fold(" ".join(re.findall(r"'(?:[^']|'')*'", sql)))
    if any(name in literals for name in replaced):
        text, _none = normalise(question)
    tonight = midnight(timezone.localdate() + timedelta(days=1))
    CachedSql.objects.create(
        key=_key(text, chosen_source),
        revision=access.revision,
        source=source,
        sql=sql,
        fingerprint=fingerprint | access.catalog_fingerprint,
        expires_at=tonight if depends_on_today(question, sql) else None,
    )


def evict(access: Access, question: str, chosen_source: str) -> None:
    """Forget the question, for everyone."""
    CachedSql.objects.filter(key__in=_keys(access, question, chosen_source)).delete()


def discard_ended() -> None:
    CachedSql.objects.filter(~Q(revision=Revision.current()) | Q(expires_at__lte=timezone.now())).delete()


def _keys(access: Access, question: str, chosen_source: str) -> list[str]:
    return [_key(normalise(question, terms)[0], chosen_source) for terms in (access.terms, ())]


def _key(text: str, chosen_source: str) -> str:
    return salted_hmac("steward.cache", json.dumps([text, chosen_source]), algorithm="sha256").hexdigest()
