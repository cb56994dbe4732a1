"""The caller's notifications, subscriptions and alerts."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from catalog.semantic.requests import MetricRequest
from governance.workbench import pipelines
from governance.workbench.boards import services as boards
from governance.workbench.delivery import alerts, inbox, outbox, recipients, runs, subscriptions
from governance.workbench.models.delivery import NAME_CHARS, Condition, Delivery, Subscription
from portal.api.jobs import JobSerializer
from portal.api.routes import Call, Routes
from portal.api.serializers import Body, parsed

api = Routes("notifications")


class DeliverySerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    channel = serializers.CharField(help_text="email or slack.")
    status = serializers.CharField(help_text=", ".join(Delivery.Status.values))
    tries = serializers.IntegerField()
    next_try = serializers.DateTimeField(source="due_at", allow_null=True)
    error = serializers.CharField()


class NotificationSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="notification.id")
    kind = serializers.CharField(source="notification.kind", help_text="subscription, alert, approval or invitation.")
    title = serializers.CharField()
    link = serializers.CharField(source="notification.link")
    created_at = serializers.DateTimeField(source="notification.created_at")
    read_at = serializers.DateTimeField(source="notification.read_at", allow_null=True)
    withheld = serializers.BooleanField(help_text="The caller's access has changed since it was computed.")
    deliveries = DeliverySerializer(source="notification.deliveries", many=True)


class NotificationSectionSerializer(serializers.Serializer[Any]):
    title = serializers.CharField()
    text = serializers.CharField()
    result = serializers.DictField(allow_null=True, help_text="`{columns, rows, truncated}`.")
    chart = serializers.DictField(allow_null=True)
    notes = serializers.ListField(child=serializers.CharField())
    why = serializers.CharField(help_text="The page that explains an alert's change.")


class WholeNotificationSerializer(NotificationSerializer):
    sections = NotificationSectionSerializer(many=True)


class ReadNotificationsSerializer(Body):
    ids = serializers.ListField(
        child=serializers.IntegerField(min_value=0, max_value=2**63 - 1),
        max_length=inbox.KEPT,
        required=False,
        help_text="Leave it out for all of them.",
    )


class ChannelsSerializer(Body):
    email = serializers.BooleanField(required=False)
    slack = serializers.BooleanField(required=False)


@api.get("notifications", lists=NotificationSerializer)
def list_notifications(call: Call) -> list[inbox.Message]:
    """Newest first."""
    return inbox.messages(call.actor, call.page(inbox.own(call.actor)))


@api.get("notifications/<int:notification_id>", returns=WholeNotificationSerializer)
def get_notification(call: Call, notification_id: int) -> inbox.Message:
    return inbox.message(call.actor, notification_id)


@api.delete("notifications/<int:notification_id>")
def delete_notification(call: Call, notification_id: int) -> None:
    inbox.delete(call.actor, notification_id)


@api.post("notifications/read", body=ReadNotificationsSerializer)
def mark_read(call: Call) -> None:
    inbox.mark_read(call.actor, **call.body)


@api.get("notifications/channels", returns=ChannelsSerializer)
def get_channels(call: Call) -> object:
    """Whether the caller wants e-mail and Slack messages, where those are set up."""
    return recipients.preferences_of(call.actor.user)


@api.patch("notifications/channels", body=ChannelsSerializer, returns=ChannelsSerializer)
def set_channels(call: Call) -> object:
    return recipients.set_channels(call.actor, **call.body)


@api.post("deliveries/<int:delivery_id>/retry", returns=DeliverySerializer, status=202)
def send_again(call: Call, delivery_id: int) -> Delivery:
    """Send again one that failed or is unconfirmed. An unconfirmed one may then arrive twice."""
    return outbox.send_again(call.actor, delivery_id)


class RecurringSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="origin.id")
    name = serializers.CharField()
    owner = serializers.CharField(source="origin.owner")
    schedule = serializers.CharField(source="pipeline.when", help_text="Empty while it is paused.")
    next_run = serializers.DateTimeField(source="pipeline.schedule.next_at", allow_null=True)
    subscribed = serializers.BooleanField(help_text="False once the caller has unsubscribed.")
    undelivered = serializers.IntegerField(help_text="For its owner: last week's messages that have not arrived.")


class SubscribedSerializer(Body):
    subscribed = serializers.BooleanField()


def _schedule(usual: str) -> serializers.CharField:
    about = f"As for a pipeline. By default `{usual}`, and empty to pause it."
    return serializers.CharField(required=False, allow_blank=True, max_length=pipelines.MAX_CHARS, help_text=about)


class SubscriptionSerializer(RecurringSerializer):
    board = serializers.IntegerField(source="origin.board_id")
    to_readers = serializers.BooleanField(source="origin.to_readers")


class NewSubscriptionSerializer(Body):
    board = serializers.IntegerField(min_value=0, max_value=2**63 - 1)
    schedule = _schedule(subscriptions.USUAL_SCHEDULE)
    to_readers = serializers.BooleanField(required=False, help_text="Its owner can send it to all of its readers.")


def _subscription(call: Call, pk: int) -> runs.View[Subscription]:
    return subscriptions.describe(call.actor, [subscriptions.get(call.actor, pk)])[0]


@api.get("subscriptions", lists=SubscriptionSerializer)
def list_subscriptions(call: Call) -> object:
    """The caller's own, and those that are addressed to them."""
    return subscriptions.describe(call.actor, call.page(subscriptions.visible(call.actor)))


@api.post("subscriptions", body=NewSubscriptionSerializer, returns=SubscriptionSerializer, status=201)
def subscribe(call: Call) -> object:
    """It replaces the caller's earlier subscription to that board."""
    options = dict(call.body)
    return _subscription(call, subscriptions.subscribe(call.actor, options.pop("board"), **options).pk)


@api.get("subscriptions/<int:subscription_id>", returns=SubscriptionSerializer)
def get_subscription(call: Call, subscription_id: int) -> object:
    return _subscription(call, subscription_id)


@api.delete("subscriptions/<int:subscription_id>")
def delete_subscription(call: Call, subscription_id: int) -> None:
    subscriptions.delete(call.actor, subscription_id)


@api.post("subscriptions/<int:subscription_id>/run", returns=JobSerializer, status=202)
def send_subscription(call: Call, subscription_id: int) -> object:
    """Send it now, to all of its recipients."""
    return subscriptions.run_now(call.actor, subscription_id)


@api.put("subscriptions/<int:subscription_id>/subscribed", body=SubscribedSerializer)
def set_subscribed(call: Call, subscription_id: int) -> None:
    """Unsubscribe the caller, or subscribe them again."""
    recipients.set_subscribed(call.actor, subscriptions.get(call.actor, subscription_id), call.body["subscribed"])


class AlertSerializer(RecurringSerializer):
    query = serializers.DictField(source="request", allow_null=True, help_text="Null if the caller cannot ask it.")
    grain = serializers.CharField(source="origin.grain")
    condition = serializers.CharField(source="origin.condition")
    threshold = serializers.SerializerMethodField()
    status = serializers.CharField(help_text="For the caller's own rows: firing, quiet, no_data, unchecked or failing.")
    period = serializers.DateField(
        source="state.period", allow_null=True, help_text="The first day of the last judged."
    )
    users = serializers.ListField(child=serializers.CharField(), help_text="These three are for its owner.")
    groups = serializers.ListField(child=serializers.CharField())
    unserved = serializers.ListField(child=serializers.CharField(), help_text="Recipients who lack access.")

    @extend_schema_field(serializers.CharField(allow_null=True))
    def get_threshold(self, view: alerts.View) -> str | None:
        return view.origin.threshold or None


def _names() -> serializers.ListField:
    return serializers.ListField(
        child=serializers.CharField(max_length=150), max_length=boards.MOST_NAMES, required=False
    )


class NewAlertSerializer(Body):
    query = serializers.DictField(help_text="A metric query with one `metric`, and optionally `source` and `filters`.")
    condition = serializers.ChoiceField(Condition.values)
    threshold = serializers.DecimalField(None, None, required=False, allow_null=True, help_text="A value, or percent.")
    grain = serializers.CharField(required=False, allow_blank=True, help_text="Leave it out to watch the total.")
    name = serializers.CharField(required=False, allow_blank=True, max_length=NAME_CHARS)
    schedule = _schedule(alerts.USUAL_SCHEDULE)
    users = _names()
    groups = _names()

    def validate_query(self, query: dict[str, Any]) -> MetricRequest:
        return parsed(MetricRequest, query)


@api.get("alerts", lists=AlertSerializer)
def list_alerts(call: Call) -> object:
    """The caller's own, and those that are addressed to them and that they can run."""
    return alerts.describe(call.actor, call.page(alerts.visible(call.actor)))


@api.post("alerts", body=NewAlertSerializer, returns=AlertSerializer, status=201)
def create_alert(call: Call) -> alerts.View:
    """Make an alert, and start its first check."""
    return alerts.show(call.actor, alerts.save(call.actor, **call.body).pk)


@api.get("alerts/<int:alert_id>", returns=AlertSerializer)
def get_alert(call: Call, alert_id: int) -> alerts.View:
    return alerts.show(call.actor, alert_id)


@api.put("alerts/<int:alert_id>", body=NewAlertSerializer, returns=AlertSerializer)
def replace_alert(call: Call, alert_id: int) -> alerts.View:
    """With another query, grain, condition or threshold, it starts afresh."""
    return alerts.show(call.actor, alerts.save(call.actor, alert_id, **call.body).pk)


@api.delete("alerts/<int:alert_id>")
def delete_alert(call: Call, alert_id: int) -> None:
    alerts.delete(call.actor, alert_id)


@api.post("alerts/<int:alert_id>/run", returns=JobSerializer, status=202)
def check_alert(call: Call, alert_id: int) -> object:
    """Check it now, for all of its recipients."""
    return alerts.run_now(call.actor, alert_id)


@api.put("alerts/<int:alert_id>/subscribed", body=SubscribedSerializer)
def set_alerted(call: Call, alert_id: int) -> None:
    """Unsubscribe the caller, or subscribe them again."""
    recipients.set_subscribed(call.actor, alerts.get(call.actor, alert_id), call.body["subscribed"])
