from pathlib import Path
from typing import Any

from django.core.management import CommandParser
from django.utils.translation import gettext as _

from portal.management.base import StewardCommand
from portal.ops.backups import import_backup


class Command(StewardCommand):
    help = "Copy an embedded Steward's backup into the new PostgreSQL database at DATABASE_URL."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", type=Path, help="What `steward backup` made.")

    def handle(self, *args: Any, folder: Path, **options: Any) -> None:
        self.stdout.write(_("Imported. Rows: %(count)d.") % {"count": import_backup(folder)})
