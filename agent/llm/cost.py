"""Calculates what models and queries cost, from recorded usage and the prices that an admin sets.

A price holds from its day until the model's next one, so a new price leaves earlier days as they were.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any, Literal, get_args

from django.conf import settings
from django.db.models import Count, Min, Q, QuerySet, Sum
from django.db.models.functions import TruncDate
from django.utils import timezone
from django.utils.translation import gettext as _

from agent.models import ChatModel, ModelPrice, ModelUse
from catalog.errors import Invalid, NotFound
from governance import curation
from governance.actors import Actor, require_role
from governance.compliance.periods import Period
from governance.models import QueryTime, Role

CLAUDE_CACHE_RATES = Decimal("0.1"), Decimal("1.25")  # of the input price: a read, and a write for five minutes


def list_prices(actor: Actor) -> QuerySet[ModelPrice]:
    require_role(actor, Role.ADMIN)
    return ModelPrice.objects.all()


def known_models(actor: Actor) -> list[str]:
    """Those set in admin or in the environment, and those that were ever used or priced."""
    require_role(actor, Role.ADMIN)
    used, priced = (each._default_manager.order_by().values_list("model", flat=True) for each in (ModelUse, ModelPrice))
    return sorted({*map(str, ChatModel.objects.all()), settings.STEWARD_MODEL, *used.union(priced)} - {""})


def set_price(
    actor: Actor,
    model: str,
    input_price: Decimal,
    output_price: Decimal,
    since: date | None = None,
    cached_price: Decimal | None = None,
) -> ModelPrice:
    """It replaces one of the same day. Without a day, a model's first covers its past, and others start today."""
    prices = list_prices(actor).filter(model=model)
    if model not in known_models(actor):  # a price under a misspelt name would never apply
        message = _("No model named %(model)s is set up or has been used. Write it as provider:name.")
        raise Invalid(message % {"model": model}, code="unknown_model")
    if since is None:
        first_use = ModelUse.objects.filter(model=model).aggregate(at=Min("at"))["at"]
        since = timezone.localdate(None if prices.exists() else first_use)
    price = prices.filter(since=since).first() or ModelPrice(model=model, since=since)
    price.input_price, price.output_price, price.cached_price = input_price, output_price, cached_price
    with curation.as_invalid():
        return curation.save(actor, price)


def delete_price(actor: Actor, price_id: int) -> None:
    """Its days fall to the price before it, or to none."""
    price = list_prices(actor).filter(pk=price_id).first()
    if price is None:
        raise NotFound(_("There is no such price."))
    curation.delete(actor, price)


Dimension = Literal["day", "user", "model"]
DIMENSIONS: tuple[Dimension, ...] = get_args(Dimension)
MEASURES = ("calls", "input_tokens", "output_tokens", "cost", "unpriced_tokens", "queries", "query_seconds")


@dataclass
class Line:
    """Of `day`, `user` and `model`, only those that it is grouped by are set. Queries belong to no model."""

    day: date | None = None
    user: str | None = None
    model: str | None = None
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    priced: Decimal = Decimal(0)
    unpriced_tokens: int = 0
    queries: int = 0
    microseconds: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost(self) -> str | None:
        """An exact decimal, for the tokens that have a price. None if none of them has: that is unknown, not free."""
        return None if self.tokens and self.unpriced_tokens == self.tokens else f"{self.priced.normalize():f}"

    @property
    def query_seconds(self) -> float:
        return round(self.microseconds / 1e6, 3)

    def add(self, other: "Line") -> None:
        for name in ("calls", "input_tokens", "output_tokens", "priced", "unpriced_tokens", "queries", "microseconds"):
            setattr(self, name, getattr(self, name) + getattr(other, name))


@dataclass(frozen=True)
class Summary:
    period: Period
    finest: list[Line]

    @property
    def total(self) -> Line:
        return next(iter(self.by()), Line())

    @property
    def unpriced_models(self) -> list[str]:
        return sorted({line.model for line in self.finest if line.model and line.unpriced_tokens})

    def by(self, *dimensions: Dimension) -> list[Line]:
        """Newest day first, then the costliest."""
        groups: dict[tuple[Any, ...], Line] = {}
        for line in self.finest:
            key = {name: getattr(line, name) for name in dimensions}
            groups.setdefault(tuple(key.values()), Line(**key)).add(line)
        lines = sorted(groups.values(), key=lambda line: (line.user or "", line.model or ""))
        return sorted(lines, key=lambda line: (line.day, line.priced, line.tokens, line.microseconds), reverse=True)

    def table(self, dimensions: Sequence[Dimension]) -> tuple[list[str], list[list[Any]]]:
        """A header, and rows of JSON values."""
        names = [*dict.fromkeys(dimensions), *MEASURES]
        rows = [[getattr(line, name) for name in names] for line in self.by(*dimensions)]
        return names, [[cell.isoformat() if isinstance(cell, date) else cell for cell in row] for row in rows]


def summarise(actor: Actor, period: Period) -> Summary:
    """An admin gets everyone's use, and anyone else their own."""
    whose = Q() if actor.has_role(Role.ADMIN) else Q(user=actor.user)
    times = QueryTime.objects.filter(whose, day__range=(period.since, period.until))
    queries = [
        Line(day, _name(user), queries=count, microseconds=spent)
        for day, user, count, spent in times.values_list("day", "user__username", "queries", "microseconds")
    ]
    return Summary(period, [*_model_lines(whose & period.holds("at")), *queries])


def _model_lines(chosen: Q) -> Iterator[Line]:
    prices = defaultdict(list)
    for each in ModelPrice.objects.order_by("-since"):
        prices[each.model].append(each)
    days = ModelUse.objects.filter(chosen).annotate(day=TruncDate("at")).values_list("day", "user__username", "model")
    sums = map(Sum, ["input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"])
    for day, user, model, calls, sent, written, read, stored in days.annotate(Count("pk"), *sums):
        line = Line(day, _name(user), model, calls, sent, written)
        if price := next((each for each in prices[model] if each.since <= day), None):
            line.priced = (_input_cost(price, sent, read, stored) + written * price.output_price).scaleb(-6)
        else:
            line.unpriced_tokens = line.tokens
        yield line


def _input_cost(price: ModelPrice, sent: int, read: int, stored: int) -> Decimal:
    """Of the tokens `sent`, some were `read` from the provider's cache and some `stored` in it."""
    claude = price.model.startswith("anthropic:") or "claude" in price.model.lower()
    read_rate, store_rate = CLAUDE_CACHE_RATES if claude else (1, 1)
    cached_price = price.input_price * read_rate if price.cached_price is None else price.cached_price
    return (sent - read - stored + stored * store_rate) * price.input_price + read * cached_price


def _name(username: str | None) -> str:
    """Steward's own work, such as an incident's analysis, has no account either."""
    return username or _("(Steward and deleted users)")
