"""How much of a rule's data someone sees. It decides both who can check a rule and who may read its figures."""

from catalog.models import Column
from governance.access import Access
from governance.workbench.models.quality import Obstacle, QualityRule

# What `denial_reason`, `statement` and a rule's name read of it.
FOLLOWED = ("column__table__source", "target_column__table__source")


def denial_reason(access: Access, rule: QualityRule) -> Obstacle | None:
    """Return nothing if they see every row, in the clear, of each column that the rule reads."""
    return _obstacle(access, rule, rule.columns)


def is_known(access: Access, rule: QualityRule) -> bool:
    """A column that has left the source is in nobody's policy, but its rule still counts against its table."""
    policy = access.policies.get(rule.source.name)
    there = [column for column in rule.columns if is_there(column)]
    return (
        bool(policy and rule.column.table_id in policy.tables)
        and _obstacle(access, rule, there) != Obstacle.NO_ACCESS
        and all(max(column.level or 0, column.table.level) <= access.clearance for column in rule.columns)
    )


def is_there(column: Column) -> bool:
    return column.present and column.table.present


def _obstacle(access: Access, rule: QualityRule, columns: list[Column]) -> Obstacle | None:
    policy = access.policies.get(rule.source.name)
    seen = []
    for column in columns:
        table = policy.tables.get(column.table_id) if policy else None
        if table is None or all(each.name != column.name for each in table.columns):
            return Obstacle.NO_ACCESS
        seen.append((table, column.name))
    if any(table.filtered for table, _name in seen):
        return Obstacle.FILTERED
    return Obstacle.MASKED if any(name in table.masked for table, name in seen) else None
