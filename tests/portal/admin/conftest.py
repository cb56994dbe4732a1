import pytest

from tests.portal.admin.world import build_world


@pytest.fixture
def world(db, tmp_path, client):
    """The client starts out logged in as the admin."""
    world = build_world(tmp_path)
    client.force_login(world.admin.user)
    return world
