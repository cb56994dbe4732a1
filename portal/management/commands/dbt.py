from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError
from django.utils.translation import gettext as _

from agent.onboarding import dbt, review
from catalog.errors import StewardError
from governance.actors import Actor
from governance.metrics import retries
from portal.http.context import record_if_refusal
from portal.management.base import StewardCommand
from portal.management.server import migrate
from portal.management.terminal import actor_named, failure, printable


class Command(StewardCommand):
    help = "Preview or import the descriptions, relationships, tests and metrics of a dbt manifest."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="dbt's target/manifest.json or target/semantic_manifest.json.")
        parser.add_argument("--source", required=True, help="The source that holds dbt's tables.")
        parser.add_argument("--user", required=True, help="A steward of it. The rules run under this user's grants.")
        parser.add_argument("--apply", action="store_true", help="Import it. Otherwise nothing changes.")
        parser.add_argument(
            "--replace", action="store_true", help="Replace curated descriptions and definitions that differ."
        )

    def handle(
        self, *args: Any, file: Path, source: str, user: str, apply: bool, replace: bool, **options: Any
    ) -> None:
        migrate()
        actor = Actor.operator()
        try:
            actor = actor_named(user)
            found = review.stewarded_source(actor, name=printable(source))
            with file.open("rb") as stream:
                manifest = dbt.read_manifest(stream)
            with retries.audited():
                if apply:
                    plan, saved = retries.without_long_locks(
                        dbt.import_manifest, actor, found, manifest, replace=replace
                    )
                else:
                    plan, saved = retries.without_long_locks(dbt.preview_manifest, actor, found, manifest), 0
        except OSError as error:
            raise CommandError(printable(str(error))) from None
        except StewardError as error:
            record_if_refusal(actor, error)
            raise failure(error.code, error.message) from None
        for action in (dbt.Action.ADD, dbt.Action.UPDATE, dbt.Action.REPLACE, dbt.Action.SKIP):
            self.stdout.write(f"{action.label}: {plan.counts[action]}")
            for entry in plan.entries:
                if entry.action is action:
                    words = [entry.subject, *([entry.before, "→"] if entry.before else []), entry.text]
                    self.stdout.write("  " + printable("  ".join(" ".join(each.split()) for each in words)).rstrip())
        if plan.counts[dbt.Action.REPLACE] and not replace:
            self.stdout.write(_("Curated descriptions and definitions are kept unless you add --replace."))
        done = _("Imported from dbt. Changes: %(count)d.") % {"count": saved}
        self.stdout.write(done if apply else _("This is a preview. Add --apply to import it."))
        if plan.postponed:
            self.stdout.write(plan.remainder)
