"""A price holds from its day until the model's next one, so a new price leaves earlier days as they were."""

from datetime import date
from decimal import Decimal

from django.conf import settings
from django.db.models import Min, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from agent.models import ChatModel, ModelPrice, ModelUse
from catalog.errors import Invalid, NotFound
from governance import curation
from governance.actors import Actor, require_role
from governance.models import Role


def list_prices(actor: Actor) -> QuerySet[ModelPrice]:
    require_role(actor, Role.ADMIN)
    return ModelPrice.objects.all()


def known_models(actor: Actor) -> list[str]:
    """Those set in admin or in the environment, and those that were ever used or priced."""
    require_role(actor, Role.ADMIN)
    used, priced = (each._default_manager.order_by().values_list("model", flat=True) for each in (ModelUse, ModelPrice))
    return sorted({*map(str, ChatModel.objects.all()), settings.STEWARD_MODEL, *used.union(priced)} - {""})


def set_price(
    actor: Actor, model: str, input_price: Decimal, output_price: Decimal, since: date | None = None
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
    price.input_price, price.output_price = input_price, output_price
    with curation.as_invalid():
        return curation.save(actor, price)


def delete_price(actor: Actor, price_id: int) -> None:
    """Its days fall to the price before it, or to none."""
    price = list_prices(actor).filter(pk=price_id).first()
    if price is None:
        raise NotFound(_("There is no such price."))
    curation.delete(actor, price)
