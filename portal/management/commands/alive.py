import socket
from typing import Any

from django.core.management import CommandError

from portal.management.base import StewardCommand
from portal.ops import heartbeat


class Command(StewardCommand):
    help = "Fail unless a process on this host has a heartbeat. It is the health check of a worker's container."

    def handle(self, *args: Any, **options: Any) -> None:
        if not heartbeat.living().filter(name__startswith=f"{socket.gethostname()}:").exists():
            raise CommandError(f"No process on this host has had a heartbeat for {heartbeat.SILENCE.seconds} seconds.")
