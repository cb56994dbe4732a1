from typing import Any

from django.utils.translation import gettext as _

from governance.actors import Actor
from governance.workbench.marts.services import rebuild_all
from portal.management import server
from portal.management.base import StewardCommand


class Command(StewardCommand):
    help = "Close every open mart until a worker has built it anew. For after a restore, or a change of the mart store."

    def handle(self, *args: Any, **options: Any) -> None:
        server.migrate()
        count = rebuild_all(Actor.operator())
        self.stdout.write(_("Marts that are closed until a worker has rebuilt them: %(count)d.") % {"count": count})
