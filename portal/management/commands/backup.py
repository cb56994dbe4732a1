from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from django.utils.translation import gettext as _

from catalog.errors import StewardError
from portal.ops.backups import back_up


class Command(BaseCommand):
    help = "Copy an embedded Steward's database, marts and secret key into a new folder. The server may be running."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", type=Path)

    def handle(self, *args: Any, folder: Path, **options: Any) -> None:
        try:
            back_up(folder.resolve())
        except StewardError as error:
            raise CommandError(error.message) from None
        self.stdout.write(_("Backed up to %(folder)s. It holds the secret key: keep it private.") % {"folder": folder})
