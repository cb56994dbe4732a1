from agent.incidents.models import delivery, incidents  # noqa: F401
