from django.db import models
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from catalog.models import Source
from governance.models import User


class DraftRun(models.Model):
    """A model's pass over a source's tables. Each step is one model call, and makes at most one approval request."""

    class Status(models.TextChoices):
        RUNNING = "running", gettext_lazy("Running")
        DONE = "done", gettext_lazy("Done")
        FAILED = "failed", gettext_lazy("Failed")

    source = models.ForeignKey(Source, models.CASCADE, related_name="draft_runs")
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    door = models.CharField(max_length=16)
    request_id = models.CharField(max_length=64)
    language = models.CharField(max_length=16)
    status = models.CharField(max_length=16, choices=Status, default=Status.RUNNING, db_index=True)

    tables = models.PositiveIntegerField()  # how many it set out to draft
    remaining = models.JSONField()  # the ids of those that are left, with the current one first
    asked = models.JSONField(default=list)  # what the model has been asked about, of the current one
    step = models.PositiveIntegerField(default=0)
    claimed = models.BooleanField(default=False)  # a worker has taken this step
    updated_at = models.DateTimeField(default=timezone.now)

    requests = models.PositiveIntegerField(default=0)
    unusable = models.PositiveIntegerField(default=0)  # answers that held no draft
    error_code = models.CharField(max_length=64, blank=True)
    error = models.TextField(blank=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        """How it stands, for its source's stewards."""
        if not self.tables:
            return _("Nothing to draft: all is curated, waiting for review, or above what the model or you may see.")
        if self.status == self.Status.RUNNING:
            sentence = _("Drafting: %(done)d of %(tables)d tables so far. Drafts sent for review: %(requests)d.")
        elif self.status == self.Status.FAILED:
            sentence = _("Stopped after %(done)d of %(tables)d tables. Drafts sent for review: %(requests)d.")
        else:
            sentence = _("Finished %(done)d of %(tables)d tables. Drafts sent for review: %(requests)d.")
        sentences = [sentence % {"done": self.tables_done, "tables": self.tables, "requests": self.requests}]
        if self.unusable:
            sentences.append(_("Answers that could not be used: %(count)d.") % {"count": self.unusable})
        if self.error:
            sentences += [self.error, _("Draft again to go on from there.")]
        return " ".join(sentences)

    @property
    def tables_done(self) -> int:
        return self.tables - len(self.remaining)
