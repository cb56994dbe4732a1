import pytest

from tests.support import shop
from tests.support.asking import load_workspace

HR = "CREATE TABLE marker_staff (id INTEGER PRIMARY KEY, marker_grade TEXT);"


@pytest.fixture
def team(db, tmp_path):
    """The shop, whose steward `sora` sees the north only, and a second source, which is `hana`'s. `omar` reads both."""
    workspace = shop.workspace(shop.sqlite_url(tmp_path / "shop.db"))
    workspace["sources"][0]["stewards"] = ["sora"]
    workspace["sources"].append({"name": "hr", "url": shop.sqlite_url(tmp_path / "hr.db", HR), "stewards": ["hana"]})
    workspace["users"][1] |= {"attributes": {"desk": "MARKER-DESK"}, "clearance": "restricted"}
    workspace["users"] += [
        {"name": "sora", "role": "steward", "groups": ["north"], "attributes": {"region": "north"}},
        {"name": "hana", "role": "steward"},
    ]
    workspace["grants"].append({"group": "everything", "source": "hr", "table": "*"})
    return load_workspace(workspace, tmp_path)
