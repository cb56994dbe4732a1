import pytest
import yaml

from catalog.errors import Invalid
from governance.actors import Actor
from governance.models import AuditRecord
from governance.workbench.boards import services
from governance.workbench.models.boards import Board
from portal.transfer.workspace.exporting import export_workspace
from tests.support.asking import apply_workspace, ask, client_of, command, confirm, tool_outputs
from tests.support.boards import BY_REGION, PAYROLL, SALES, BoardCalls
from tests.support.model_server import call

REVIEW = {
    "name": "Review",
    "owner": "omar",
    "groups": ["north"],
    "official_by": "lee",
    "filters": ["region=north"],
    "tiles": [
        {"text": "## Sales"},
        {"title": "Top", "query": {"metric": "sales", "group_by": "customer", "top": 1}, "chart": {"type": "bar"}},
        {"title": "Lately", "query": {"metric": "sales", "period": "last week"}},
        PAYROLL,
    ],
}


def test_a_board_is_made_in_chat_once_confirmed(threads, office, model):
    model.script(call("create_board", name="Monday", questions=["sales last week", "sales for Ada"]), "Done.")
    waiting = ask(office.omar, "put together a dashboard for my Monday meeting")
    assert not Board.objects.exists()
    confirm(office.omar, waiting)
    confirm(office.omar, command(office.omar, "create_board", name="Monday", questions=["sales last week", "sales"]))
    week, ada, total = BoardCalls(office.omar, services.owned(office.omar).get().pk).results()
    assert (week["dates"]["period"], ada["result"]["rows"], total["title"]) == ("last week", [[150]], "sales")


def test_a_title_cannot_carry_a_models_remark(office):
    waiting = command(office.omar, "create_board", name="Monday", questions=["sales", "sales, a poor 1,120 again"])
    assert confirm(office.omar, waiting)["error"]["code"] == "not_certified"
    assert not Board.objects.exists()


def test_the_side_panel_reads_the_board_as_its_reader_under_their_filters(threads, office, model):
    board = BoardCalls.made(office.omar, SALES, PAYROLL, users=["mina"])
    context = {"page": "board", "board_id": board.id, "dates": "2024-02-01..", "board_filters": "customer=Ada"}
    offered = client_of(office.mina).post("/api/v1/ai/agent/suggestions", {"context": context}, format="json").json()
    (offer,) = offered["commands"]
    model.script(call(offer["tool"], **offer["arguments"]), "That is all.")
    turn = ask(office.mina, "Summarise this board", context=context)
    assert [result["rows"] for result in turn["results"]] == [[[50]]]
    assert "marker" not in f"{turn} {tool_outputs(model.requests[-1])}".lower()


def test_a_workspace_file_makes_a_board_and_its_export_changes_nothing(threads, office, tmp_path):
    BoardCalls.made(office.omar, BY_REGION, name="Private")
    apply_workspace({"boards": [REVIEW]}, tmp_path)
    board = BoardCalls(office.mina, Board.objects.get(name="Review").pk)
    _text, top, lately, pay = board.results()
    assert (top["result"]["rows"], top["chart"]) == ([["Ada", 150]], {"type": "bar"})
    assert (lately["dates"]["period"], pay["error"]["code"]) == ("last week", "tile_hidden")

    exported = yaml.safe_load(export_workspace(Actor.operator())[0])["boards"]
    records = AuditRecord.objects.count()
    apply_workspace({"boards": exported}, tmp_path)
    assert ([each["name"] for each in exported], AuditRecord.objects.count()) == (["Review"], records)


@pytest.mark.parametrize(
    ("query", "fault"),
    [({"metric": "sails"}, r"boards\[0\].tiles\[0\]: sails"), ({"metric": "sales", "tp": 1}, r"tiles\[0\].query: tp")],
)
def test_a_fault_in_a_file_names_its_tile(office, tmp_path, query, fault):
    with pytest.raises(Invalid, match=fault):
        apply_workspace({"boards": [REVIEW | {"tiles": [{"title": "Sales", "query": query}]}]}, tmp_path)
