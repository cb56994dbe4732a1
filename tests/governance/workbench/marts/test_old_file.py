"""The upgrade that moves marts out of their old file."""

from django.apps import apps

from catalog.models import Source
from catalog.models.schema import MART_STORE
from governance.access.marts import OLD_FILE
from governance.workbench.marts.upgrade.store import remove_old_file


def test_the_old_mart_file_stays_until_the_whole_upgrade_has_committed(
    db, settings, tmp_path, django_capture_on_commit_callbacks
):
    settings.STEWARD_HOME = tmp_path
    (old := tmp_path / OLD_FILE).touch()
    Source.objects.create(name=MART_STORE, engine="duckdb")
    with django_capture_on_commit_callbacks(execute=True):
        remove_old_file(apps, None)
        assert old.exists()
    assert not old.exists()
