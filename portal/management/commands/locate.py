import sys
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser
from django.utils.translation import gettext as _

from agent.incidents.code.ranking import locate
from agent.incidents.code.repository import Folder, Tree, open_repository
from catalog.errors import StewardError
from portal.management.base import StewardCommand


class Command(StewardCommand):
    help = "Read a stack trace from standard input, and print the files most likely at fault, the likeliest first."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("repository", help="A git repository's folder or URL, or a plain folder.")
        parser.add_argument("--branch", default="", help="The branch to read, if not the current one.")
        parser.add_argument("--limit", type=int, default=10, help="The most files to print (10).")

    def handle(self, *args: Any, repository: str, branch: str, limit: int, **options: Any) -> None:
        if limit < 1:
            raise CommandError(_("The limit must be 1 or more."))
        trace = "" if sys.stdin.isatty() else sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
        if not trace.strip():
            raise CommandError(_("No stack trace was given. Run: steward locate REPOSITORY < trace.txt"))
        paths = locate(_tree(repository, branch), trace, limit, vectors=False)
        for path in paths:
            self.stdout.write(path)
        if not paths:
            self.stderr.write(
                _("No file has anything in common with this error. Check that it is the right repository.")
            )


def _tree(location: str, branch: str) -> Tree:
    folder = Path(location).resolve()
    if not folder.is_dir():
        if ":" not in location:
            raise CommandError(_("There is no folder %(path)s. Give a folder or a git URL.") % {"path": location})
        return open_repository(location, branch)
    bare = (folder / "HEAD").is_file() and (folder / "objects").is_dir()
    if branch or bare or (folder / ".git").exists():
        try:
            return open_repository(str(folder), branch)
        except StewardError as error:
            if branch or bare or error.code != "unknown_branch":  # else nothing is committed yet
                raise
    return Folder(folder)
