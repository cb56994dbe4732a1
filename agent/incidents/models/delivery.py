"""A fix on its way through review to a pull request, and an incident's message in Slack."""

from django.db import models
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agent.incidents.models.incidents import Incident
from governance.models import ApprovalRequest


class Errand(models.Model):
    """Work at an outside service, which is tried again until it is done or given up."""

    due_at = models.DateTimeField(null=True, db_index=True)  # of the next try; none if there is nothing to do
    tries = models.PositiveSmallIntegerField(default=0)
    error = models.TextField(blank=True)  # of the last try

    class Meta:
        abstract = True


class Fix(Errand):
    """What one analysis proposed. A later analysis makes another, so a decision is always about what was shown."""

    class State(models.TextChoices):
        PROPOSED = "proposed", _("Proposed")
        PATCH = "patch", _("Offered as a patch")
        OPENING = "opening", _("Opening the pull request")
        OPENED = "opened", _("Pull request opened")
        STALE = "stale", _("No longer fits the code")
        FAILED = "failed", _("Pull request failed")
        DROPPED = "dropped", _("Dropped")

    request = models.OneToOneField(ApprovalRequest, models.CASCADE, primary_key=True, related_name="fix")
    incident = models.ForeignKey(Incident, models.CASCADE, related_name="fixes")
    current = models.BooleanField(default=True)  # until the incident's next analysis
    edits = models.JSONField()
    unexplained = models.BooleanField(default=False)  # rejected in Slack, and still without a reason
    state = models.CharField(max_length=16, choices=State, default=State.PROPOSED)
    commits = models.JSONField(default=list)  # all that were made for it: a branch is ours only if it is at one
    pull_url = models.TextField(blank=True)

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.UniqueConstraint(fields=["incident"], condition=models.Q(current=True), name="one_current_fix")
        ]

    def __str__(self) -> str:
        return str(self.incident)

    @property
    def branch(self) -> str:
        return f"steward/fix-{self.incident_id}"

    @property
    def accepted(self) -> bool:
        return self.request.status == ApprovalRequest.Status.APPROVED

    @property
    def reason(self) -> str:
        return "" if self.unexplained else self.request.decision_reason

    @property
    def verdict(self) -> str:
        sentences: dict[str, str] = {
            ApprovalRequest.Status.PENDING: gettext("This fix is waiting for review."),
            ApprovalRequest.Status.APPROVED: gettext("%(reviewer)s accepted this fix."),
            ApprovalRequest.Status.REJECTED: gettext("%(reviewer)s rejected this fix."),
            ApprovalRequest.Status.WITHDRAWN: gettext("This fix was withdrawn."),
        }
        return sentences[self.request.status] % {"reviewer": self.request.reviewer}


class SlackMessage(Errand):
    incident = models.OneToOneField(Incident, models.CASCADE, primary_key=True, related_name="slack_message")
    channel = models.CharField(max_length=100, blank=True)  # set before posting: with no ts, it may be there
    ts = models.CharField(max_length=32, blank=True)  # Slack's id for it, once it is posted
    version = models.PositiveIntegerField(default=0)  # goes up whenever there is something new to show

    def __str__(self) -> str:
        return str(self.incident)
