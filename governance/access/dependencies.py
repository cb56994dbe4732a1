"""Ties stored text to the role and the sources by which someone came to read it, as a policy's hash does to grants."""

from collections.abc import Callable

from governance.access.policies import digest
from governance.actors import Actor, EntryPoint
from governance.models import Role, User

DUTY = "duty:"  # starts the key in a fingerprint
# For keys of the form duty:USER:KIND:ID, by kind: whether the user still sees that thing, given what was stored.
SIGHTS: dict[str, Callable[[Actor, str, str], bool]] = {}


def duty_fingerprint(actor: Actor) -> dict[str, str]:
    """For what the actor reads as a steward or an admin. It stops matching when their role or sources change."""
    return {f"{DUTY}{actor.user.pk}": _hash(actor)} if actor.has_role(Role.STEWARD) else {}


def duty_holds(key: str, stored: str) -> bool:
    user_id, *thing = key.removeprefix(DUTY).split(":")
    if (user := User.objects.filter(pk=user_id).first()) is None:
        return False
    actor = Actor(user, EntryPoint.PAGE)
    return SIGHTS[thing[0]](actor, thing[1], stored) if thing else _hash(actor) == stored


def _hash(actor: Actor) -> str:
    if actor.has_role(Role.ADMIN):
        return Role.ADMIN.value
    sources = sorted(actor.stewarded_sources().values_list("pk", flat=True))
    return digest([actor.has_role(Role.STEWARD), actor.user.clearance, sources])
