"""Saving twice could store a grant twice. Exact copies go, which changes nobody's access."""

import json
from typing import Any

from django.db import migrations


def merge(apps: Any, editor: Any) -> None:
    seen = set()
    for grant in list(apps.get_model("governance", "Grant").objects.order_by("pk")):
        place = (grant.group_id, grant.user_id, grant.source_id, grant.table_id, grant.expires_at)
        terms = json.dumps([sorted(grant.hide), grant.mask, sorted(grant.reveal), grant.rows], sort_keys=True)
        if (place, terms) in seen:
            grant.delete()
        seen.add((place, terms))


class Migration(migrations.Migration):
    # The workbench's schema changes refer to grants, and those references must go with a copy.
    dependencies = [("governance", "0005_granted_access_requests"), ("workbench", "0001_working_portal")]

    operations = [migrations.RunPython(merge, migrations.RunPython.noop)]
