from typing import Any

from governance.actors import Actor
from governance.audit.secret_key import adopt_key
from portal.management import server
from portal.management.base import StewardCommand


class Command(StewardCommand):
    help = "Go on under this process's secret key, after the old one was lost. Stop all other processes first."

    def handle(self, *args: Any, **options: Any) -> None:
        server.migrate(any_key=True)
        adopt_key(Actor.operator())
        self.stdout.write(
            "This is now the installation's key. Enter source URLs and API keys again. "
            "An audit trail begun under another key does not verify."
        )
