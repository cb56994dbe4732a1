"""Who gets a subscription or an alert, in which language and by which channels, and how they unsubscribe."""

from typing import Any

from django.conf import settings
from django.core import signing
from django.db import transaction
from django.db.models import QuerySet
from django.utils import translation
from django.utils.translation import gettext as _

from catalog.errors import NotFound
from governance import audit
from governance.actors import Actor, EntryPoint
from governance.models import User
from governance.runtime.links import Link
from governance.workbench.boards import services as boards
from governance.workbench.delivery.channels import mail, slack
from governance.workbench.models.delivery import Alert, Channel, Delivery, Preferences, Subscription

CHANNELS: dict[str, Any] = {Channel.EMAIL: mail, Channel.SLACK: slack}
_KINDS: dict[str, Any] = {Subscription.KIND: Subscription, Alert.KIND: Alert}
_SALT = "steward.unsubscribe"


def addressed(origin: Subscription | Alert) -> QuerySet[User]:
    """The active users whom it is for right now, those who have unsubscribed too."""
    if isinstance(origin, Subscription):
        readers = boards.readers(origin.board)
        return readers if origin.to_readers else readers.filter(pk=origin.owner_id)
    return boards.readers(origin)


def subscribed(origin: Subscription | Alert) -> QuerySet[User]:
    return addressed(origin).exclude(pk__in=origin.unsubscribed.values("pk"))


@transaction.atomic
def set_subscribed(actor: Actor, origin: Subscription | Alert, on: bool) -> None:
    """For the actor alone. The caller checks that they may know of it."""
    if origin.unsubscribed.filter(pk=actor.user.pk).exists() == on:
        (origin.unsubscribed.remove if on else origin.unsubscribed.add)(actor.user)
        if isinstance(origin, Alert):  # whoever comes back is told if it is firing then
            origin.states.filter(user=actor.user).update(firing=False)
        audit.record(actor, audit.Event.SUBSCRIBED if on else audit.Event.UNSUBSCRIBED, origin)


def preferences_of(user: User) -> Preferences:
    return Preferences.objects.filter(user=user).first() or Preferences(user=user)


def language_of(user: User) -> str:
    return preferences_of(user).language or settings.LANGUAGE_CODE


def channels_of(user: User) -> list[str]:
    """Those that reach the user, and that they have not turned off."""
    reaching = [name for name, channel in CHANNELS.items() if channel.reaches(user)]
    wanted = preferences_of(user) if reaching else None
    return [name for name in reaching if getattr(wanted, name)]


@transaction.atomic
def set_channels(actor: Actor, **wanted: bool) -> Preferences:
    """`wanted` has `email`, `slack` or both."""
    before = {name: getattr(preferences_of(actor.user), name) for name in wanted}
    preferences, _made = Preferences.objects.update_or_create(user=actor.user, defaults=wanted)
    if before != wanted:
        event = audit.Event.UNSUBSCRIBED if any(before[n] > wanted[n] for n in wanted) else audit.Event.SUBSCRIBED
        audit.record(actor, event, actor.user, **wanted)
    return preferences


def remember_language(user: User, language: str) -> None:
    """A notification is written when its reader is away, so no request can say which language they use."""
    code = translation.get_supported_language_variant(language)
    Preferences.objects.update_or_create(user=user, defaults={"language": code})


def unsubscribe_path(delivery: Delivery) -> str:
    """It ends the subscription or the alert that sent the message, or else turns its channel off. It needs no login."""
    origin = delivery.notification.origin
    what = [origin.KIND, origin.pk] if origin else [delivery.channel, 0]
    return Link.UNSUBSCRIBE.to(signing.Signer(salt=_SALT).sign_object([delivery.notification.user_id, *what]))


def unsubscribing(token: str) -> tuple[User, str, int]:
    """Return whose link it is, the kind of thing or the channel that it ends, and that thing's id."""
    try:
        user_id, kind, pk = signing.Signer(salt=_SALT).unsign_object(token)
        return User.objects.get(pk=user_id), kind, pk
    except (signing.BadSignature, User.DoesNotExist):
        raise NotFound(_("This link does not work. Log in to change your notifications.")) from None


def unsubscribe(token: str) -> None:
    user, kind, pk = unsubscribing(token)
    actor = Actor(user, EntryPoint.PAGE)
    if kind in CHANNELS:
        set_channels(actor, **{kind: False})
    elif origin := _KINDS[kind].objects.filter(pk=pk).first():
        set_subscribed(actor, origin, False)
