"""The notifications that hold no figures: what became of a request, and an invitation."""

from typing import Any
from uuid import uuid4

from django.utils import timezone
from django.utils.translation import gettext as _

from governance import approvals
from governance.identity import accounts
from governance.models import ApprovalRequest, User
from governance.runtime.links import Link
from governance.workbench.delivery.channels import mail
from governance.workbench.delivery.inbox import notify
from governance.workbench.models.delivery import Channel, Notification
from governance.workbench.models.translated import in_any_language


def _tell_outcome(request: ApprovalRequest, **signal: Any) -> None:
    if request.requester and not request.self_approved:
        notify(
            request.requester,
            Notification.Kind.APPROVAL,
            f"approval:{request.pk}",
            title=in_any_language(request.outcome_text),
            link=Link.REQUESTS.to(),
            level=request.level,
        )


def _send_invitation(user: User, **signal: Any) -> None:
    """It goes by e-mail even to someone who has turned that off: an admin has asked for it."""
    if mail.reaches(user):
        title = in_any_language(lambda: _("You were sent a link to choose your password."))
        fields: dict[str, Any] = {
            "title": title,
            "read_at": timezone.now(),
        }  # no news by the time they log in
        notify(user, Notification.Kind.INVITATION, f"invitation:{uuid4()}", channels=[Channel.EMAIL], **fields)


def register() -> None:
    approvals.decided.connect(_tell_outcome)
    accounts.invited.connect(_send_invitation)
