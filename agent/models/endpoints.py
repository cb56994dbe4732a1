from django.core.validators import MinValueValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from catalog.fields import EncryptedField, Level
from governance.models import User


class ChatModel(models.Model):
    """A language model that an admin has set up. The enabled one of lowest priority answers."""

    class Provider(models.TextChoices):
        ANTHROPIC = "anthropic", "Anthropic"
        OPENAI = "openai", _("OpenAI or compatible")
        RESPONSES = "openai-responses", _("OpenAI's Responses API (Azure, gateways)")
        GOOGLE = "google", "Google Gemini"
        VERTEX = "vertex", "Google Vertex AI"
        BEDROCK = "bedrock", "Amazon Bedrock"
        OLLAMA = "ollama", "Ollama"

    provider = models.CharField(_("provider"), max_length=16, choices=Provider)
    name = models.CharField(_("model name"), max_length=200, help_text=_("As the provider spells it."))
    base_url = models.CharField(
        _("base URL"), max_length=500, blank=True, help_text=_("Leave it empty for the provider's own address.")
    )
    api_key = EncryptedField(_("API key"), blank=True)
    context_tokens = models.PositiveIntegerField(
        _("context size"),
        null=True,
        blank=True,
        help_text=_("In tokens, as the server is set up. Steward trims each prompt to fit."),
    )
    ceiling = models.SmallIntegerField(
        _("ceiling"),
        choices=Level,
        default=Level.INTERNAL,
        help_text=_("Data above this level reaches the user, but not this model."),
    )
    enabled = models.BooleanField(_("enabled"), default=True)
    judges = models.BooleanField(
        _("judge"),
        default=False,
        help_text=_("It answers no questions. It scores proposed examples and fixes for their reviewers."),
    )
    priority = models.PositiveSmallIntegerField(
        _("priority"), default=1, help_text=_("Of the enabled models, the one with the lowest number answers.")
    )

    class Meta:
        ordering = ["priority", "pk"]
        verbose_name = _("model")
        verbose_name_plural = _("models")

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"


class ModelUse(models.Model):
    """The tokens of one model call. It outlives its thread and its user, or deleting would undo what was spent."""

    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", db_index=False)
    at = models.DateTimeField(default=timezone.now, db_index=True)
    model = models.CharField(max_length=220)
    input_tokens = models.PositiveIntegerField()
    output_tokens = models.PositiveIntegerField()
    cache_read_tokens = models.PositiveIntegerField(default=0, db_default=0)  # both are part of `input_tokens`
    cache_write_tokens = models.PositiveIntegerField(default=0, db_default=0)

    class Meta:
        indexes = [models.Index(fields=["user", "at"])]

    def __str__(self) -> str:
        return f"{self.model}: {self.input_tokens} + {self.output_tokens}"


class ModelPrice(models.Model):
    """What a million tokens cost from a day on. It names its model as text, so the environment's can have one."""

    model = models.CharField(_("model"), max_length=220)
    since = models.DateField(_("from"))
    # Twelve digits come back exactly from SQLite too, which stores a float.
    input_price = models.DecimalField(_("input"), max_digits=12, decimal_places=6, validators=[MinValueValidator(0)])
    output_price = models.DecimalField(_("output"), max_digits=12, decimal_places=6, validators=[MinValueValidator(0)])
    cached_price = models.DecimalField(
        _("cached input"), max_digits=12, decimal_places=6, validators=[MinValueValidator(0)], null=True, blank=True
    )

    class Meta:
        ordering = ["model", "-since"]
        verbose_name = _("price")
        verbose_name_plural = _("prices")
        constraints = [models.UniqueConstraint(fields=["model", "since"], name="one_price_a_day")]

    def __str__(self) -> str:
        return f"{self.model} ({self.since})"
