from argparse import ArgumentParser
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.errors import StewardError
from governance.actors import Actor
from governance.audit import Event
from governance.models import AuditRecord, User
from portal.pages.links import invitation_path
from portal.server import migrate
from portal.workspace import Outcome, apply_plan, plan_file

DEFAULT_ADDRESS = "http://127.0.0.1:8000"


class Command(BaseCommand):
    help = "Apply a workspace file, whole or not at all, and sync its sources."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="A workspace file in YAML.")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        migrate()
        actor = Actor.operator()
        try:
            outcome = apply_plan(actor, plan_file(actor, file))
        except StewardError as error:
            heading = _("%(file)s was not applied, and nothing has changed.") % {"file": file}
            raise CommandError(f"{heading}\n{error.message}") from None
        self._summarise(outcome)
        for user in outcome.users:
            if user.is_active and not user.has_usable_password():
                self.stdout.write(_invitation(actor, user))

    def _summarise(self, outcome: Outcome) -> None:
        for source in outcome.sources:
            tables = source.tables.filter(present=True).count()
            self.stdout.write(_("Synced %(source)s. Tables: %(tables)d.") % {"source": source, "tables": tables})
        counts = {
            "created": outcome.events[Event.OBJECT_CREATED],
            "changed": outcome.events[Event.OBJECT_CHANGED],
            "removed": outcome.events[Event.OBJECT_DELETED],
        }
        self.stdout.write(_("Applied: %(created)d created, %(changed)d changed, %(removed)d removed.") % counts)
        for grant in outcome.unlisted_grants:
            message = _("This grant is not in the file and still holds: %(grant)s. To end it, delete it in admin.")
            self.stdout.write(message % {"grant": grant})


def _invitation(actor: Actor, user: User) -> str:
    """A link is an audited way into an account, so applying again makes none while an earlier one works."""
    since = timezone.now() - timedelta(seconds=settings.PASSWORD_RESET_TIMEOUT)
    if AuditRecord.objects.filter(event=Event.USER_INVITED, object_id=str(user.pk), at__gt=since).exists():
        return _("%(user)s has no password yet. Use the earlier link, or make another in admin.") % {"user": user}
    link = (settings.STEWARD_URL or DEFAULT_ADDRESS) + invitation_path(actor, user)
    return _("%(user)s sets a password at %(link)s") % {"user": user, "link": link}
