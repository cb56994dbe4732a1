from typing import Any

from celery import beat
from django.conf import settings
from django.core.management import BaseCommand, CommandError

from portal import pulse, server
from portal.celery import app


class Command(BaseCommand):
    help = "Run a Celery beat alone. Every worker has one too, and any number may run."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        if not settings.REDIS_URL:
            raise CommandError("A separate beat needs REDIS_URL. Without it, `steward serve` runs its own.")
        server.migrate()
        pulse.await_web_on_sqlite()
        self.stdout.write("Steward's beat is running (Ctrl-C stops it)")
        self.stdout.flush()
        pulse.start(pulse.BEAT)
        beat.Service(app, scheduler_cls=beat.Scheduler).start()
