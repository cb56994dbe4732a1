from tests.agent.evaluation.conftest import team  # noqa: F401
