from typing import Any

from django.core.management import CommandParser

from portal.management import server
from portal.management.base import StewardCommand
from portal.ops import heartbeat
from portal.runtime.workers import CHAT, JOBS, run_worker


class Command(StewardCommand):
    help = "Run a Celery worker. Start one for each core."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--only", choices=[CHAT, JOBS], help="Take only chat turns, or only long jobs.")

    def handle(self, *args: Any, **options: Any) -> None:
        server.prepare_separate("worker", self.stdout)
        heartbeat.start(options["only"] or CHAT)
        run_worker(options["only"])
