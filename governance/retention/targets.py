"""The kinds of thing that a rule can remove."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from governance.actors import Actor
from governance.audit.cutting import cut
from governance.models import AuditRecord


@dataclass(frozen=True)
class Target:
    name: str
    title: StrOrPromise
    description: StrOrPromise  # what goes, and what stays
    due: Callable[[datetime], QuerySet[Any]]  # those older than the moment
    remove: Callable[[Actor, datetime], int]  # one batch of those, in the caller's transaction; returns how many
    floor: int = 1  # the fewest days that a rule may keep

    def cutoff(self, days: int) -> datetime:
        """The floor holds here too, against a rule that was written straight into the database."""
        return timezone.now() - timedelta(days=max(days, self.floor))


TARGETS: dict[str, Target] = {}


def register(target: Target) -> None:
    TARGETS[target.name] = target


TRAIL = Target(
    "audit",
    _("Audit trail"),
    _("The oldest records are deleted, and the rest still verify. History and the compliance report lose them too."),
    due=lambda moment: AuditRecord.objects.filter(at__lt=moment),
    remove=cut,
    floor=90,
)
