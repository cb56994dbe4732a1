"""Connecting to sources: saving a URL, testing it, and reading what it holds."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from catalog.engines import ENGINES, engine_for, engine_name
from catalog.engines.base import Schema
from catalog.engines.files import FileEngine
from catalog.engines.sampling import with_row_digests
from catalog.errors import StewardError
from catalog.models import Column, Source
from catalog.sync import Name, SyncReport, read_schema, store_schema
from governance import audit, curation
from governance.access import marts
from governance.actors import Actor, require_role, require_steward_of
from governance.curation.people import STEWARDS
from governance.gateway.functions import check_allowed_functions
from governance.holds.placing import layouts, place_holds
from governance.holds.views import Links, read_views
from governance.metrics import checks
from governance.models import Role
from governance.sources import personal_columns


def check_source(actor: Actor, source: Source) -> None:
    """Connect to it, or raise an error that names the cause. Both outcomes are audited."""
    require_role(actor, Role.ADMIN)
    with audit.recording_failure(actor, audit.Event.SOURCE_TESTED, source):
        engine_for(source.url).check()
    audit.record(actor, audit.Event.SOURCE_TESTED, source, source_id=source.pk, ok=True)


@dataclass(frozen=True)
class Survey:
    """What a source holds, what its views read, and what sampling made of its new columns."""

    schema: Schema
    verdicts: personal_columns.Verdicts
    views: Mapping[Name, Links]


def survey_source(url: str, known: Source | None) -> Survey:
    """Do all of a sync that waits on the source. Call it outside any transaction."""
    schema = marts.without_marts(read_schema(url))
    marts.refuse_store_file(engine_for(url))
    schema = with_row_digests(engine_for(url), schema, _digested(known))
    views = read_views(schema, ENGINES[engine_name(url)].dialect.name)
    return Survey(schema, personal_columns.sample_new_columns(url, schema, known), views)


def _digested(source: Source | None) -> set[frozenset[str]]:
    if not (source and source.pk and source.tables.exclude(row_digests=[]).exists()):
        return set()
    return {each.names for each in layouts(source).values() if each.table.present and each.table.row_digests}


def sync_source(actor: Actor, source: Source, survey: Survey | None = None) -> SyncReport:
    """Bring the catalog into line with the source. Inside a transaction, pass a `survey` that you made before it."""
    require_role(actor, Role.ADMIN)
    require_steward_of(actor, source)
    if survey is None:
        with audit.recording_failure(actor, audit.Event.SOURCE_SYNCED, source):
            survey = survey_source(source.url, source)
    with transaction.atomic():
        Source.lock(source.pk)
        before = layouts(source)
        report = store_schema(source, survey.schema, by=actor)
        scan = personal_columns.store_verdicts(source, survey.verdicts)
        place_holds(actor, source, before, survey.schema, survey.views)
        details = vars(report) | vars(scan)
        audit.record(actor, audit.Event.SOURCE_SYNCED, source, source_id=source.pk, ok=True, **details)
    checks.check_definitions(actor, source)
    return report


def _sample_anew(actor: Actor, source: Source, stored: Source | None) -> None:
    """Another URL may lead to other rows under the same names, so every column is masked until it is sampled again."""
    if stored and stored.url != source.url:
        known = Column.objects.filter(table__source=stored)
        known.update(sampling=Column.Sampling.DUE, identity="")
        stored.tables.update(identity="", row_digests=[])
        known.filter(personal=Column.Personal.NO).update(personal=Column.Personal.FLAGGED)
        transaction.on_commit(lambda: _sample_if_due(actor, source))


def _sample_if_due(actor: Actor, source: Source) -> None:
    # None is due if a sync came in the same transaction, as it does from a workspace file.
    if Column.objects.filter(table__source=source, present=True, sampling=Column.Sampling.DUE).exists():
        with suppress(StewardError):  # it is audited, and the masks stay until a sync or a rescan succeeds
            personal_columns.rescan(actor, source)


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
        marts.refuse_store(engine)
    except StewardError as error:
        raise ValidationError({"url": error.message}) from error


def _prepare(source: Source) -> None:
    _connect_if_new(source)
    check_allowed_functions(source)
    if source.select_ai_profile and not (source.engine and ENGINES[source.engine].has_select_ai):
        raise ValidationError({"select_ai_profile": _("Only an Oracle source can have one. Leave it empty.")})


def register_rules() -> None:
    rule = curation.Rule(
        source="pk",
        kept=("default_schema", "synced_at", "types"),
        relations={"stewards": STEWARDS},
        prepare=_prepare,
        validate_for=_sample_anew,
    )
    curation.register(Source, rule)
