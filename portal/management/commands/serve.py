from typing import Any

from django.conf import settings
from django.core.management import CommandParser

from governance.identity.accounts import needs_setup
from portal.http.login_links import setup_path
from portal.management import server
from portal.management.base import StewardCommand


class Command(StewardCommand):
    help = "Migrate, then serve the portal. Without REDIS_URL, the worker runs in the same process."
    address: str

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument(
            "--host", default="127.0.0.1", help="For another address than loopback, set STEWARD_URL too."
        )

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        listener = server.listen(host, port)
        self.address = settings.STEWARD_URL or f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.migrate()
        self.prepare()
        if needs_setup():
            self.stdout.write(f"Create the first admin with this one-time link:\n  {self.address}{setup_path()}")
        if settings.REDIS_URL:
            self.stdout.write("REDIS_URL is set, so questions wait until `steward worker` runs as well.")
        self.stdout.write(f"Steward is at {self.address} (Ctrl-C stops it)")
        self.stdout.flush()
        server.serve(listener)

    def prepare(self) -> None:
        """For commands that add a step between migrating and serving."""
