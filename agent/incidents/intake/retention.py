"""What retention removes of incidents. One that is being analysed or reviewed is left alone."""

from datetime import datetime

from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from agent.incidents.models.incidents import Incident
from governance import retention
from governance.actors import Actor

BATCH = 100


def _due(moment: datetime) -> QuerySet[Incident]:
    busy = (Incident.Status.ANALYSING, Incident.Status.REVIEW)
    idle = Incident.objects.filter(last_seen__lt=moment).exclude(status__in=busy)
    return idle.exclude(settled_at__gte=moment).exclude(queued_at__gte=moment).order_by()


def _delete(actor: Actor, moment: datetime) -> int:
    locked = list(_due(moment).select_for_update(skip_locked=True).values_list("pk", flat=True)[:BATCH])
    Incident.objects.filter(pk__in=locked).delete()
    return len(locked)


def register_target() -> None:
    about = _("An incident is deleted with its trace and analysis, counting from its last report or decision.")
    retention.register(retention.Target("incidents", _("Incidents"), about, _due, _delete))
