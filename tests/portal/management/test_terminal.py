"""`steward query` and `steward ask`."""

import io
import json

import pytest
from django.core.management import CommandError, call_command

from catalog.models import Term
from tests.support.asking import client_of
from tests.support.model_server import Fail, call


@pytest.fixture
def steward(shop, monkeypatch, capsys):
    # That thread has a connection of its own, which cannot see what this test has stored.
    monkeypatch.setattr("portal.management.commands.ask.WATCH_INTERVAL", 600)

    def run(*arguments, typed="", terminal=False):
        stdin = io.StringIO(typed)
        stdin.isatty = lambda: terminal
        monkeypatch.setattr("sys.stdin", stdin)
        try:
            call_command(*arguments)
        except CommandError as error:
            return error.returncode, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return run


def test_a_table_lines_up_wide_letters_and_spells_out_control_characters(steward):
    sql = "SELECT name, id, char(27) || '[2J' || char(155, 10, 8238) AS \"a\tb\", NULL AS n FROM customers"
    status, out, notes = steward("query", "--user", "mina", typed=sql)
    assert out.splitlines() == [
        r"name    id  a\tb                 n",
        r"------  --  -------------------  ----",
        r"Ada      1  \x1b[2J\x9b\n\u202e  NULL",
        r"김하늘   2  \x1b[2J\x9b\n\u202e  NULL",
    ]
    assert (status, notes.splitlines()[0], "only some rows" in notes) == (0, "2 rows", True)


def test_json_is_what_rest_returns_for_results_errors_and_turns(steward, shop):
    client = client_of(shop.mina)
    for sql, expected in [("SELECT name, char(155) FROM customers", 0), ("SELECT * FROM marker_payroll", 1)]:
        status, out, _notes = steward("query", sql, "--user", "mina", "--source", "shop", "--json")
        rest = client.post("/api/v1/query", {"source": "shop", "sql": sql}, format="json").json()
        assert (status, json.loads(out), "\x9b" in out) == (expected, rest, False)
    status, out, _notes = steward("ask", "sales", "--user", "mina", "--json")
    turn = json.loads(out)
    assert (status, turn["results"][0]["rows"]) == (0, [[220]])
    assert turn == client.get(f"/api/v1/ai/agent/turns/{turn['turn_id']}").json()
    for user, text, code in [
        ("nobody", "SELECT 1", "unknown_user"),
        ("mina", " ", "invalid"),
        ("mina", "\udcff", "invalid"),
    ]:
        assert json.loads(steward("query", text, "--user", user, "--json")[1])["code"] == code


def test_a_card_is_confirmed_only_by_a_person_at_a_terminal(steward, model):
    def propose(**how):
        model.script(call("create_glossary_term", name="churn", definition="Customers who left."), "Done.")
        return steward("ask", "Add a glossary term: churn", "--user", "root", **how)

    status, _out, notes = propose(typed="y\n")
    assert (status, 'name: "churn"' in notes) == (3, True)
    assert (propose(typed="\n", terminal=True)[0], Term.objects.count()) == (0, 0)
    assert (propose(typed="y\n", terminal=True)[0], Term.objects.count()) == (0, 1)
    model.script(Fail(400))
    assert steward("ask", "Who is best?", "--user", "mina")[0] == 1
