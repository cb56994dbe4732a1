"""The `services` section, and its export."""

from agent.incidents.intake.services import SECRETS, dropped_tokens
from agent.incidents.models import Service
from portal.transfer.workspace.run import Run
from portal.transfer.workspace.schema import ServiceEntry
from portal.transfer.workspace.sources import expand

SETTINGS = ("branch", "level", "hourly_analyses", "slack_channel", "slack_url", "github_repository", "github_url")
USERS, GROUPS = ("viewers", "approvers"), ("viewer_groups", "approver_groups")


def apply_service(run: Run, entry: ServiceEntry) -> None:
    run.define((Service, entry.name.casefold()))
    service = Service.objects.filter(name__iexact=entry.name).first() or Service(name=entry.name)
    values = entry.given(*SETTINGS) | {key: expand(text, key) for key, text in entry.given(*SECRETS).items()}
    users = {key: [run.user(name, key) for name in names] for key, names in entry.given(*USERS).items()}
    groups = {key: [run.group(name, key) for name in names] for key, names in entry.given(*GROUPS).items()}
    run.save(service, values | dict.fromkeys(dropped_tokens(service, values), ""), **users, **groups)
