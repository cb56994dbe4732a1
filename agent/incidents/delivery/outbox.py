"""Only jobs call Slack and GitHub. Each call is stored first, so an outage or a crash loses nothing."""

from django.conf import settings
from django.db.models import F
from django.utils import timezone, translation

from agent.incidents.models import Fix, Incident, OutboxItem, SlackMessage
from governance.actors import Actor, EntryPoint
from governance.runtime.links import Link
from governance.workbench import jobs

JOBS: dict[type[OutboxItem], str] = {Fix: "pull_request", SlackMessage: "slack_message"}


def start(actor: Actor, item: OutboxItem) -> None:
    # It is Steward's work, in Steward's language: it must not end with the account of whoever caused it.
    with translation.override(settings.LANGUAGE_CODE):
        jobs.start(actor.as_operator(), JOBS[type(item)], key=str(item.pk))


def resume_due() -> None:
    for model in JOBS:
        for item in list(model._default_manager.filter(due_at__lte=timezone.now()).only("pk")):
            start(Actor.operator(EntryPoint.SCHEDULE), item)


def refresh_message(actor: Actor, incident: Incident) -> None:
    """Have the incident's message posted, or brought up to date."""
    if not (incident.service.slack_channel and incident.service.slack_token):
        return
    message, _made = SlackMessage.objects.get_or_create(incident=incident)
    SlackMessage.objects.filter(pk=message.pk).update(version=F("version") + 1, due_at=timezone.now(), tries=0)
    start(actor, message)


def incident_url(incident_id: int) -> str:
    """Empty if Steward has not been told its own address."""
    return settings.STEWARD_URL and settings.STEWARD_URL + Link.INCIDENT.to(incident_id)
