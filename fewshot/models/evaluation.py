"""Questions with answer keys, which measure how often Steward is right. A key is never retrieved."""

from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator
from django.core.validators import ProhibitNullCharactersValidator as Storable
from django.db import models
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from catalog.fields import Level
from catalog.models import Source

TEXT_CHARS = 2000
KEY_CHARS = 10_000
MOST_KEYS = 64


class EvaluationSet(models.Model):
    name = models.CharField(_("name"), max_length=100, unique=True, validators=[Storable()])

    class Meta:
        ordering = ["name"]
        verbose_name = _("evaluation set")
        verbose_name_plural = _("evaluation sets")

    def __str__(self) -> str:
        return self.name


class EvaluationCase(models.Model):
    set = models.ForeignKey(EvaluationSet, models.CASCADE, related_name="cases", verbose_name=_("set"))
    source = models.ForeignKey(Source, models.CASCADE, related_name="evaluation_cases", verbose_name=_("source"))
    label = models.CharField(
        _("label"), max_length=100, blank=True, validators=[Storable()], help_text=_("Its id in an imported file.")
    )
    question = models.TextField(_("question"), validators=[MaxLengthValidator(TEXT_CHARS), Storable()])
    instructions = models.TextField(
        _("instructions"),
        blank=True,
        validators=[MaxLengthValidator(TEXT_CHARS), Storable()],
        help_text=_("They go to the model with the question."),
    )
    gold_sql = models.JSONField(
        _("answer key"),
        default=list,
        blank=True,
        help_text=_("Queries whose result is a right answer. With none, the right answer is to decline."),
    )
    category = models.CharField(_("category"), max_length=100, blank=True, validators=[Storable()])
    level = models.SmallIntegerField(_("security level"), choices=Level, default=Level.PUBLIC, editable=False)

    class Meta:
        ordering = ["pk"]
        verbose_name = _("evaluation case")
        verbose_name_plural = _("evaluation cases")

    def __str__(self) -> str:
        return Truncator(self.question).chars(80)

    def clean(self) -> None:
        keys = self.gold_sql
        if not isinstance(keys, list) or len(keys) > MOST_KEYS or not all(map(_is_key, keys)):
            message = _("Give a list of at most %(count)d queries, each of 1 to %(limit)d characters.")
            raise ValidationError({"gold_sql": message % {"count": MOST_KEYS, "limit": KEY_CHARS}})
        self.gold_sql = list(map(_tidy, keys))
        self.question, self.instructions = _tidy(self.question), _tidy(self.instructions)
        if not self.question:
            raise ValidationError({"question": _("This field cannot be blank.")})

    @property
    def message(self) -> str:
        return f"{self.question}\n\n{self.instructions}".strip()


def _is_key(sql: object) -> bool:
    return isinstance(sql, str) and 0 < len(sql.strip()) <= KEY_CHARS and "\0" not in sql


def _tidy(text: str) -> str:
    return text.replace("\r\n", "\n").strip()
