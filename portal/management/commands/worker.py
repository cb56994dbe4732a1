from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser

from portal.management import server
from portal.ops import heartbeat
from portal.runtime.workers import CHAT, JOBS, run_worker


class Command(BaseCommand):
    help = "Run a Celery worker. Start one for each core."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--only", choices=[CHAT, JOBS], help="Take only chat turns, or only long jobs.")

    def handle(self, *args: Any, **options: Any) -> None:
        if not settings.REDIS_URL:
            raise CommandError("A separate worker needs REDIS_URL. Without it, `steward serve` runs its own.")
        server.migrate()
        heartbeat.await_web_on_sqlite()
        self.stdout.write("Steward's worker is running (Ctrl-C stops it)")
        self.stdout.flush()
        heartbeat.start(options["only"] or CHAT)
        run_worker(options["only"])
