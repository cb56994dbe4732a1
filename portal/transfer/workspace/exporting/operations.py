"""The `quality_rules`, `prices`, `retention` and `schedules` sections."""

from collections.abc import Iterator

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from agent.models import ModelPrice
from catalog.models import Source
from catalog.models.schema import MART_STORE
from governance.models import RetentionRule
from governance.workbench import maintenance
from governance.workbench.maintenance import PII_SCAN, SYNC, USUAL_SCAN
from governance.workbench.models.jobs import Schedule
from governance.workbench.models.quality import QualityRule
from governance.workbench.quality.checks import PIPELINE as QUALITY
from governance.workbench.quality.permissions import FOLLOWED
from governance.workbench.quality.statements import statement
from portal.transfer.workspace.exporting.entries import Entry, Export, filled, place


def quality_rules(export: Export) -> Iterator[Entry]:
    for rule in _rules():
        if fault := _fault(rule):
            export.leave_out(rule, fault)
            continue
        target = rule.target_column
        yield filled(
            **place(rule.column.table),
            column=rule.column.name,
            **{key: getattr(rule, key) for key in ("kind", "minimum", "maximum", "values", "max_age_hours")},
            target=target and target.table.short_name,
            target_column=target and target.name,
            owner=str(rule.owner),
        )


def _rules() -> Iterator[QualityRule]:
    order = ("column__table__source__name", "column__table__schema", "column__table__name", "column__name", "kind")
    return iter(QualityRule.objects.select_related("owner", *FOLLOWED).order_by(*order))


def _fault(rule: QualityRule) -> str:
    """Why a file could not apply it."""
    if rule.source.name == MART_STORE:
        return _("A file holds no marts.")
    try:
        statement(rule)
    except ValidationError as error:
        return " ".join(error.messages)
    return "" if rule.owner else _("It has no owner. Save it in admin to take it over.")


def prices(export: Export) -> Iterator[Entry]:
    for price in ModelPrice.objects.order_by("model", "since"):
        amounts = {key: f"{getattr(price, key).normalize():f}" for key in ("input_price", "output_price")}
        yield {"model": price.model, "since": price.since, **amounts}


def retention(export: Export) -> Iterator[Entry]:
    yield from map(dict, RetentionRule.objects.order_by("kind").values("kind", "days"))


def schedules(export: Export) -> Iterator[Entry]:
    """A source, a quality rule and a retention rule each start a schedule, so one that was ended is written empty."""
    stored = {(each.kind, each.key): each.when for each in Schedule.objects.all()}
    checked = {rule.source for rule in _rules() if not _fault(rule)}
    for source in Source.objects.exclude(name=MART_STORE).order_by("name"):
        for kind in (SYNC, PII_SCAN, QUALITY):
            when = stored.get((kind, str(source.pk)), "")
            if {SYNC: when, PII_SCAN: when != USUAL_SCAN, QUALITY: source in checked}[kind]:
                yield {"pipeline": kind, "source": source.name, "when": when}
    when = stored.get((maintenance.KIND, maintenance.KEY), "")
    if when or RetentionRule.objects.exists():
        yield {"pipeline": maintenance.KIND, "when": when}
