"""The shop with dates and more people, and boards over REST."""

from tests.support import shop
from tests.support.asking import client_of, load_workspace

BOARDS = "/api/v1/boards"
SALES = {"title": "Sales", "query": {"metric": "sales"}}
BY_REGION = {"title": "By region", "query": {"metric": "sales", "group_by": ["region"]}}
PAYROLL = {
    "title": "MARKER pay",
    "source": "shop",
    "sql": "SELECT sum(marker_salary) AS marker_total FROM marker_payroll",
}


def office_workspace(url):
    """`lee` sees what `omar` does and stewards the shop. `nobody` has no grant."""
    workspace = shop.workspace(url)
    workspace["metrics"][0]["date_column"] = "ordered_on"
    workspace["metrics"].append(
        {"name": "marker_pay", "source": "shop", "table": "marker_payroll", "aggregate": "SUM(marker_salary)"}
    )
    workspace["dimensions"] += [
        {"name": "customer", "source": "shop", "table": "customers", "column": "name"},
        {"name": "marker_note", "source": "shop", "table": "customers", "column": "audit_note"},
    ]
    workspace["sources"][0]["stewards"] = ["lee"]
    workspace["users"] += [
        {"name": "lee", "role": "steward", "groups": ["everything"]},
        {"name": "nobody", "role": "user"},
    ]
    return workspace


def load_office(folder):
    return load_workspace(office_workspace(shop.sqlite_url(folder / "shop.db")), folder)


class BoardCalls:
    """One person's calls on one board."""

    def __init__(self, actor, board_id):
        self.client, self.id, self.url = client_of(actor), board_id, f"{BOARDS}/{board_id}"

    @classmethod
    def made(cls, actor, *tiles, name="Weekly review", **readers):
        board = cls(actor, client_of(actor).post(BOARDS, {"name": name}, format="json").json()["id"])
        added = [board.post("/tiles", tile) for tile in tiles]
        assert all(each.status_code == 201 for each in added), [each.json() for each in added]
        board.tile_ids = [each.json()["id"] for each in added]
        assert board.post("/sharing", readers).status_code == 200
        return board

    def read_by(self, actor):
        return BoardCalls(actor, self.id)

    def get(self, path="", **parameters):
        return self.client.get(self.url + path, parameters)

    def post(self, path, body):
        return self.client.post(self.url + path, body, format="json")

    def patch(self, path, body):
        return self.client.patch(self.url + path, body, format="json")

    def results(self, **parameters):
        response = self.get("/results", **parameters)
        assert response.status_code == 200, response.json()
        return response.json()["tiles"]

    def rows(self, **parameters):
        return [tile["result"]["rows"] for tile in self.results(**parameters)]
