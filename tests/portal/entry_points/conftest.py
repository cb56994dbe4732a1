from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.support import shop
from tests.support.installation import Installation
from tests.support.model_server import ModelServer
from tests.support.programs import redis_server

USERS = ("mina", "omar", "root")


@pytest.fixture(scope="module", params=["embedded", "postgres+redis"])
def live(request, tmp_path_factory):
    """A served shop on PostgreSQL or SQLite, with a scripted model and a token for each user."""
    home = tmp_path_factory.mktemp("live")
    with ExitStack() as stack:
        model = stack.enter_context(ModelServer())
        variables = {**model.variables, "STEWARD_LEASE_SECONDS": "3", "STEWARD_TIME_ZONE": "Asia/Seoul"}
        if request.param == "embedded":
            url = shop.sqlite_url(home / "shop.db")
        else:
            postgres = request.getfixturevalue("postgres")
            url = postgres.create(shop.SCRIPT)
            variables |= {"DATABASE_URL": postgres.create(), "REDIS_URL": stack.enter_context(redis_server())}
        steward = stack.enter_context(Installation(home, **variables).migrated())
        steward.apply(shop.workspace(url))
        worker = steward.start("worker") if "REDIS_URL" in variables else None
        web = steward.serve()
        with ThreadPoolExecutor() as pool:
            tokens = dict(zip(USERS, pool.map(steward.token, USERS), strict=True))
        clients = {name: stack.enter_context(steward.client(token)) for name, token in tokens.items()}
        yield SimpleNamespace(
            steward=steward, model=model, source_url=url, tokens=tokens, web=web, worker=worker, **clients
        )
