from typing import Any

from django.db import migrations
from django.db.models import Max, OuterRef, Subquery

from catalog.text.normalize import spell

COPIED = ("name", "synonyms", "description", "kind_id", "role", "aggregate", "filter", "date_format", "state")


def fill_owners(apps: Any, schema_editor: Any) -> None:
    tables = apps.get_model("catalog", "Table").objects.filter(pk=OuterRef("table"))
    columns = apps.get_model("catalog", "Column").objects.filter(pk=OuterRef("column"))
    apps.get_model("catalog", "Metric").objects.update(source=Subquery(tables.values("source")))
    apps.get_model("catalog", "Dimension").objects.update(table=Subquery(columns.values("table")))


def fold(apps: Any, schema_editor: Any) -> None:
    """Each new id is above all the old ones, so that a program's stored id can never mean two role metrics."""
    metrics, old = apps.get_model("catalog", "Metric").objects, apps.get_model("catalog", "RoleMetric").objects
    highest = old.aggregate(pk=Max("pk"))["pk"]
    for each in old.select_related("kind").order_by("pk"):
        values = {name: getattr(each, name) for name in COPIED}
        values |= {"source_id": each.kind.source_id, "role_date_column": each.date_column, "role_metric_id": each.pk}
        while (metric := metrics.create(**values)).pk <= highest:  # the one portable way to advance a sequence
            metrics.filter(pk=metric.pk).delete()


def number_namesakes(apps: Any, schema_editor: Any) -> None:
    """Two metrics of one name on one table left that name unanswerable. The oldest that is in use keeps it."""
    metrics = list(apps.get_model("catalog", "Metric").objects.all())
    taken, seen = {(each.source_id, spell(each.name).text) for each in metrics}, set()
    for metric in sorted(metrics, key=lambda each: (each.state != "in_use", each.pk)):
        place = (metric.table_id, metric.kind_id, spell(metric.name).text)
        if place in seen:
            names = (f"{metric.name[:90]} {number}" for number in range(2, len(metrics) + 2))
            metric.name = next(name for name in names if (metric.source_id, spell(name).text) not in taken)
            metric.save(update_fields=["name"])
            taken.add((metric.source_id, spell(metric.name).text))
        seen.add(place)


class Migration(migrations.Migration):
    dependencies = [("catalog", "0007_semantic_definitions")]

    operations = [
        migrations.RunPython(step, migrations.RunPython.noop) for step in (fill_owners, fold, number_namesakes)
    ]
