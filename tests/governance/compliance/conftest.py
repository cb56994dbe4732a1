import pytest
from django.test import Client

from tests.support import shop as shop_data
from tests.support.asking import load_workspace


@pytest.fixture
def shop(db, tmp_path):
    """The usual shop with a steward, `sue`, and a second source that is not hers."""
    workspace = shop_data.workspace(shop_data.sqlite_url(tmp_path / "shop.db"))
    staff = "CREATE TABLE marker_staff (mail TEXT); INSERT INTO marker_staff VALUES ('boss@example.com');"
    workspace["sources"][0]["stewards"] = ["sue"]
    workspace["sources"].append({"name": "hr", "url": shop_data.sqlite_url(tmp_path / "hr.db", staff)})
    workspace["users"].append({"name": "sue", "role": "steward"})
    workspace["grants"].append({"group": "everything", "source": "hr", "table": "*", "reveal": "*"})
    return load_workspace(workspace, tmp_path)


def browser_of(actor):
    client = Client()
    client.force_login(actor.user)
    return client


def records(turn):
    (result,) = turn["results"]
    return [dict(zip((column["name"] for column in result["columns"]), row, strict=True)) for row in result["rows"]]
