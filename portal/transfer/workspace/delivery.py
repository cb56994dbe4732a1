"""The sections `subscriptions` and `alerts`. Each entry is made as its owner, with their access."""

from dataclasses import replace

from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils.translation import gettext as _

from governance.access import granted_access
from governance.actors import Actor
from governance.workbench.boards import services as boards
from governance.workbench.delivery import alerts, checks, runs, subscriptions
from governance.workbench.models.delivery import Alert, Subscription
from portal.transfer.workspace.boards import export_boards
from portal.transfer.workspace.run import Entries, Export, Run, filled
from portal.transfer.workspace.schema import AlertEntry, SubscriptionEntry


def _as_owner(run: Run, name: str) -> Actor:
    return replace(run.actor, user=run.user(name, "owner"), metered=False)


def apply_subscription(run: Run, entry: SubscriptionEntry) -> None:
    owner = _as_owner(run, entry.owner)
    named = list(boards.visible(owner).filter(name=entry.board))
    found = [each for each in named if each.owner_id == owner.user.pk] or named
    if len(found) != 1:
        message = _("%(user)s does not have exactly one board named %(name)s.")
        raise ValidationError({"board": message % {"user": owner.user, "name": entry.board}})
    run.define((Subscription, found[0].pk, owner.user.pk), "board")
    subscriptions.subscribe(owner, found[0].pk, schedule=entry.schedule, to_readers=entry.to_readers, by=run.actor)


def export_subscriptions(export: Export) -> Entries:
    """Those that go to a board's readers. What someone gets for themselves alone is their own business."""
    written = {(each["owner"], each["name"]) for each in export_boards(Export())}
    for each in Subscription.objects.filter(to_readers=True, owner__is_active=True).select_related("board", "owner"):
        if (each.owner.username, each.board.name) not in written:
            continue
        names = {"board": each.board.name, "owner": each.owner.username}
        yield names | {"schedule": runs.schedule_of(each), "to_readers": each.to_readers}


def apply_alert(run: Run, entry: AlertEntry) -> None:
    owner, name = _as_owner(run, entry.owner), " ".join(entry.name.split())
    run.define((Alert, owner.user.pk, name))
    alerts.save(
        owner,
        Alert.objects.filter(owner=owner.user, name=name).values_list("pk", flat=True).first(),
        **{key: getattr(entry, key) for key in ("name", "query", "grain", "condition", "threshold", "schedule")},
        users=[run.user(each, "users").username for each in entry.users],
        groups=[run.group(each, "groups").name for each in entry.groups],
        by=run.actor,
    )


def export_alerts(export: Export) -> Entries:
    """Those that go to other people too."""
    shared = Alert.objects.filter(Q(users__isnull=False) | Q(groups__isnull=False)).distinct()
    for alert in shared.select_related("source", "owner"):
        access = granted_access([alert.owner_id]).get(alert.owner_id)
        if not (query := access and checks.query_of(access, alert)):
            export.leave_out(alert, _("Its owner no longer has access to it."))
            continue
        yield filled(
            name=alert.name,
            owner=alert.owner.username,
            query=checks.request_of(query),
            **{key: getattr(alert, key) for key in ("grain", "condition", "threshold")},
            **boards.audience(alert),
        ) | {"schedule": runs.schedule_of(alert)}
