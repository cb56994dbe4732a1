from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from django.utils.translation import gettext as _

from catalog.errors import StewardError
from portal.ops.backups import import_backup


class Command(BaseCommand):
    help = "Copy an embedded Steward's backup into the new PostgreSQL database at DATABASE_URL."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", type=Path, help="What `steward backup` made.")

    def handle(self, *args: Any, folder: Path, **options: Any) -> None:
        try:
            self.stdout.write(_("Imported. Rows: %(count)d.") % {"count": import_backup(folder)})
        except StewardError as error:
            raise CommandError(error.message) from None
