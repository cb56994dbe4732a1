from datetime import date, timedelta
from typing import Any

from django.db import migrations


def converted(old: dict[str, Any], folded: dict[int, int]) -> dict[str, Any]:
    """Empty, like any turn's that cannot be followed up, if one of its role metrics has been deleted."""
    scope, rank, (start, end) = old.get("scope"), old["rank"], old["period"] or (None, None)
    metrics = [folded.get(pk) for pk in old["metrics"]] if scope else old["metrics"]
    if None in metrics:
        return {}
    new = {
        "source": old["source"],
        "metric": [f"#metric{pk}" for pk in metrics],
        "group_by": [f"#dimension{pk}" for pk in old["dimensions"]],
        "grain": old["grain"],
        "filters": [f"#dimension{each['dimension']}={value}" for each in old["filters"] for value in each["values"]],
        "start_date": start,
        "end_date": end and (date.fromisoformat(end) - timedelta(days=1)).isoformat(),  # it was the first day left out
        "scope": scope,
    }
    if rank and rank["limit"]:
        new["top" if rank["descending"] else "bottom"] = rank["limit"]
    elif rank:
        new["sort"] = "descending" if rank["descending"] else "ascending"
    return {key: value for key, value in new.items() if value}


def convert(apps: Any, schema_editor: Any) -> None:
    turns = apps.get_model("agent", "Turn").objects
    metrics = apps.get_model("catalog", "Metric").objects.exclude(role_metric_id=None)
    folded = dict(metrics.values_list("role_metric_id", "pk"))
    for pk, reading in list(turns.exclude(reading={}).values_list("pk", "reading")):
        if "metrics" in reading:
            turns.filter(pk=pk).update(reading=converted(reading, folded))


class Migration(migrations.Migration):
    dependencies = [("agent", "0006_result_query"), ("catalog", "0009_drop_role_metrics")]

    operations = [migrations.RunPython(convert, migrations.RunPython.noop)]
