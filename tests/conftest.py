import gc

import pytest
from django.db import connection
from django.urls import reverse
from django.utils import translation

from tests.support import shop as shop_data
from tests.support.database import copy_migrated_database
from tests.support.model_server import ModelServer
from tests.support.programs import postgres_server
from tests.support.warehouses import WAREHOUSES, mysql_server, trino_server


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a server stay on one worker: a file's, all the browser's, or all Trino's.

    A warehouse's tests are slow, and so are the browser's but for the one marked `quick`.
    """
    for item in items:
        group = "browser" if item.path.parent.name == "browser" else f"{item.path.parent.name}.{item.path.stem}"
        words = {v for v in item.callspec.params.values() if type(v) is str} if hasattr(item, "callspec") else set()
        item.add_marker(pytest.mark.xdist_group("trino" if "trino" in {*words, *item.fixturenames} else group))
        if group == "browser" and not item.get_closest_marker("quick"):
            item.add_marker(pytest.mark.slow)
        if WAREHOUSES & words:
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    """The modules and tests live as long as the run, so the garbage collector need not walk them again."""
    gc.freeze()


@pytest.fixture(scope="session")
def django_db_keepdb(django_db_modify_db_settings):
    """Django finds a database that is migrated already."""
    copy_migrated_database(connection.settings_dict["TEST"]["NAME"])
    return True


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    """Django empties every table after a test that commits. This fails if the migrations left the trigger out."""
    with django_db_blocker.unblock(), connection.cursor() as cursor:
        cursor.execute("DROP TRIGGER audit_no_delete")
    reverse("login")  # loads the URLs, which depend on the settings, before any test changes one


@pytest.fixture(autouse=True)
def _default_language():
    """A request leaves its language active in the thread."""
    yield
    translation.deactivate()


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
def mysql():
    with mysql_server() as server:
        yield server


@pytest.fixture(scope="session")
def trino():
    with trino_server() as server:
        yield server


@pytest.fixture
def model(settings):
    """A scripted model, set as this process's model."""
    with ModelServer() as server:
        for name, value in server.variables.items():
            setattr(settings, name, value)
        yield server


@pytest.fixture
def shop(db, tmp_path):
    """The shop's workspace, applied in this process. Gives each user as an actor: `shop.mina`."""
    from tests.support.asking import load_workspace

    return load_workspace(shop_data.workspace(shop_data.sqlite_url(tmp_path / "shop.db")), tmp_path)
