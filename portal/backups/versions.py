"""Keeps an older Steward from a database that a newer one has migrated: it would ignore rules that it cannot see."""

from django.db.migrations.loader import MigrationLoader
from django.utils.translation import gettext as _

from catalog.errors import Conflict


def refuse_newer_database(loader: MigrationLoader) -> None:
    for app, name in sorted(loader.applied_migrations.keys() - loader.disk_migrations.keys()):
        if app in loader.migrated_apps:  # single sign-on's apps come and go
            message = _(
                "A newer Steward has migrated this database (%(migration)s). Install that version again, or restore"
                " the backup from before the upgrade."
            )
            raise Conflict(message % {"migration": f"{app}.{name}"}, code="newer_database")
