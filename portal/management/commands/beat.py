from typing import Any

from celery import beat
from django.conf import settings
from django.core.management import BaseCommand, CommandError

from portal.management import server
from portal.ops import heartbeat
from portal.runtime.celery import app


class Command(BaseCommand):
    help = "Run a Celery beat alone. Every worker has one too, and any number may run."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        if not settings.REDIS_URL:
            raise CommandError("A separate beat needs REDIS_URL. Without it, `steward serve` runs its own.")
        server.migrate()
        heartbeat.await_web_on_sqlite()
        self.stdout.write("Steward's beat is running (Ctrl-C stops it)")
        self.stdout.flush()
        heartbeat.start(heartbeat.BEAT)
        beat.Service(app, scheduler_cls=beat.Scheduler).start()
