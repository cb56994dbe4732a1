from django.db import migrations

from governance.audit import triggers


class Migration(migrations.Migration):
    dependencies = [("governance", "0002_append_only_audit")]

    operations = [migrations.RunPython(triggers.install)]
