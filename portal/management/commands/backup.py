from pathlib import Path
from typing import Any

from django.core.management import CommandParser
from django.utils.translation import gettext as _

from portal.management.base import StewardCommand
from portal.ops.backups import back_up


class Command(StewardCommand):
    help = "Copy an embedded Steward's database, marts and secret key into a new folder. The server may be running."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", type=Path)

    def handle(self, *args: Any, folder: Path, **options: Any) -> None:
        back_up(folder.resolve())
        self.stdout.write(_("Backed up to %(folder)s. It holds the secret key: keep it private.") % {"folder": folder})
