from agent.incidents.models import code, delivery, incidents  # noqa: F401
