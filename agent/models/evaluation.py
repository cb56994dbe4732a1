"""Evaluation runs, and what reviewers see beside a proposal. They hold verdicts and SQL, never rows or answers."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from catalog.models import Source
from fewshot.models import EvaluationCase, EvaluationSet, Example
from governance.models import ApprovalRequest, User
from governance.workbench.models.jobs import Job

CASE_FIELDS = ("source", "label", "question", "instructions", "gold_sql", "category", "level")


class Verdict(models.TextChoices):
    RIGHT = "right", _("Right")
    WRONG = "wrong", _("Wrong")
    REORDERED = "reordered", _("Other order")
    DECLINED = "declined", _("Declined")
    FAILED = "failed", _("Failed")
    BAD_KEY = "bad_key", _("Unusable key")


class EvaluationRun(models.Model):
    class State(models.TextChoices):
        RUNNING = "running", _("Running")
        UNFINISHED = "unfinished", _("Unfinished")
        DONE = "done", _("Done")

    set = models.ForeignKey(EvaluationSet, models.SET_NULL, null=True, related_name="runs")
    name = models.CharField(_("name"), max_length=200)  # of the set, or of the files
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", verbose_name=_("asked as"))
    started_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    model = models.CharField(_("model"), max_length=220, blank=True)  # empty: certified answers only
    examples = models.BooleanField(_("with examples"), default=True)
    digest = models.CharField(max_length=64, blank=True)  # of the command that runs it, if no job does
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")  # the latest
    created_at = models.DateTimeField(_("started"), default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-pk"]
        verbose_name = _("evaluation run")
        verbose_name_plural = _("evaluation runs")

    def __str__(self) -> str:
        return f"{self.name} #{self.pk}"

    @property
    def state(self) -> State:
        if self.finished_at:
            return self.State.DONE
        return self.State.RUNNING if self.job and self.job.unfinished else self.State.UNFINISHED


class EvaluationResult(models.Model):
    """A case as it stood when its run began, and how it went."""

    run = models.ForeignKey(EvaluationRun, models.CASCADE, related_name="results")
    source = models.ForeignKey(Source, models.CASCADE, related_name="+")
    label = models.CharField(max_length=100, blank=True)
    question = models.TextField()
    instructions = models.TextField(blank=True)
    gold_sql = models.JSONField(default=list)
    category = models.CharField(max_length=100, blank=True)
    level = models.SmallIntegerField()

    interruptions = models.PositiveIntegerField(default=0)
    verdict = models.CharField(max_length=16, choices=Verdict, blank=True)  # empty until it is scored
    reason = models.CharField(max_length=64, blank=True)  # a `Difference`, or an error's code
    empty_key = models.BooleanField(default=False)
    route = models.CharField(max_length=16, blank=True)
    sql = models.TextField(blank=True)  # with placeholders for personal values
    fingerprint = models.JSONField(default=dict)  # of all that the SQL could quote
    calls = models.PositiveIntegerField(default=0)
    tokens = models.PositiveIntegerField(default=0)
    seconds = models.FloatField(default=0)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.run_id}/{self.pk}"

    @property
    def case(self) -> EvaluationCase:
        return EvaluationCase(**{name: getattr(self, name) for name in CASE_FIELDS})


class ExampleScore(models.Model):
    example = models.OneToOneField(Example, models.CASCADE, related_name="+")
    version = models.CharField(max_length=32)  # a digest of the contents that were judged
    judgement = models.JSONField()

    def __str__(self) -> str:
        return self.version


class Comparison(models.Model):
    """Evaluation cases without and with a proposal. Only the job's user reads it: it ran under their grants."""

    request = models.ForeignKey(ApprovalRequest, models.CASCADE, related_name="+")
    job = models.OneToOneField(Job, models.CASCADE, related_name="+")
    verdicts = models.JSONField(default=dict)  # a digest of the case -> [before, after]

    def __str__(self) -> str:
        return str(self.job)
