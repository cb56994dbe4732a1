from argparse import ArgumentParser
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.errors import StewardError
from governance.actors import Actor
from governance.audit import Event
from governance.identity.accounts import uses_provider
from governance.models import AuditRecord, User
from portal.http.login_links import invitation_path
from portal.management.base import StewardCommand
from portal.management.server import migrate
from portal.transfer.workspace import Outcome, apply_plan, dry_run_plan, plan_file
from portal.transfer.workspace.differences import count_changes, differences

DEFAULT_ADDRESS = "http://127.0.0.1:8000"


class Command(StewardCommand):
    help = "Apply a workspace file, whole or not at all, and sync its sources."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="A workspace file in YAML.")
        parser.add_argument("--dry-run", action="store_true", help="Show the differences, and change nothing.")

    def handle(self, *args: Any, file: Path, dry_run: bool, **options: Any) -> None:
        if dry_run and _needs_upgrade():
            raise CommandError(_("The database is from an older version of Steward. Run `steward migrate` first."))
        migrate()
        actor = Actor.operator()
        try:
            outcome = (dry_run_plan if dry_run else apply_plan)(actor, plan_file(actor, file))
        except StewardError as error:
            heading = _("%(file)s was not applied, and nothing has changed.") % {"file": file}
            raise CommandError(f"{heading}\n{error.message}") from None
        if dry_run:
            for line in differences(outcome.records):
                self.stdout.write(line)
            self._summarise(outcome, _("Dry run: %(created)d to create, %(changed)d to change, %(removed)d to remove."))
            return
        for source in outcome.sources:
            tables = source.tables.filter(present=True).count()
            self.stdout.write(_("Synced %(source)s. Tables: %(tables)d.") % {"source": source, "tables": tables})
        self._summarise(outcome, _("Applied: %(created)d created, %(changed)d changed, %(removed)d removed."))
        for user in outcome.users:
            if user.is_active and not user.has_usable_password() and not uses_provider(user):
                self.stdout.write(_invitation(actor, user))

    def _summarise(self, outcome: Outcome, summary: str) -> None:
        self.stdout.write(summary % count_changes(outcome.records))
        for note in outcome.notes:
            self.stdout.write(note)
        for grant in outcome.unlisted_grants:
            message = _("This grant is not in the file and still holds: %(grant)s. To end it, delete it in admin.")
            self.stdout.write(message % {"grant": grant})


def _needs_upgrade() -> bool:
    """A dry run may make the tables of an empty database, but not alter those that an older server is using."""
    try:
        executor = MigrationExecutor(connection)
    except OperationalError:
        return False  # `migrate` reports it
    return bool(executor.loader.applied_migrations and executor.migration_plan(executor.loader.graph.leaf_nodes()))


def _invitation(actor: Actor, user: User) -> str:
    """A link is an audited way into an account, so applying again makes none while an earlier one works."""
    since = timezone.now() - timedelta(seconds=settings.PASSWORD_RESET_TIMEOUT)
    if AuditRecord.objects.filter(event=Event.USER_INVITED, object_id=str(user.pk), at__gt=since).exists():
        return _("%(user)s has no password yet. Use the earlier link, or make another in admin.") % {"user": user}
    link = (settings.STEWARD_URL or DEFAULT_ADDRESS) + invitation_path(actor, user)
    return _("%(user)s sets a password at %(link)s") % {"user": user, "link": link}
