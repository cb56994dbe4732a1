"""Who can make use of a tool, for its `listed`."""

from agent import llm
from governance.access import Access
from governance.actors import Actor
from governance.models import Role


def reads_data(actor: Actor, access: Access) -> bool:
    return bool(access.policies)


def stewards_a_source(actor: Actor, access: Access) -> bool:
    return actor.has_role(Role.STEWARD) and actor.stewarded_sources().exists()


def reads_or_stewards(actor: Actor, access: Access) -> bool:
    return reads_data(actor, access) or stewards_a_source(actor, access)


def can_have_sql_written(actor: Actor, access: Access) -> bool:
    sources = [policy.source for policy in access.policies.values()]
    return any(source.select_ai_profile for source in sources) or bool(sources and llm.active_model())
