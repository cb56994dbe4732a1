"""The provider's variables, which docs/configuration.md describes. The settings import this."""

import json
import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

ROLES = ("user", "steward", "admin")  # from the lowest


@dataclass(frozen=True)
class Configuration:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    name: str
    scopes: list[str]
    groups_claim: str
    groups: dict[str, list[str]]  # both by the provider's group
    roles: dict[str, list[str]]


def read() -> Configuration | None:
    if not (issuer := _variable("ISSUER")):
        return None
    address = urlsplit(issuer)
    local = address.scheme == "http" and address.hostname in ("localhost", "127.0.0.1", "::1")
    if not (address.scheme == "https" or local) or "/.well-known/" in issuer or len(issuer) > 255:
        raise SystemExit("STEWARD_OIDC_ISSUER must be the https:// address that the provider gives as its issuer.")
    if not _variable("CLIENT_ID"):
        raise SystemExit("STEWARD_OIDC_ISSUER needs STEWARD_OIDC_CLIENT_ID too.")
    roles = _mapping("ROLES")
    if any(role not in ROLES for given in roles.values() for role in given):
        raise SystemExit("The roles in STEWARD_OIDC_ROLES must be user, steward or admin.")
    return Configuration(
        issuer=issuer,
        client_id=_variable("CLIENT_ID"),
        client_secret=_variable("CLIENT_SECRET"),
        name=_variable("NAME"),
        scopes=["openid", *(_variable("SCOPES") or "profile email").split()],
        groups_claim=_variable("GROUPS_CLAIM") or "groups",
        groups=_mapping("GROUPS"),
        roles=roles,
    )


def _variable(name: str) -> str:
    return os.environ.get(f"STEWARD_OIDC_{name}", "").strip()


def _mapping(name: str) -> dict[str, list[str]]:
    """JSON, because a directory's group names hold commas, spaces and equals signs."""
    fault = f'STEWARD_OIDC_{name} must be JSON such as {{"their group": "name", "another": ["name", "name"]}}.'
    try:
        pairs = json.loads(_variable(name) or "{}").items()
    except (ValueError, AttributeError):
        raise SystemExit(fault) from None
    mapping = {theirs: ours if isinstance(ours, list) else [ours] for theirs, ours in pairs}
    if not all(isinstance(each, str) and 0 < len(each) <= 150 for ours in mapping.values() for each in ours):
        raise SystemExit(fault)
    return mapping
