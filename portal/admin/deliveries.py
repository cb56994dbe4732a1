"""What was sent by e-mail and Slack, and what failed. An admin sees nothing of what a message says."""

from datetime import datetime

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from governance.workbench.delivery import outbox
from governance.workbench.models.delivery import Delivery
from portal.admin.base import Operation, ReadOnlyAdmin, actor, admin_url, badge

TONES: dict[str, str] = {
    Delivery.Status.SENT: "success",
    Delivery.Status.FAILED: "danger",
    Delivery.Status.UNCONFIRMED: "warning",
}


@admin.register(Delivery)
class DeliveryAdmin(ReadOnlyAdmin):
    intro = _("Notifications that go by e-mail or Slack. One that fails is tried again for about a day.")
    operations = [Operation("again", _("Send again"), "send", for_readers=True, applies=lambda it: it.can_be_repeated)]
    fields = list_display = ["queued", "recipient", "kind", "channel", "state", "tries", "due_at", "error"]
    list_filter = ["status", "channel"]
    list_select_related = ["notification__user"]
    search_fields = ["notification__user__username"]

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        # Filtering by prefix would spell out a notification's title.
        return lookup in ("status__exact", "channel__exact")

    @admin.display(description=_("created"))
    def queued(self, delivery: Delivery) -> datetime:
        return delivery.notification.created_at

    @admin.display(description=_("user"))
    def recipient(self, delivery: Delivery) -> str:
        return delivery.notification.user.username

    @admin.display(description=_("kind"))
    def kind(self, delivery: Delivery) -> str:
        return delivery.notification.get_kind_display()

    @admin.display(description=_("status"))
    def state(self, delivery: Delivery) -> str:
        return badge(delivery.get_status_display(), TONES.get(delivery.status, ""))

    def again(self, request: HttpRequest, delivery: Delivery) -> HttpResponse:
        outbox.send_again(actor(request), delivery.pk)
        messages.success(request, _("It is being sent again."))
        return redirect(admin_url(Delivery))
