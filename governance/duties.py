"""Ties stored text to the role and the sources by which someone came to read it, as a policy's hash does to grants."""

from governance.actors import Actor, Door
from governance.models import Role, User
from governance.policies import digest

DUTY = "duty:"  # starts the key in a fingerprint


def duty_fingerprint(actor: Actor) -> dict[str, str]:
    """For what the actor reads as a steward or an admin. It stops matching when their role or sources change."""
    return {f"{DUTY}{actor.user.pk}": _hash(actor)} if actor.has_role(Role.STEWARD) else {}


def duty_holds(key: str, stored: str) -> bool:
    user = User.objects.filter(pk=key.removeprefix(DUTY)).first()
    return user is not None and _hash(Actor(user, Door.PAGE)) == stored


def _hash(actor: Actor) -> str:
    if actor.has_role(Role.ADMIN):
        return Role.ADMIN.value
    sources = sorted(actor.stewarded_sources().values_list("pk", flat=True))
    return digest([actor.has_role(Role.STEWARD), actor.user.clearance, sources])
