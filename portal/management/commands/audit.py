from typing import Any

from django.core.management import CommandError, CommandParser
from django.db import DatabaseError
from django.utils.translation import gettext as _

from governance.audit.verification import Head, verify
from portal.management.base import StewardCommand


class Command(StewardCommand):
    help = "Verify the audit trail and print its head. Exits with 1 at the first altered or missing record."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["verify"])
        parser.add_argument("--expect", metavar="HEAD", help="A head printed earlier, which the trail must still hold.")

    def handle(self, *args: Any, expect: str | None, **options: Any) -> None:
        # It does not migrate: in the wrong home, that would make an empty trail and call it sound.
        try:
            found = verify(None if expect is None else Head.parse(expect))
        except DatabaseError as error:
            message = _("The audit trail cannot be read; check STEWARD_HOME and DATABASE_URL. %(cause)s")
            raise CommandError(message % {"cause": error}) from None
        if found.fault:
            raise CommandError(f"{found.fault}\n" + _("It is sound up to: %(head)s") % {"head": found.head})
        if found.removed:
            self.stdout.write(_("Retention has removed the records up to %(number)d.") % {"number": found.removed})
        kept = found.head.number - found.removed
        self.stdout.write(_("The audit trail is sound. Records: %(count)d. Its head:") % {"count": kept})
        self.stdout.write(str(found.head))
