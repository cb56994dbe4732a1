"""Budgets of model tokens: each turn's, and the optional daily one."""

import threading
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING

from django.conf import settings
from django.db.models import F, Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from agent.models import ChatModel, ModelUse
from catalog.errors import StewardError, TooMany
from governance.actors import Actor
from governance.compliance.periods import midnight

if TYPE_CHECKING:
    from pydantic_ai import ModelResponse


@dataclass
class Usage:
    """One call's tokens. They are estimates until the provider reports them, which it may never do."""

    sent: int = 0
    written: int = 0
    cache_read: int = 0  # of those sent
    cache_write: int = 0
    charged: bool = False  # a request that is turned away costs nothing

    def report(self, response: "ModelResponse") -> None:
        given = response.usage
        self.sent, self.written = given.input_tokens or self.sent, given.output_tokens or self.written
        self.cache_read, self.cache_write = given.cache_read_tokens, given.cache_write_tokens


class TurnTokens:
    """What one turn has spent, in its own loop and in the tools that call a model from several threads."""

    def __init__(self, spent: int = 0) -> None:
        self.spent = spent
        self._lock = threading.Lock()

    def require(self, pending: int) -> None:
        if self.spent + pending > settings.STEWARD_TURN_TOKENS:
            message = _("No answer was reached within %(limit)d tokens. Try a narrower question.")
            raise StewardError(message % {"limit": settings.STEWARD_TURN_TOKENS}, code="token_limit")

    def spend(self, count: int) -> None:
        with self._lock:
            self.spent += count


def require_budget(actor: Actor) -> None:
    """Call it before each model call. The call that crosses the budget is the day's last."""
    budget = settings.STEWARD_DAILY_TOKENS if actor.user.daily_tokens is None else actor.user.daily_tokens
    if budget is None or not actor.user.pk:  # Steward's own work has no account
        return
    day = timezone.localdate()
    today = ModelUse.objects.filter(user=actor.user, at__gte=midnight(day))
    if today.aggregate(spent=Sum(F("input_tokens") + F("output_tokens"), default=0))["spent"] >= budget:
        message = _("Your %(budget)d model tokens for today are used up. Certified answers still work.")
        wait = midnight(day + timedelta(days=1)) - timezone.now()
        raise TooMany(message % {"budget": budget}, retry_after=int(wait.total_seconds()) + 1, code="token_budget")


def record_use(actor: Actor, model: ChatModel, usage: Usage) -> None:
    ModelUse.objects.create(
        user_id=actor.user.pk,
        model=str(model),
        input_tokens=usage.sent,
        output_tokens=usage.written,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
    )
