import json

import pytest

from governance import approvals
from governance.compliance.audit_trail import Showing
from governance.models import ApprovalRequest, AuditRecord, Grant
from tests.support.asking import client_of
from tests.support.boards import BOARDS, BY_REGION, PAYROLL, SALES, BoardCalls

SECRET = "MARKER-FILTERED"  # a customer in the south, whom mina cannot see


def sql(title, text):
    return {"title": title, "source": "shop", "sql": text}


def metric(title, *filters, **query):
    return {"title": title, "query": {"metric": "sales", "filters": filters, **query}}


REVEALING = [
    PAYROLL,
    {"title": "MARKER pay", "query": {"metric": "marker_pay"}},
    metric("Sales by MARKER note", group_by=["marker_note"]),
    metric(f"Sales to {SECRET}", f"customer={SECRET}"),
    metric(f"All but {SECRET.lower()}", f"not customer={SECRET}", group_by=["customer"], fill=True),
    metric(f"After {SECRET}", f"customer>{SECRET}"),
    metric("Over 987,654", "sales>987654", group_by=["region"]),
    metric("Share", calculate=["share"], share_of=[f"customer!={SECRET}"]),
    {"title": f"Not {SECRET}", "query": {"list": ["customer"], "filters": [f"customer!={SECRET}"]}},
    sql(f"{SECRET}의 주문", f"SELECT count(*) AS \"{SECRET} count\" FROM customers WHERE name = '{SECRET}'")
    | {"chart": {"type": "bar", "y": [f"{SECRET} count"]}},
    sql("MARKER notes", "SELECT max(audit_note) AS audit_note FROM customers"),
    sql("MARKER notes", 'SELECT count(*) AS n FROM customers WHERE "audit_note" IS NULL'),
    sql("Echo", f"SELECT '{SECRET}' AS who, 987654 AS spent, 'To ' || '{SECRET}' AS line FROM orders"),
    sql("Values", f"SELECT * FROM (VALUES ('{SECRET}')) AS listed"),
    sql("Label", f"SELECT CASE WHEN name = '{SECRET}' THEN 'yes' ELSE 'not {SECRET}' END AS kind FROM customers"),
    sql("Comment", f"SELECT count(*) AS n /* {SECRET} */ FROM orders -- {SECRET}"),
    sql("Error", f"SELECT json_extract('{{}}', '{SECRET}') FROM orders"),
]


def test_nothing_shared_holds_what_its_reader_could_not_get_by_asking(threads, office):
    board = BoardCalls.made(office.omar, *REVEALING, groups=["north"], users=["nobody"])
    board.patch("", {"selection": {"filters": [f"customer={SECRET}", "marker_note=MARKER-HIDDEN"]}})
    answers = [
        client_of(office.omar).post(f"{BOARDS}/answers", tile, format="json").json()["id"] for tile in REVEALING[:4]
    ]
    for answer in answers:
        BoardCalls(office.omar, answer).post("/sharing", {"users": ["mina", "nobody"]})
    assert SECRET in board.get("/results").text

    for reader in (office.mina, office.nobody):
        calls, client = board.read_by(reader), client_of(reader)
        for tile_id in board.tile_ids:
            calls.post(f"/tiles/{tile_id}/access", {"reason": "For the review"})
        responses = [calls.get(), calls.get("/results"), calls.get("/results", filter=""), calls.get("/sharing")]
        responses += [BoardCalls(reader, answer).get(path) for answer in answers for path in ("", "/results")]
        responses += [client.get(BOARDS), client.get("/api/v1/approvals", {"mine": "true"})]
        seen = [json.dumps(each.json(), ensure_ascii=False) for each in responses]
        seen += [f"{each} {each.after}" for each in approvals.mine(reader)]
        seen += [
            Showing(reader).record(each).details for each in AuditRecord.objects.filter(actor=reader.user.username)
        ]
        for text in seen:
            assert not [
                word for word in ("marker", "audit_note", "filtered ", "987654", "987,654") if word in text.lower()
            ], text


def test_each_reader_gets_their_own_rows_until_a_grant_ends(office):
    board = BoardCalls.made(office.omar, BY_REGION, groups=["north"])
    assert (board.rows(), board.read_by(office.mina).rows()) == ([[["south", 900], ["north", 220]]], [[["north", 220]]])
    Grant.objects.filter(group__name="north", table__name="orders").delete()
    (tile,) = board.read_by(office.mina).results()
    assert (set(tile), tile["error"]["code"]) == ({"id", "error"}, "tile_hidden")


@pytest.mark.parametrize(
    ("tile", "rows"),
    [
        (metric("Sales to Ada", "customer=Ada"), [[150]]),
        (sql("Orders of Ada", "SELECT count(*) AS n FROM customers WHERE name = 'Ada'"), [[1]]),
        (sql("Top 2", "SELECT round(amount, 2) AS amount FROM orders ORDER BY 1 DESC LIMIT 2"), [[100], [70]]),
        (
            sql("Sizes", "SELECT DISTINCT CASE WHEN amount > id THEN 'large' ELSE 'small' END AS size FROM orders"),
            [["large"]],
        ),
    ],
)
def test_what_the_reader_could_get_by_asking_is_shown(office, tile, rows):
    (shown,) = BoardCalls.made(office.omar, tile, users=["mina"]).read_by(office.mina).results()
    assert (shown["title"], shown["result"]["rows"], shown["whole"]) == (tile["title"], rows, True)


def test_a_hidden_value_still_applies_and_the_reader_is_told(office):
    board = BoardCalls.made(office.omar, metric("Sales in the south", "region=south"), users=["mina", "lee"])
    (tile,) = board.read_by(office.mina).results()
    assert (tile["title"], tile["result"]["rows"], tile["whole"]) == ("Sales in the …", [[None]], False)
    assert "your own access does not show" in tile["result"]["caveats"][-1]
    assert board.read_by(office.lee).results()[0]["title"] == "Sales in the south"


@pytest.mark.parametrize("own", [f"not customer={SECRET}", f"customer={SECRET}", f"customer!={SECRET}"])
def test_a_readers_filter_confirms_no_guess_at_a_hidden_value(office, own):
    board = BoardCalls.made(office.omar, metric(f"About {SECRET}", own), users=["mina"]).read_by(office.mina)

    def seen(guess):
        (tile,) = board.results(filter=f"not customer={guess}")
        return json.dumps(tile | {"seconds": 0}).replace(guess, "")

    assert seen(SECRET) == seen("MARKER-OTHER")


def test_a_board_that_is_not_shared_does_not_exist_and_readers_change_nothing(office):
    board = BoardCalls.made(office.omar, SALES, users=["mina"])
    tile = f"/tiles/{board.tile_ids[0]}"
    for actor, status in ((office.root, 404), (office.lee, 404), (office.mina, 403)):
        calls = board.read_by(actor)
        attempts = [
            calls.post("/tiles", SALES),
            calls.post("/sharing", {"users": ["root"]}),
            calls.get("/sharing"),
            calls.patch("", {"name": "Mine"}),
            calls.patch(tile, {"title": "Mine"}),
            calls.post("/layout", {"tiles": []}),
            calls.client.delete(calls.url + tile),
            calls.client.delete(calls.url),
        ]
        assert {each.status_code for each in attempts} == {status}
    board.post("/sharing", {"users": []})
    assert {board.read_by(office.mina).get(path).status_code for path in ("", "/results", "/results/stream")} == {404}


def test_an_unknown_reader_changes_nothing(office):
    board = BoardCalls.made(office.omar, users=["mina"])
    refused = board.post("/sharing", {"users": ["lee"], "groups": ["sooth"]})
    assert (refused.status_code, refused.json()["message"]) == (400, "There is no group named sooth.")
    assert board.get("/sharing").json()["users"] == ["mina"]


def test_the_owner_sees_who_cannot_read_what(office):
    board = BoardCalls.made(office.omar, SALES, PAYROLL, users=["nobody"], groups=["north", "everything"])
    assert board.get("/sharing").json()["readers"] == [
        {"name": "lee", "unreadable": []},
        {"name": "mina", "unreadable": board.tile_ids[1:]},
        {"name": "nobody", "unreadable": board.tile_ids},
    ]


def test_an_approved_request_opens_the_tile(office):
    made = BoardCalls.made(office.omar, PAYROLL, users=["mina"])
    board = made.read_by(office.mina)
    for _click in range(2):
        assert board.post(f"/tiles/{made.tile_ids[0]}/access", {"reason": "For the review"}).status_code == 204
    request = ApprovalRequest.objects.get()
    assert str(request) == "Access to the data of a tile on “Weekly review”"
    assert "marker_payroll" in approvals.review(office.root, request).effects[0]
    approvals.approve(office.root, request.pk)
    assert board.rows() == [[[5000]]]


def test_sharing_an_answer_twice_makes_one_board(office):
    first, second = (client_of(office.omar).post(f"{BOARDS}/answers", SALES, format="json").json() for _ in range(2))
    assert (first["id"], first["kind"], first["name"]) == (second["id"], "answer", "Sales")


def test_a_user_is_suggested_only_their_own_groups_and_exact_names(office):
    def suggested(actor, text=""):
        return client_of(actor).get(f"{BOARDS}/readers", {"q": text}).json()

    assert suggested(office.omar) == {"users": ["lee"], "groups": ["everything"]}
    assert (suggested(office.omar, "min")["users"], suggested(office.omar, "mina")["users"]) == ([], ["mina"])
    assert suggested(office.lee, "min")["users"] == ["mina"]
