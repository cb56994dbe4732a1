from typing import Any

from django.core.management import BaseCommand, CommandError
from django.utils.translation import gettext as _

from catalog.errors import StewardError
from governance.actors import Actor
from governance.workbench.marts.services import rebuild_all
from portal.management import server


class Command(BaseCommand):
    help = "Close every open mart until a worker has built it anew. For after a restore, or a change of the mart store."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        server.migrate()
        try:
            count = rebuild_all(Actor.operator())
        except StewardError as error:
            raise CommandError(error.message) from None
        self.stdout.write(_("Marts that are closed until a worker has rebuilt them: %(count)d.") % {"count": count})
