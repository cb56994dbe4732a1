"""An approved access request tells what was granted. Earlier ones learn it from their grant's first audit record."""

import json
from typing import Any

from django.db import migrations


def restate(apps: Any, editor: Any) -> None:
    created = apps.get_model("governance", "AuditRecord").objects.filter(event="object_created")
    for request in apps.get_model("governance", "ApprovalRequest").objects.filter(kind="access", status="approved"):
        made = created.filter(object_type="governance.grant", object_id=request.object_id).order_by("number").last()
        if made is None:
            continue
        grant = json.loads(made.details)["after"]
        source = grant["source"]
        table = (grant["table"] or "*").removeprefix(f"{source}: ")
        request.after |= {"source": source, "table": table}
        if grant["hide"] or grant["mask"]:
            request.after["limits"] = "both" if grant["rows"] else "columns"
        elif grant["rows"]:
            request.after["limits"] = "rows"
        request.subject = source if table == "*" else f"{source}.{table}"
        request.before = {} if request.after == request.payload else request.payload
        request.save()


class Migration(migrations.Migration):
    dependencies = [("governance", "0004_working_portal")]

    operations = [migrations.RunPython(restate, migrations.RunPython.noop)]
