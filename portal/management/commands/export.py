from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError
from django.utils.translation import gettext as _

from governance.actors import Actor
from portal.management.base import StewardCommand
from portal.management.server import migrate
from portal.transfer.workspace.exporting import export_workspace


class Command(StewardCommand):
    help = "Write everything curated as a workspace file, without secrets."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, nargs="?", help="Where to write it. By default, standard output.")

    def handle(self, *args: Any, file: Path | None, **options: Any) -> None:
        migrate()
        text, notes = export_workspace(Actor.operator())
        if file is None:
            self.stdout.write(text)
        else:
            try:
                file.write_text(text, encoding="utf-8")
            except OSError as error:
                message = _("%(file)s cannot be written: %(reason)s.")
                raise CommandError(message % {"file": file, "reason": error.strerror}) from None
        for note in notes:
            self.stderr.write(note, style_func=str)
