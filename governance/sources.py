"""Connecting to sources: saving a URL, testing it, and reading what it holds."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ValidationError
from django.db import transaction

from catalog.engines import engine_for, engine_name
from catalog.engines.base import Schema
from catalog.engines.files import FileEngine
from catalog.errors import StewardError
from catalog.models import Source
from catalog.sync import SyncReport, read_schema, store_schema
from governance import audit, curation
from governance.actors import Actor, require_role
from governance.curation.people import STEWARDS
from governance.models import Role


def check_source(actor: Actor, source: Source) -> None:
    """Connect to it, or raise an error that names the cause. Both outcomes are audited."""
    require_role(actor, Role.ADMIN)
    with _auditing_failure(actor, audit.Event.SOURCE_TESTED, source):
        engine_for(source.url).check()
    audit.record(actor, audit.Event.SOURCE_TESTED, source, source_id=source.pk, ok=True)


def sync_source(actor: Actor, source: Source, schema: Schema | None = None) -> SyncReport:
    """Bring the catalog into line with the source. Inside a transaction, pass a `schema` that you read before it."""
    require_role(actor, Role.ADMIN)
    if schema is None:
        with _auditing_failure(actor, audit.Event.SOURCE_SYNCED, source):
            schema = read_schema(source.url)
    with transaction.atomic():
        report = store_schema(source, schema)
        audit.record(actor, audit.Event.SOURCE_SYNCED, source, source_id=source.pk, ok=True, **vars(report))
    return report


@contextmanager
def _auditing_failure(actor: Actor, event: audit.Event, source: Source) -> Iterator[None]:
    try:
        yield
    except StewardError as error:
        audit.record(actor, event, source, source_id=source.pk, ok=False, code=error.code, reason=error.message)
        error.audited = True
        raise


def _connect_if_new(source: Source) -> None:
    """Only connecting shows that a URL is not Steward's own database, so one that does not connect is not saved."""
    stored = Source.objects.filter(pk=source.pk).first()
    if not source.url or (stored and stored.url == source.url):
        return
    try:
        source.engine = engine_name(source.url)
        engine = engine_for(source.url)
        if isinstance(engine, FileEngine):  # a relative path would lead elsewhere from another process's folder
            source.url = f"{source.engine}:///{engine.location}"
        engine.check()
    except StewardError as error:
        raise ValidationError({"url": error.message}) from error


def register_rules() -> None:
    rule = curation.Rule(
        source="pk", kept=("default_schema", "synced_at"), relations={"stewards": STEWARDS}, prepare=_connect_if_new
    )
    curation.register(Source, rule)
