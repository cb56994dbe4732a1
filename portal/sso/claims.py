"""What a provider's claims mean here."""

import logging
from typing import Any

from governance.identities import Person
from governance.models import Role
from portal.sso.configuration import ROLES, Configuration

logger = logging.getLogger(__name__)


def person_of(claims: dict[str, Any], configuration: Configuration) -> Person:
    name, email = (text if isinstance(text := claims.get(key), str) else "" for key in ("preferred_username", "email"))
    theirs = _groups(claims, configuration)
    roles = [role for group in theirs for role in configuration.roles.get(group, ())]
    return Person(
        issuer=configuration.issuer,
        subject=claims["sub"],
        name=name or email or claims["sub"],
        email=email,
        groups=frozenset(ours for group in theirs for ours in configuration.groups.get(group, ())),
        role=Role(max(roles, key=ROLES.index, default=Role.USER)) if configuration.roles else None,
    )


def _groups(claims: dict[str, Any], configuration: Configuration) -> list[str]:
    """No claim means no groups. Some providers leave out an empty list, and some give a list of one as text."""
    match claims.get(configuration.groups_claim):
        case str(group):
            return [group]
        case list(groups):
            return [group for group in groups if isinstance(group, str)]
    if configuration.groups or configuration.roles:
        logger.warning("A login came without the claim %r, and so with no groups.", configuration.groups_claim)
    return []
