"""dbt's tests, constraints and freshness, each as a claim about columns in the terms of a quality rule."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from django.utils.translation import gettext as _

from agent.onboarding.dbt.manifest import Constraint, Manifest, Node
from governance.workbench.models.quality import QualityRule

Kind = QualityRule.Kind
_HOURS = {"minute": 1 / 60, "hour": 1, "day": 24}
_OLD_FOREIGN_KEY = re.compile(r"(.+)\(([^()]+)\)")  # before dbt 1.9: `schema.table (column)`


@dataclass(frozen=True)
class Claim:
    label: str
    node: str | None = None
    columns: tuple[str, ...] = ()
    kind: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    target: str | None = None
    target_columns: tuple[str, ...] = ()
    obstacle: str = ""  # why it cannot be imported


def claims_of(manifest: Manifest) -> Iterator[Claim]:
    for node in manifest.nodes.values():
        if node.resource_type == "test":
            yield _test(manifest, node)
    for key, node in manifest.relations.items():
        for name, column in node.columns.items():
            for constraint in column.constraints or ():
                yield from _constraint(manifest, key, constraint, (name,))
        for constraint in node.constraints or ():
            yield from _constraint(manifest, key, constraint, tuple(constraint.columns or ()))
        if node.resource_type == "source":
            yield from _freshness(key, node)


def _test(manifest: Manifest, node: Node) -> Claim:
    test, config = node.test_metadata, node.config
    if config.enabled is False:
        return Claim(node.name, obstacle=_("It is disabled in dbt."))
    if test is None:
        return Claim(node.name, obstacle=_("It is written in SQL, and a quality rule cannot be."))
    given, among = test.arguments, node.depends_on.nodes
    if config.where or any(given.get(name) for name in ("where", "from_condition", "to_condition", "row_condition")):
        return Claim(node.name, obstacle=_("It covers only some rows, and a quality rule covers all."))
    if any("".join(limit.split()) not in ("!=0", ">0", ">=1") for limit in (config.error_if, config.warn_if) if limit):
        return Claim(node.name, obstacle=_("It tolerates some failing rows, and a quality rule tolerates none."))
    tested = (
        node.attached_node or manifest.resolve(given.get("model"), among) or (among[0] if len(among) == 1 else None)
    )
    claim = Claim(node.name, tested, (str(given.get("column_name") or node.column_name or ""),))
    match None if test.namespace == "dbt" else test.namespace, test.name:
        case None, "not_null" | "unique":
            return replace(claim, kind=test.name)
        case None, "relationships":
            target = manifest.resolve(given.get("to"), among)
            return replace(claim, kind=Kind.REFERENCE, target=target, target_columns=(str(given.get("field")),))
        case None, "accepted_values":
            return _accepted_values(claim, given)
        case "dbt_utils", "accepted_range" if given.get("inclusive", True) is True:
            bounds = {"minimum": given.get("min_value"), "maximum": given.get("max_value")}
            settings = {name: str(bound).strip("'") for name, bound in bounds.items() if bound is not None}
            return replace(claim, kind=Kind.RANGE, settings=settings)
        case "dbt_utils", "unique_combination_of_columns" if isinstance(given.get("combination_of_columns"), list):
            return replace(claim, kind=Kind.UNIQUE, columns=tuple(map(str, given["combination_of_columns"])))
    return Claim(node.name, obstacle=_("No quality rule does what the test %(test)s does.") % {"test": test.name})


def _accepted_values(claim: Claim, given: dict[str, Any]) -> Claim:
    values = given.get("values")
    if isinstance(values, list) and all(isinstance(value, str | int | float) for value in values):
        texts = list(dict.fromkeys(map(str, values)))
        # Unquoted, a value is SQL.
        plain = r"(?s)(?!.*\{[{%]).*\S.*" if given.get("quote", True) else r"(?i)-?[\d.]+|true|false"
        if all(re.fullmatch(plain, text) for text in texts):
            return replace(claim, kind=Kind.ACCEPTED_VALUES, settings={"values": texts})
    return replace(claim, obstacle=_("Its values are not a list of plain values, none of them empty."))


def _constraint(manifest: Manifest, key: str, constraint: Constraint, columns: tuple[str, ...]) -> Iterator[Claim]:
    claim = Claim(f"{manifest.relations[key].label}({', '.join(columns)}): {constraint.type}", key, columns)
    if constraint.type in ("not_null", "primary_key"):
        yield from (replace(claim, kind=Kind.NOT_NULL, columns=(column,)) for column in columns)
    if constraint.type in ("unique", "primary_key"):
        yield replace(claim, kind=Kind.UNIQUE)
    elif constraint.type == "foreign_key":
        to, names = constraint.to, constraint.to_columns or []
        if not to and (old := _OLD_FOREIGN_KEY.fullmatch((constraint.expression or "").strip())):
            to, names = old[1], old[2].split(",")
        yield replace(claim, kind=Kind.REFERENCE, target=manifest.resolve(to, []), target_columns=tuple(names))
    elif constraint.type != "not_null":
        yield replace(claim, obstacle=_("It is written in SQL, and a quality rule cannot be."))


def _freshness(key: str, node: Node) -> Iterator[Claim]:
    freshness = node.freshness or node.config.freshness
    if freshness is None:
        return
    ages = (age for age in (freshness.error_after, freshness.warn_after) if age)
    hours = next((age.count * _HOURS[age.period] for age in ages if age.count and age.period in _HOURS), None)
    if hours is None:
        return
    column = node.loaded_at_field or node.config.loaded_at_field
    claim = Claim(f"{node.label}: freshness", key, (column or "",), Kind.FRESHNESS, {"max_age_hours": math.ceil(hours)})
    if freshness.filter:
        claim = replace(claim, obstacle=_("It covers only some rows, and a quality rule covers all."))
    elif not column:
        claim = replace(claim, obstacle=_("It has no loaded_at_field, and a quality rule needs a column."))
    yield claim
