from django.db import migrations

from governance.audit import triggers


class Migration(migrations.Migration):
    dependencies = [("governance", "0001_initial")]

    operations = [migrations.RunPython(triggers.install)]
