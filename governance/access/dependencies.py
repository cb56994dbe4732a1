"""What stored text depends on, so that it is withheld from someone who may no longer see those things.

A fingerprint maps the key of each dependency to its state when the text was written, such as the hash of the policy on
a table. A trace lists the keys alone. `Dependency` is the only code that writes or parses a key.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from governance.access.policies import digest
from governance.actors import Actor, EntryPoint
from governance.models import Role, User

Fingerprint = dict[str, str]


class On(StrEnum):
    """The kinds of thing to depend on. Each value is the format of a stored key, so it must not change."""

    TABLE = "{id}"
    CATALOG = "*"  # all the tables that the user may see
    SOURCE = "source:{id}"
    TERM = "term:{id}"
    DOCUMENT = "document:{id}"
    EXAMPLE = "example:{id}"
    ROLE = "duty:{user}"  # the role, sources and clearance by which a steward or an admin read something
    SERVICE = "duty:{user}:service:{id}"  # a service whose incidents the user read

    def key(self, pk: int = 0, *, user: int = 0) -> str:
        return self.format(id=pk, user=user)

    def ids(self, keys: Iterable[str]) -> list[int]:
        """Pick those of this kind from a fingerprint's or a trace's keys."""
        return [each.id for each in map(Dependency.parse, keys) if each.on is self]


_PATTERNS = {on: re.compile(on.replace("*", "[*]").format(id="(?P<id>[0-9]+)", user="(?P<user>[0-9]+)")) for on in On}


@dataclass(frozen=True)
class Dependency:
    on: On | None  # None for a key that this version does not know, which nobody is taken to see
    id: int = 0
    user: int = 0

    @staticmethod
    @lru_cache(maxsize=20_000)
    def parse(key: str) -> "Dependency":
        for on, pattern in _PATTERNS.items():
            if found := pattern.fullmatch(key):
                return Dependency(on, **{name: int(digits) for name, digits in found.groupdict().items()})
        return Dependency(None)

    def holds_for_user(self, stored: str) -> bool:
        """Check a dependency that names a user, against that user's account as it is now."""
        if self.on not in USER_CHECKS or (user := User.objects.filter(pk=self.user).first()) is None:
            return False
        return USER_CHECKS[self.on](Actor(user, EntryPoint.PAGE), self.id, stored)


def role_fingerprint(actor: Actor) -> Fingerprint:
    """For what the actor reads as a steward or an admin. It stops matching when their role or sources change."""
    return {On.ROLE.key(user=actor.user.pk): _role_hash(actor)} if actor.has_role(Role.STEWARD) else {}


def _role_hash(actor: Actor) -> str:
    if actor.has_role(Role.ADMIN):
        return Role.ADMIN.value
    sources = sorted(actor.stewarded_sources().values_list("pk", flat=True))
    return digest([actor.has_role(Role.STEWARD), actor.user.clearance, sources])


# Each takes the user, the thing's id and its stored state. The incidents package adds the check for a service.
USER_CHECKS: dict[On | None, Callable[[Actor, int, str], bool]] = {
    On.ROLE: lambda actor, _id, stored: _role_hash(actor) == stored
}
