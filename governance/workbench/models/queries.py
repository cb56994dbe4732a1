"""What a person keeps from the SQL editor. It is theirs alone, and holds SQL but never rows."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from catalog.models import Source
from governance.models import User
from governance.workbench.models.jobs import Job

NAME_CHARS = 120


class SavedQuery(models.Model):
    name = models.CharField(_("name"), max_length=NAME_CHARS)
    owner = models.ForeignKey(User, models.CASCADE, related_name="+")
    source = models.ForeignKey(Source, models.CASCADE, related_name="+")
    sql = models.TextField("SQL")
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        verbose_name = _("saved query")
        verbose_name_plural = _("saved queries")
        ordering = ["name", "pk"]
        constraints = [models.UniqueConstraint(fields=["owner", "name"], name="one_saved_query_per_name")]

    def __str__(self) -> str:
        return self.name


class EditorRun(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    source = models.ForeignKey(Source, models.CASCADE, related_name="+")
    sql = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    refused = models.BooleanField(default=False)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return str(self.pk)
