from typing import Any

from celery import beat

from portal.management import server
from portal.management.base import StewardCommand
from portal.ops import heartbeat
from portal.runtime.celery import app


class Command(StewardCommand):
    help = "Run a Celery beat alone. Every worker has one too, and any number may run."

    def handle(self, *args: Any, **options: Any) -> None:
        server.prepare_separate("beat", self.stdout)
        heartbeat.start(heartbeat.BEAT)
        beat.Service(app, scheduler_cls=beat.Scheduler).start()
