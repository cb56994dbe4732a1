"""A steward's review of the proposals: list them, accept some, and try the result."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass

from django.db import transaction
from django.utils.translation import gettext as _

from agent.nlq import suggestions
from agent.nlq.lexicon import WORDS
from agent.onboarding.candidates import DIMENSION, JOIN, Proposal, join_in_words
from agent.onboarding.proposals import TABLES_AT_ONCE, plain_sql, propose
from agent.onboarding.unique_names import name_key, names_in_use
from catalog import snapshot
from catalog.errors import Conflict, Invalid, NotFound, TimedOut
from catalog.info import Format, SourceInfo, TableInfo
from catalog.models import Column, Dimension, Join, Metric, Source
from catalog.semantic.inspection import Inspector
from catalog.text.normalize import spell
from governance import curation
from governance.access import access_of
from governance.actors import Actor, require_role, require_steward_of
from governance.metrics.retries import SECONDS_IN_A_SAVE
from governance.models import Grant, Role


@dataclass(frozen=True)
class Trial:
    readable: bool  # whether this user can read any of the source
    questions: list[str]  # each is certified for this user


def stewarded_source(actor: Actor, **which: object) -> Source:
    require_role(actor, Role.STEWARD)
    source = actor.stewarded_sources().filter(**which).first()
    if source is None:
        raise NotFound(_("There is no such source among those that you steward."))
    return source


def described(actor: Actor, source: Source) -> SourceInfo:
    require_steward_of(actor, source)
    return snapshot.current().sources[source.name]


def tables_of(actor: Actor, source: Source, search: str = "") -> list[TableInfo]:
    info, text = described(actor, source), search.strip().casefold()
    return [table for table in info.tables.values() if text in info.short_name(table).casefold()]


def list_proposals(actor: Actor, source: Source, table_ids: Iterable[int]) -> list[Proposal]:
    # Retired and suspended metrics count too: someone has ruled on them.
    metrics = Metric.objects.filter(table__source=source).values_list("table_id", "aggregate", "date_column")
    defined = {(pk, plain_sql(sql), bool(date)) for pk, sql, date in metrics}
    return propose(described(actor, source), table_ids, defined)


def accept(actor: Actor, source: Source, chosen: Mapping[str, str]) -> list[Proposal]:
    """Save them all or none. `chosen` gives each proposal's id and its name, or "" for the name proposed."""
    _require_fractions(described(actor, source), _chosen(actor, source, chosen))  # it reads rows, so it holds no lock
    return _save(actor, source, chosen)


def _chosen(actor: Actor, source: Source, chosen: Mapping[str, str]) -> list[Proposal]:
    tables = {key.partition("-")[0] for key in chosen}
    if not 0 < len(tables) <= TABLES_AT_ONCE:
        raise Invalid(_("Choose at least one proposal, from at most %(limit)d tables.") % {"limit": TABLES_AT_ONCE})
    offered = list_proposals(actor, source, (pk for pk in described(actor, source).tables if str(pk) in tables))
    accepted = sorted((each for each in offered if each.id in chosen), key=lambda each: each.kind != JOIN)
    if len(accepted) < len(chosen):
        raise Conflict(_("Some of these are no longer proposed, so nothing was saved. Review the list again."))
    return accepted


@transaction.atomic
def _save(actor: Actor, source: Source, chosen: Mapping[str, str]) -> list[Proposal]:
    Source.lock(source.pk)  # so that what is read next still holds when it is written
    info, accepted = described(actor, source), _chosen(actor, source, chosen)
    _rename(info, [each for each in accepted if each.kind != JOIN], chosen)
    joins = {each.definition for each in accepted if each.kind == JOIN}
    with curation.as_invalid(), curation.batch():
        for each in accepted:
            if each.join and (join := join_in_words(info, each.join)) not in joins:
                message = _("%(name)s gets its date through the join %(join)s. Accept that join too.")
                raise Invalid(message % {"name": each.name, "join": join})
            try:
                with curation.as_invalid():
                    curation.save(actor, _curated(each))
            except Invalid as error:
                raise Invalid(f"{each.name or each.definition}: {error.message}") from error
    return accepted


def _require_fractions(source: SourceInfo, proposals: list[Proposal]) -> None:
    """A column called `discount` may hold 0.15, 15 or an amount, and only its rows can tell."""
    inspector = Inspector(source, SECONDS_IN_A_SAVE)
    assumed = [(each, each.figure.fraction) for each in proposals if each.figure and each.figure.fraction]
    for proposal, column in assumed:
        try:
            holds = inspector.holds_fractions(proposal.table.id, column)
        except TimedOut:  # the query stops at the first row that is no fraction, and met none in all that time
            return
        if not holds:
            names = ", ".join(each.name for each, other in assumed if (each.table, other) == (proposal.table, column))
            message = _(
                "%(column)s holds numbers outside 0 to 1, so it is not a fraction of the price."
                " Untick these, and define them yourself: %(names)s"
            )
            raise Invalid(message % {"column": column, "names": names})


def _rename(source: SourceInfo, proposals: list[Proposal], names: Mapping[str, str]) -> None:
    taken = names_in_use(source)
    for each in proposals:
        each.name = " ".join(names[each.id].split()) or each.name
        if not each.name.isprintable() or spell(each.name).text in WORDS:
            raise Invalid(_("Questions cannot use %(name)s as a name. Choose another.") % {"name": each.name})
        if name_key(each.name) in taken[each.kind]:
            raise Invalid(_("The name %(name)s would mean two things. Choose another.") % {"name": each.name})
        taken[each.kind].add(name_key(each.name))
    for each in proposals:
        each.synonyms = [name for name in each.synonyms if name_key(name) not in taken[each.kind]]


def _curated(proposal: Proposal) -> Join | Dimension | Metric:
    def column(table: TableInfo, name: str) -> Column:
        return Column.objects.select_related("table__source").get(table=table.id, name=name)

    table, join, names = proposal.table, proposal.join, {"name": proposal.name, "synonyms": proposal.synonyms}
    if join and proposal.kind == JOIN:
        ends = {"columns": list(join.columns), "target_columns": list(join.target_columns)}
        return Join(table_id=table.id, target_id=join.target_id, **ends)
    if proposal.kind == DIMENSION:
        key = column(table, proposal.key_column) if proposal.key_column else None
        dimension = Dimension(table_id=table.id, key_column=key, via=list(proposal.via), **names)
        if proposal.definition in table.column_named:
            dimension.column = column(table, proposal.definition)
        else:
            dimension.expression = proposal.definition
        return dimension
    date = column(*proposal.date) if proposal.date else None
    shown = asdict(proposal.figure.format if proposal.figure else Format())
    shown["format_style"] = shown.pop("style")
    return Metric(table_id=table.id, aggregate=proposal.definition, date_column=date, **names, **shown)


def trial(actor: Actor, source: Source, language: str) -> Trial:
    require_steward_of(actor, source)
    access = access_of(actor)
    if source.name not in access.policies:
        return Trial(False, [])
    return Trial(True, suggestions(access, language, source=source.name))


def grant_self(actor: Actor, source: Source) -> None:
    """Let an admin read the whole source, with personal data masked."""
    require_role(actor, Role.ADMIN)
    if not source.grants.filter(user=actor.user, table=None, expires_at=None).exists():
        with curation.as_invalid():
            curation.save(actor, Grant(user=actor.user, source=source))
