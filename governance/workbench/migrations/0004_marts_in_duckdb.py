from django.db import migrations

from governance.workbench.marts.upgrade.store import move_marts, remove_old_file


class Migration(migrations.Migration):
    atomic = False  # the old file may go only once the move has committed

    dependencies = [("catalog", "0002_working_portal"), ("workbench", "0003_mart_notices")]

    operations = [
        migrations.RunPython(move_marts, migrations.RunPython.noop, atomic=True),
        migrations.RunPython(remove_old_file, migrations.RunPython.noop),
    ]
