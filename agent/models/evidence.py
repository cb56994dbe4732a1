"""What a reviewer is shown beside a proposal."""

from django.db import models

from fewshot.models import Example
from governance.models import ApprovalRequest
from governance.workbench.models.jobs import Job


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
