"""What a mart holds of its inputs, in a form that can be shown to a reviewer and compared with what they approved."""

from collections.abc import Iterable, Mapping, Set
from copy import deepcopy
from enum import StrEnum
from typing import TypedDict

from governance.guard import Guarded, bound_row_filter
from governance.guard.filters import NO_ROWS
from governance.guard.policy import CLEAR, HIDDEN, Policy, openness


class Opening(TypedDict):
    """What one grant shows of the columns that the mart reads."""

    rows: str  # the filter, with its holder's attributes filled in
    columns: dict[str, str]  # column -> "clear", "partial" or "full"


class Input(TypedDict):
    name: str
    openings: list[Opening]
    personal: list[str]  # the personal columns that it reads in the clear, if only to filter on them


class Exposure(TypedDict):
    level: int
    columns: list[str]
    personal: list[str]  # those of its own columns that derive from personal ones
    inputs: dict[str, Input]  # by table id


class Lapse(StrEnum):
    """How its owner's policy has come to differ from the one that a mart was built under."""

    ACCESS = "access"
    MARKS = "marks"


def exposure_of(guarded: Guarded, policy: Policy, columns: list[str], personal: list[str]) -> Exposure:
    inputs = {}
    for pk in sorted(guarded.tables):
        seen = policy.tables[pk]
        read = sorted(column.name for table, column in guarded.columns if table.id == pk)
        inputs[str(pk)] = Input(
            name=policy.source.short_name(seen.table),
            openings=openings(policy, pk, read),
            personal=[name for name in read if name in seen.personal],
        )
    return Exposure(level=int(guarded.level), columns=columns, personal=personal, inputs=inputs)


def openings(policy: Policy, table_id: int, columns: Iterable[str]) -> list[Opening]:
    seen = policy.tables[table_id]
    return [
        Opening(
            rows=rule.rows and bound_row_filter(rule.rows, policy.source, seen.table, policy.attributes),
            columns={name: rule.treatment(name) for name in columns if name not in rule.hidden},
        )
        for rule in seen.rules
    ]


def columns_read(table: Input) -> set[str]:
    return {name for opening in table["openings"] for name in opening["columns"]}


def lapse(built: Exposure, policy: Policy | None) -> Lapse | None:
    """Nothing if `policy` shows just the same of what the mart reads. The other columns are of no account."""
    if not built["inputs"]:  # an upload
        return None
    levels, remarked = [0], False
    for pk, table in built["inputs"].items():
        if policy is None or (seen := policy.tables.get(int(pk))) is None:
            return Lapse.ACCESS
        read = columns_read(table)
        were, are = table["openings"], openings(policy, int(pk), read & seen.table.column_named.keys())
        if not (all(_shown_by(each, are) for each in were) and all(_shown_by(each, were) for each in are)):
            return Lapse.ACCESS
        levels += [seen.table.level, *(column.level for column in seen.columns if column.name in read)]
        remarked |= read & seen.personal != set(table["personal"])
    return Lapse.MARKS if remarked or max(levels) != built["level"] else None


def is_partial(exposure: Exposure) -> bool:
    """Whether it was built from only some of an input's rows."""
    return any(all(opening["rows"] for opening in each["openings"]) for each in exposure.get("inputs", {}).values())


def reads_masks(exposure: Exposure) -> bool:
    """Whether a column that it reads was masked for its owner."""
    inputs = exposure.get("inputs", {}).values()
    return any(set(opening["columns"].values()) - {CLEAR} for each in inputs for opening in each["openings"])


def covering(opening: Opening, others: Iterable[Opening]) -> list[Opening]:
    """Those of the others that surely show all its rows. Two different filters are never taken to overlap."""
    return [other for other in others if other["rows"] in ("", opening["rows"]) or opening["rows"] == NO_ROWS]


def opener_columns(opening: Opening, others: list[Opening]) -> list[str]:
    """Its columns that it shows more of than any of the others does."""
    return [
        name
        for name, treatment in sorted(opening["columns"].items())
        if all(openness(treatment) > openness(other["columns"].get(name, HIDDEN)) for other in others)
    ]


def without_additions(built: Exposure, approved: Exposure, origins: Mapping[str, Set[tuple[int, str]]]) -> Exposure:
    """What readers get of a mart whose `*` has brought new columns: only the approved ones, if any is left.

    `origins` has the table ids and column names that each of its columns comes from.
    """
    kept = [name for name in built["columns"] if name in approved["columns"]]
    if not kept:
        return built
    added = set().union(*origins.values()).difference(*(origins[name] for name in kept))
    inputs = deepcopy(built["inputs"])
    for pk, column in added:
        if str(pk) in approved["inputs"] and column not in columns_read(approved["inputs"][str(pk)]):
            for opening in inputs[str(pk)]["openings"]:
                opening["columns"].pop(column, None)
    return Exposure(level=built["level"], columns=kept, personal=built["personal"], inputs=inputs)


def within(built: Exposure, approved: Exposure) -> bool:
    """Whether readers would get nothing from `built` that they were not approved for."""
    return (
        built["level"] >= approved["level"]
        and set(built["columns"]) <= set(approved["columns"])
        and set(approved["personal"]) & set(built["columns"]) <= set(built["personal"])
        and all(
            _covered(opening, approved["inputs"], pk)
            for pk, each in built["inputs"].items()
            for opening in each["openings"]
        )
    )


def _covered(opening: Opening, approved: Mapping[str, Input], table_id: str) -> bool:
    return table_id in approved and _shown_by(opening, approved[table_id]["openings"])


def _shown_by(opening: Opening, others: list[Opening]) -> bool:
    others = covering(opening, others)
    return bool(others) and not opener_columns(opening, others)
