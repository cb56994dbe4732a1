from django.db import models
from django.utils.translation import gettext_lazy as _


class RetentionRule(models.Model):
    """Without one, a kind of thing is kept for ever."""

    kind = models.CharField(_("kind"), max_length=32, unique=True)
    days = models.PositiveIntegerField(_("days"))

    class Meta:
        verbose_name = _("retention rule")
        verbose_name_plural = _("retention rules")

    def __str__(self) -> str:
        return self.kind
