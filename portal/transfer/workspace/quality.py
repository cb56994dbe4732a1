"""The `quality_rules` section."""

from governance.workbench.models.quality import QualityRule
from portal.transfer.workspace.run import Run, columns_of
from portal.transfer.workspace.schema import QualityRuleEntry


def apply_rule(run: Run, entry: QualityRuleEntry) -> None:
    table = run.table_of(entry)
    column = columns_of(table).get(entry.column, "column")
    run.define((QualityRule, column, entry.kind), "kind")
    target = run.table(table.source, entry.target, "target") if entry.target else table
    values = entry.model_dump(include={"minimum", "maximum", "values", "max_age_hours"}) | {
        "target_column": columns_of(target).get(entry.target_column, "target_column") if entry.target_column else None,
        "owner": run.user(entry.owner, "owner"),
    }
    stored = column.quality_rules.filter(kind=entry.kind).first()
    run.save(stored or QualityRule(column=column, kind=entry.kind), values)
