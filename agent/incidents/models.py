"""Services, their incidents, and the delivery state of each fix."""

from urllib.parse import urlsplit

from django.core.validators import RegexValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from catalog.fields import EncryptedField, Level
from governance.models import ApprovalRequest


def host_of(address: str) -> str:
    """The host and port of a URL, without its credentials. A path has none."""
    try:
        return urlsplit(address).netloc.rpartition("@")[2].lower()
    except ValueError:
        return ""


class Service(models.Model):
    name = models.SlugField(_("name"), max_length=64, unique=True, help_text=_("Letters, digits, - and _."))
    repository = EncryptedField(_("repository"))
    branch = models.CharField(_("branch"), max_length=200, default="main")
    level = models.SmallIntegerField(
        _("security level"),
        choices=Level,
        default=Level.INTERNAL,
        help_text=_("Of its code and errors. A reader's clearance and a model's ceiling must cover it."),
    )
    hourly_analyses = models.PositiveSmallIntegerField(
        _("analyses an hour"),
        default=10,
        help_text=_("Further new errors are stored, and wait for their turn. With 0, only people start an analysis."),
    )
    webhook_secret = EncryptedField(_("webhook secret"), blank=True)
    sentry_secret = EncryptedField(_("Sentry client secret"), blank=True)

    slack_channel = models.CharField(
        _("Slack channel"), max_length=100, blank=True, help_text=_("Its id, such as C0123456789.")
    )
    slack_token = EncryptedField(_("Slack bot token"), blank=True)
    slack_signing_secret = EncryptedField(_("Slack signing secret"), blank=True)
    slack_url = models.CharField(_("Slack API address"), max_length=500, default="https://slack.com/api/")

    github_repository = models.CharField(
        _("GitHub repository"),
        max_length=200,
        blank=True,
        validators=[RegexValidator(r"\A[\w-]+/(?!\.+\Z)[\w.-]+\Z", _("Give it as owner/name."))],
        help_text=_("As owner/name. Without it, an accepted fix is offered as a patch."),
    )
    github_token = EncryptedField(_("GitHub token"), blank=True)
    github_url = models.CharField(
        _("GitHub API address"),
        max_length=500,
        default="https://api.github.com",
        help_text=_("For GitHub Enterprise Server, https://HOST/api/v3."),
    )

    class Meta:
        ordering = ["name"]
        verbose_name = _("service")
        verbose_name_plural = _("services")
        permissions = [("see_incidents", "Can see its incidents"), ("approve_fixes", "Can approve its fixes")]

    def __str__(self) -> str:
        return self.name

    @property
    def git_token(self) -> str:
        """The token to fetch with: GitHub's, if that is where the repository is. No other host is shown it."""
        at_github = host_of(self.repository) == host_of(self.github_url).removeprefix("api.")
        return self.github_token if at_github and self.repository.startswith("https://") else ""


class Incident(models.Model):
    """All the reports of one error."""

    class Status(models.TextChoices):
        NEW = "new", _("New")
        ANALYSING = "analysing", _("Analysing")
        ANALYSED = "analysed", _("Analysed")
        REVIEW = "review", _("In review")
        ACCEPTED = "accepted", _("Fix accepted")
        REJECTED = "rejected", _("Fix rejected")
        CLOSED = "closed", _("Closed")

    service = models.ForeignKey(Service, models.CASCADE, related_name="incidents", verbose_name=_("service"))
    fingerprint = models.CharField(max_length=64)
    title = models.CharField(_("title"), max_length=300)
    trace = models.TextField()  # of the first report, filtered
    count = models.PositiveBigIntegerField(default=1)
    first_seen = models.DateTimeField(default=timezone.now)
    last_seen = models.DateTimeField(default=timezone.now, db_index=True)
    status = models.CharField(_("status"), max_length=16, choices=Status, default=Status.NEW)
    queued_at = models.DateTimeField(null=True)  # of its latest analysis; none while it waits under the hourly cap
    settled_at = models.DateTimeField(null=True)  # when it was accepted, rejected or closed
    late_count = models.PositiveBigIntegerField(default=0)  # the reports since then
    regression_of = models.ForeignKey("self", models.SET_NULL, null=True, related_name="regressions")

    commit = models.CharField(max_length=64, blank=True)
    suspects = models.JSONField(default=list)  # paths, the likeliest first
    similar = models.JSONField(default=list)  # ids of the service's past incidents
    cause = models.TextField(blank=True)
    edits = models.JSONField(default=list)  # [{path, before, after}]
    diff = models.TextField(blank=True)
    no_fix = models.TextField(blank=True)  # why there is none, in words
    judgement = models.JSONField(default=dict)
    steps = models.JSONField(default=list)

    class Meta:
        ordering = ["-last_seen", "-pk"]
        verbose_name = _("incident")
        verbose_name_plural = _("incidents")
        indexes = [
            models.Index(fields=["service", "fingerprint"]),
            models.Index(fields=["service", "queued_at"]),
            models.Index(fields=["service"], condition=Q(queued_at=None, status="new"), name="waiting_incidents"),
        ]

    def __str__(self) -> str:
        return f"{self.service.name} #{self.pk}"

    @property
    def waiting(self) -> bool:
        """Whether its service's hourly cap holds its analysis back."""
        return self.status == self.Status.NEW and self.queued_at is None

    @property
    def under_way(self) -> bool:
        return self.status in (self.Status.NEW, self.Status.ANALYSING) and not self.waiting

    @property
    def may_be_analysed(self) -> bool:
        return not (self.under_way or self.status == self.Status.CLOSED or self.fixes.exclude(pull_url="").exists())

    def settle(self, status: "Incident.Status") -> None:
        """Mark it accepted, rejected or closed. It leaves the counts alone, which the webhook writes meanwhile."""
        self.status, self.settled_at, self.late_count = status, timezone.now(), 0
        self.save(update_fields=["status", "settled_at", "late_count"])


class SeenEvent(models.Model):
    """A sender's id for one report, so that sending it again does not count it again."""

    service = models.ForeignKey(Service, models.CASCADE, related_name="+", db_index=False)
    digest = models.CharField(max_length=64)
    incident = models.ForeignKey(Incident, models.CASCADE, related_name="+")
    at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["service", "digest"], name="one_count_an_event")]

    def __str__(self) -> str:
        return self.digest


class OutboxItem(models.Model):
    """Work at an outside service, which is tried again until it is done or given up."""

    due_at = models.DateTimeField(null=True, db_index=True)  # of the next try; none if there is nothing to do
    tries = models.PositiveSmallIntegerField(default=0)
    error = models.TextField(blank=True)  # of the last try

    class Meta:
        abstract = True


class Fix(OutboxItem):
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


class SlackMessage(OutboxItem):
    incident = models.OneToOneField(Incident, models.CASCADE, primary_key=True, related_name="slack_message")
    channel = models.CharField(max_length=100, blank=True)  # set before posting: with no ts, it may be there
    ts = models.CharField(max_length=32, blank=True)  # Slack's id for it, once it is posted
    version = models.PositiveIntegerField(default=0)  # goes up whenever there is something new to show

    def __str__(self) -> str:
        return str(self.incident)
