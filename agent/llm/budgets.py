"""Budgets of model tokens: each turn's, and the optional daily one."""

import threading
from datetime import timedelta

from django.conf import settings
from django.db.models import F, Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from agent.models import ChatModel, ModelUse
from catalog.errors import StewardError, TooMany
from governance.actors import Actor
from governance.compliance.periods import midnight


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


def record_use(actor: Actor, model: ChatModel, input_tokens: int, output_tokens: int) -> None:
    ModelUse.objects.create(
        user_id=actor.user.pk, model=str(model), input_tokens=input_tokens, output_tokens=output_tokens
    )
