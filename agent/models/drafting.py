from django.db import models
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from catalog.models import Source
from governance.workbench.models.jobs import Job


class DraftRun(models.Model):
    """A model's pass over a source's tables. Each step is one model call, and makes at most one approval request."""

    class Status(models.TextChoices):
        RUNNING = "running", gettext_lazy("Running")
        DONE = "done", gettext_lazy("Done")
        FAILED = "failed", gettext_lazy("Failed")

    source = models.ForeignKey(Source, models.CASCADE, related_name="draft_runs")
    job = models.OneToOneField(Job, models.CASCADE, null=True, related_name="+")  # its step's; none once all are done

    tables = models.PositiveIntegerField()  # how many it set out to draft
    remaining = models.JSONField()  # the ids of those that are left, with the current one first
    asked = models.JSONField(default=list)  # what the model has been asked about, of the current one

    requests = models.PositiveIntegerField(default=0)
    unusable = models.PositiveIntegerField(default=0)  # answers that held no draft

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
        if self.job and self.job.error:  # of the model or the budget, as a run reads no data
            sentences += [self.job.error, _("Draft again to go on from there.")]
        return " ".join(sentences)

    @property
    def status(self) -> Status:
        if self.job is None:
            return self.Status.DONE
        return self.Status.RUNNING if self.job.unfinished else self.Status.FAILED

    @property
    def error_code(self) -> str:
        return self.job.error_code if self.job else ""

    @property
    def tables_done(self) -> int:
        return self.tables - len(self.remaining)
