from typing import Any

from django.core.management import CommandError, CommandParser

from governance.actors import Actor
from governance.identity.api_tokens import create_token
from governance.models import User
from portal.management import server
from portal.management.base import StewardCommand


class Command(StewardCommand):
    help = "Print a new API token for a user."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user")
        parser.add_argument("--mcp", action="store_true", help="Make one that opens only /mcp.")

    def handle(self, *args: Any, user: str, mcp: bool, **options: Any) -> None:
        server.migrate()
        owner = User.objects.filter(username=user, is_active=True).first()
        if owner is None:
            raise CommandError(f"There is no active user named {user!r}.")
        self.stdout.write(create_token(Actor.operator(), owner, "command line", mcp_only=mcp)[1])
