"""Optional daily budgets of model tokens."""

from datetime import datetime, time, timedelta

from django.conf import settings
from django.db.models import F, Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from agent.models import ChatModel, ModelUse
from catalog.errors import TooMany
from governance.actors import Actor


def require_budget(actor: Actor) -> None:
    """Call it before each model call. The call that crosses the budget is the day's last."""
    budget = settings.STEWARD_DAILY_TOKENS if actor.user.daily_tokens is None else actor.user.daily_tokens
    if budget is None:
        return
    midnight = timezone.make_aware(datetime.combine(timezone.localdate(), time()))
    today = ModelUse.objects.filter(user=actor.user, at__gte=midnight)
    if today.aggregate(spent=Sum(F("input_tokens") + F("output_tokens"), default=0))["spent"] >= budget:
        message = _("Your %(budget)d model tokens for today are used up. Certified answers still work.")
        wait = midnight + timedelta(days=1) - timezone.now()
        raise TooMany(message % {"budget": budget}, retry_after=int(wait.total_seconds()) + 1, code="token_budget")


def record_use(actor: Actor, model: ChatModel, input_tokens: int, output_tokens: int) -> None:
    ModelUse.objects.create(user=actor.user, model=str(model), input_tokens=input_tokens, output_tokens=output_tokens)
