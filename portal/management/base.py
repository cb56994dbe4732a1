from typing import Any

from django.core.management import BaseCommand, CommandError

from catalog.errors import StewardError


class StewardCommand(BaseCommand):
    """Starts without Django's system checks, and prints a service's error as one sentence."""

    requires_system_checks = ()

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except StewardError as error:
            raise CommandError(error.message) from None
