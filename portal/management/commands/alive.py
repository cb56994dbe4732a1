import socket
from typing import Any

from django.core.management import BaseCommand, CommandError

from portal.ops import heartbeat


class Command(BaseCommand):
    help = "Fail unless a process on this host has a heartbeat. It is the health check of a worker's container."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        if not heartbeat.living().filter(name__startswith=f"{socket.gethostname()}:").exists():
            raise CommandError(f"No process on this host has had a heartbeat for {heartbeat.SILENCE.seconds} seconds.")
