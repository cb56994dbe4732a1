"""What importing a manifest would change and leave out, and the import itself."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from agent.onboarding.dbt.claims import Claim, Kind, claims_of
from agent.onboarding.dbt.definitions import save_definitions
from agent.onboarding.dbt.entries import Action, Entry
from agent.onboarding.dbt.manifest import Manifest, Matcher
from catalog.errors import Conflict, Invalid, StewardError
from catalog.models import Column, Join, Source, Table
from governance import curation
from governance.access.policies import digest
from governance.actors import Actor, require_steward_of
from governance.workbench.models.quality import QualityRule
from governance.workbench.quality.statements import statement

MAX_CHANGES = 5000  # they take about 7 seconds, and in SQLite a writer that waits 30 fails


@dataclass(frozen=True)
class Plan:
    entries: list[Entry]
    postponed: int  # changes past the limit. They are no entries, and the next import of the file finds them.
    attempted: list[object] = field(default_factory=list)  # the changes to definitions, whether or not they hold

    @property
    def remainder(self) -> str:
        message = _("One import saves at most %(limit)d changes. Import the file again for the other %(count)d.")
        return message % {"limit": MAX_CHANGES, "count": self.postponed} if self.postponed else ""

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(entry.action for entry in self.entries)
        return {action.value: found[action] for action in Action}

    @property
    def fingerprint(self) -> str:
        changes = [[entry.subject, entry.kind, entry.text, entry.before] for entry in self.entries if entry.obj]
        return digest([changes, self.attempted])

    @property
    def has_changes(self) -> bool:
        return any(entry.action not in (Action.SKIP, Action.SAME) for entry in self.entries)


class Planner:
    """Plans the descriptions, and the rules and joins that tests give. It writes nothing."""

    def __init__(self, source: Source, manifest: Manifest) -> None:
        self.manifest, self.match = manifest, Matcher(source, manifest)
        self.entries = [Entry(Action.SKIP, subject, text=reason) for subject, reason in manifest.skipped]
        stored = QualityRule.objects.filter(column__table__source=source).select_related("column")
        self.rules = {(rule.column_id, rule.kind): rule for rule in stored}
        self.joins = {join.ends for join in Join.objects.filter(table__source=source)}
        self.described: dict[Table | Column, str] = {}
        self.keys: dict[int, set[frozenset[str]]] = defaultdict(set)  # by table: columns that are unique together
        for rule in stored:
            if rule.kind == Kind.UNIQUE:
                self.keys[rule.column.table_id].add(frozenset([rule.column.name]))

    def plan(self) -> Plan:
        # Where a model's table is also declared as a source, the model's text comes first.
        for key, node in self.manifest.relations.items():
            with self._or_skip(node.label):
                table = self.match.table(key)
                self._describe(table, table.short_name, node.description)
                for name, column in node.columns.items():
                    with self._or_skip(f"{node.label}.{name}"):
                        found = self.match.column(table, name)
                        self._describe(found, _place(found), column.description)
        for claim in sorted(claims_of(self.manifest), key=lambda claim: claim.kind == Kind.REFERENCE):  # keys first
            with self._or_skip(claim.label):
                self._claim(claim)
        entries = list(dict.fromkeys(self.entries))
        # What is new goes first: replacements that nobody asks for would fill every import.
        changes = [entry for action in (Action.ADD, Action.REPLACE) for entry in entries if entry.action is action]
        postponed = set(changes[MAX_CHANGES:])
        return Plan([entry for entry in entries if entry not in postponed], len(postponed))

    def _skip(self, subject: str, reason: str) -> None:
        self.entries.append(Entry(Action.SKIP, subject, text=reason))

    @contextmanager
    def _or_skip(self, subject: str) -> Iterator[None]:
        try:
            yield
        except StewardError as error:
            self._skip(subject, error.message)
        except ValidationError as error:
            self._skip(subject, " ".join(error.messages))

    def _describe(self, obj: Table | Column, subject: str, description: str | None) -> None:
        text, before = _tidy(description or ""), obj.description
        if not text:
            return
        if obj in self.described:
            if self.described[obj] != text:
                self._skip(subject, _("The manifest describes it twice, in different words. The first is used."))
            return
        self.described[obj] = text
        if text == _tidy(before or obj.comment):
            self.entries.append(Entry(Action.SAME, subject, "description", text))
        else:
            obj.description = text
            self.entries.append(
                Entry(Action.REPLACE if before else Action.ADD, subject, "description", text, before, obj)
            )

    def _claim(self, claim: Claim) -> None:
        if claim.obstacle:
            raise Invalid(claim.obstacle)
        table = self.match.table(claim.node)
        columns = [self.match.column(table, name) for name in claim.columns or [""]]
        rule = QualityRule(column=columns[0], kind=claim.kind, **claim.settings)
        if claim.kind == Kind.UNIQUE:
            self.keys[table.pk].add(frozenset(column.name for column in columns))
        if claim.kind == Kind.REFERENCE:
            target = self.match.table(claim.target)
            targets = [self.match.column(target, name) for name in claim.target_columns]
            if len(targets) != len(columns):
                raise Invalid(_("It does not name as many columns on each side."))
            for column, other in zip(columns, targets, strict=True):  # their types must be alike
                statement(QualityRule(column=column, kind=claim.kind, target_column=other))
            self._join(columns, targets)
            rule.target_column = targets[0]
        if len(columns) > 1:
            raise Invalid(_("It becomes no quality rule, as a rule covers one column."))
        self._rule(rule)

    def _join(self, columns: list[Column], targets: list[Column]) -> None:
        table, target = columns[0].table, targets[0].table
        names, target_names = [each.name for each in columns], [each.name for each in targets]
        join = Join(table=table, columns=names, target=target, target_columns=target_names)
        subject = f"{table.short_name}({', '.join(names)}) → {target.short_name}({', '.join(target_names)})"
        keys = filter(None, [self.match.primary_key(target), *self.keys[target.pk]])
        if join.ends in self.joins:
            self.entries.append(Entry(Action.SAME, subject, "join"))
        elif any(key <= set(target_names) for key in keys):
            self.joins.add(join.ends)
            self.entries.append(Entry(Action.ADD, subject, "join", obj=join))
        else:
            self._skip(subject, _("It becomes no join, as its target is neither a primary key nor tested as unique."))

    def _rule(self, rule: QualityRule) -> None:
        rule.clean_fields(exclude=["column", "target_column"])
        statement(rule)
        known = self.rules.setdefault((rule.column_id, rule.kind), rule)
        entry = (_place(rule.column), "rule", _in_words(rule))
        if known is rule:
            self.entries.append(Entry(Action.ADD, *entry, obj=rule))
        elif known.definition != rule.definition:
            raise Invalid(_("The column has another rule of this kind, which is kept."))
        elif known.pk:
            self.entries.append(Entry(Action.SAME, *entry))


def _tidy(text: str) -> str:
    return text.replace("\0", "").replace("\r\n", "\n").strip()


def _place(column: Column) -> str:
    return f"{column.table.short_name}.{column.name}"


def _in_words(rule: QualityRule) -> str:
    settings = [
        ", ".join(rule.values),
        f"{rule.minimum} … {rule.maximum}".strip() if rule.kind == Kind.RANGE else "",
        _place(rule.target_column) if rule.target_column else "",
        _("%(hours)d h") % {"hours": rule.max_age_hours} if rule.max_age_hours else "",
    ]
    return ": ".join([str(rule.get_kind_display()), *filter(None, settings)])


@transaction.atomic
def preview_manifest(actor: Actor, source: Source, manifest: Manifest) -> Plan:
    """A definition is checked against those that it is built on, so they are saved in a dry run and rolled back."""
    require_steward_of(actor, source)
    plan = Planner(source, manifest).plan()
    if manifest.has_definitions:
        with curation.as_invalid():
            curation.save_all(actor, source, [entry.obj for entry in plan.entries if isinstance(entry.obj, Join)])
        plan, _saved = _with_definitions(actor, source, manifest, plan, replace=False)
        transaction.set_rollback(True)
    return plan


@transaction.atomic
def import_manifest(
    actor: Actor, source: Source, manifest: Manifest, *, replace: bool = False, previewed: str = ""
) -> tuple[Plan, int]:
    """Save all of the plan or none, and return it with the number of changes. Curated text stays unless `replace`.

    `previewed` is the fingerprint of the plan that was shown: if it would now do anything else, it is refused.
    """
    require_steward_of(actor, source)
    Source.lock(source.pk)  # so that what is read next still holds when it is written
    plan, saved = Planner(source, manifest).plan(), 0
    changes = [entry.obj for entry in plan.entries if entry.obj and (replace or entry.action is Action.ADD)]
    with curation.as_invalid():
        curation.save_all(actor, source, changes)
    if manifest.has_definitions:
        plan, saved = _with_definitions(actor, source, manifest, plan, replace=replace)
    if previewed and previewed != plan.fingerprint:
        raise Conflict(_("The file or the catalog has changed since the preview. Preview it again."))
    return plan, len(changes) + saved


def _with_definitions(
    actor: Actor, source: Source, manifest: Manifest, plan: Plan, *, replace: bool
) -> tuple[Plan, int]:
    definitions = save_definitions(actor, source, manifest, replace=replace)
    # A test and an entity often give the same join, which is listed once.
    tested = {entry.subject for entry in plan.entries if entry.kind == "join" and entry.obj}
    more = [entry for entry in definitions.entries if not (entry.kind == "join" and entry.subject in tested)]
    named = len(definitions.entries) - len(more)
    entries = list(dict.fromkeys([*plan.entries, *more]))
    return Plan(entries, plan.postponed, definitions.attempted), definitions.saved - named
