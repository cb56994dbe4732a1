"""How much of a rule's data someone sees. It decides both who can check a rule and who may read its figures."""

from functools import reduce
from operator import or_

from catalog.models import Column
from governance.access import Access
from governance.guard.policy import Restriction
from governance.workbench.models.quality import Obstacle, QualityRule

# What `denial_reason`, `statement` and a rule's name read of it.
FOLLOWED = ("column__table__source", "target_column__table__source")
_OBSTACLES = {  # the gravest first
    Restriction.HIDDEN: Obstacle.NO_ACCESS,
    Restriction.FILTERED: Obstacle.FILTERED,
    Restriction.MASKED: Obstacle.MASKED,
}


def denial_reason(access: Access, rule: QualityRule) -> Obstacle | None:
    """Return nothing if they see every row, in the clear, of each column that the rule reads."""
    found = _restriction(access, rule.columns)
    return next((obstacle for restriction, obstacle in _OBSTACLES.items() if restriction in found), None)


def is_known(access: Access, rule: QualityRule) -> bool:
    """A column that has left the source is in nobody's policy, but its rule still counts against its table."""
    policy = access.policies.get(rule.source.name)
    there = [column for column in rule.columns if is_there(column)]
    return (
        bool(policy and rule.column.table_id in policy.tables)
        and Restriction.HIDDEN not in _restriction(access, there)
        and all(access.clearance.covers(column.level, column.table.level) for column in rule.columns)
    )


def is_there(column: Column) -> bool:
    return column.present and column.table.present


def _restriction(access: Access, columns: list[Column]) -> Restriction:
    return reduce(or_, (access.restriction(column.table_id, [column.name]) for column in columns), Restriction.NONE)
