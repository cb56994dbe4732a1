from tests.admin.conftest import world  # noqa: F401
