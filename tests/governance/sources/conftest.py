from tests.portal.admin.conftest import world  # noqa: F401
