import json
from datetime import timedelta
from html import unescape

from django.utils import timezone

from agent.feedback.ratings import rate_turn
from agent.feedback.traces import open_trace
from agent.models import Turn
from agent.turns import threads
from catalog.models import Column, Dimension, Metric, Source, Table, Term
from fewshot.models import Example
from governance import approvals
from governance.models import AuditRecord, Grant
from tests.support.asking import ask, client_of, confirm
from tests.support.model_server import call, sql

TURNS = "/api/v1/ai/agent/turns"
NAMES = "SELECT name FROM customers ORDER BY id"


def test_the_asker_sees_the_exact_prompt_with_scores_steps_and_cost_but_no_withheld_sentence(team, model, client):
    model.script(sql("SELECT nme FROM customers"), sql(NAMES), "Here they are. There are 98765 more.", "That is all.")
    first = ask(team.mina, "list the customers")
    trace = client_of(team.mina).get(f"{TURNS}/{first['turn_id']}/trace").json()
    assert [each["text"] for each in trace["prompt"]] == [each["content"] for each in model.requests[0]["messages"]]
    assert trace["retrieved"][0]["name"] == "shop: customers"
    assert trace["retrieved"][0]["keywords"] > 0
    failed, repaired, last = (step["calls"] for step in trace["steps"])
    assert "nme" in failed[0]["error"]["message"]
    assert "Ada" in repaired[0]["output"]
    assert last == []
    assert sum(step["tokens"] for step in trace["steps"]) == trace["tokens"] > 0
    assert trace["queries"] == [{"source": "shop", "sql": NAMES}]
    assert "98765" not in json.dumps(trace)
    assert trace["checks"][0].endswith(": 1.")
    assert AuditRecord.objects.filter(event="trace_viewed", actor="mina", object_id=first["turn_id"]).count() == 1
    client.force_login(team.mina.user)
    assert "Draft an example" not in (page := client.get(f"/traces/{first['turn_id']}").text)
    assert "What the model was told" in page

    second = ask(team.mina, "anything else?", after=first)
    assert "Ada" in str(open_trace(team.mina, second["turn_id"])["prompt"])
    Turn.objects.filter(pk=first["turn_id"]).update(finished_at=timezone.now() - timedelta(days=9))
    threads._remove_results(team.root, timezone.now() - timedelta(days=1))
    assert "Ada" not in str([open_trace(team.mina, turn["turn_id"]) for turn in (first, second)])


def test_the_askers_trace_is_withheld_with_the_answer(team, model):
    model.script(sql(NAMES), "Ada is first.")
    turn = ask(team.mina, "who is there")
    Grant.objects.filter(table__name="customers").delete()
    assert not {"Ada", "customers"} & set(str(open_trace(team.mina, turn["turn_id"])).replace('"', " ").split())


def test_a_trace_goes_on_when_its_turn_is_resumed(team, model):
    model.script(call("store_example", question="names", sql=NAMES), "Stored.")
    done = confirm(team.sora, ask(team.sora, "store an example"))
    trace = open_trace(team.sora, done["turn_id"])
    assert [(step["step"], step["tokens"] > 0) for step in trace["steps"]] == [(0, True), (1, True)]
    assert trace["steps"][0]["calls"][0]["seconds"] is not None
    assert trace["prompt"][0]["text"] == model.requests[0]["messages"][0]["content"]


def test_no_marker_reaches_a_reviewer(team, model, client):
    Table.objects.filter(name="marker_payroll").delete()  # the shop's steward may see every name in the shop
    Dimension.objects.get().values.create(value="MARKER-VALUE", names=["marker name"])
    Term.objects.create(
        name="marker term", definition="MARKER customers", level=1, source=Source.objects.get(name="hr")
    )
    copied = (
        "SELECT name AS \"MARKER-FILTERED\", 1 AS marker_x FROM customers /* MARKER */ WHERE name = 'MARKER-FILTERED'"
    )
    model.script(
        *(sql(NAMES), "MARKER-FILTERED is last."),
        *(
            call("whoami"),
            sql(f"{copied} OR id = round(90, 2) + 90210"),
            sql("SELECT json_extract('{}', audit_note) FROM customers"),
        ),
        *(sql("SELECT 'MARKER"), sql("SELECT marker_grde FROM customers"), call("marker_tool", marker="MARKER")),
        "MARKER-FILTERED it is. It has 90210 orders.",
        *(sql("SELECT region, 'MARKER-VALUE', marker_grade FROM customers"), sql(NAMES), "MARKER-FILTERED."),
    )
    earlier = ask(team.omar, "MARKER list the customers")
    page = {"page": "sql-editor", "sql": "SELECT 'MARKER'", "error": "MARKER"}
    turns = [ask(team.omar, "and the last of the customers?", after=earlier, context=page), ask(team.omar, "customers")]
    assert len(turns[0]["steps"]) == 6

    api = client_of(team.sora)
    client.force_login(team.sora.user)
    for turn in turns:
        rate_turn(team.omar, turn["turn_id"], helpful=False)
        assert "MARKER-VALUE" in str(open_trace(team.omar, turn["turn_id"]))
        paths = [f"{TURNS}/{turn['turn_id']}/trace", "/api/v1/inbox"]
        pages = [f"/traces/{turn['turn_id']}", "/admin/inbox/"]
        for seen in [*map(api.get, paths), *map(client.get, pages)]:
            assert seen.status_code == 200
            assert "marker" not in seen.text.lower()
            assert "90210" not in seen.text
    assert api.get(f"{TURNS}/{earlier['turn_id']}/trace").status_code == 404
    masked = "SELECT name AS withheld_1, '…' AS withheld_2 FROM customers WHERE name = '…' OR id = round('…', 2) + '…'"
    assert open_trace(team.sora, turns[0]["turn_id"])["queries"][0]["sql"].split() == (masked.split())
    assert "MARKER-FILTERED" not in str(open_trace(team.root, turns[0]["turn_id"]))


def test_a_reviewer_reads_sql_that_was_written_before_any_data_and_reruns_it_under_their_own_grants(team, model):
    written = "SELECT SUM(amount) AS takings FROM orders WHERE ordered_on >= '2024-02-01' AND amount <> 50"
    model.script(sql(written.replace("(amount)", "(amont)")), sql(written), "It is 970.")
    turn = ask(team.omar, "what came in lately")
    rate_turn(team.omar, turn["turn_id"], helpful=False)
    trace = open_trace(team.sora, turn["turn_id"])
    assert trace["steps"][0]["calls"][0]["error"]["message"] == turn["steps"][0]["error"]
    assert trace["queries"] == [{"source": "shop", "sql": written}]
    assert "TABLE orders" in trace["prompt"][1]["text"]
    assert client_of(team.sora).post("/api/v1/query", trace["queries"][0], format="json").json()["rows"] == [[70]]


def test_each_draft_opens_its_form_filled_in_and_without_personal_values(team, client):
    turn = ask(team.mina, "turnover of orders")
    client.force_login(team.sora.user)
    assert 'value="turnover"' in client.get(f"/traces/{turn['turn_id']}").text

    def form(**given):
        given = {"question": "orders of ada@example.com", "source": "shop", **given}
        return unescape(client.post(f"/traces/{turn['turn_id']}/draft", given, follow=True).text)

    for kind in ("example", "case"):
        filled = form(draft=kind, sql="SELECT id FROM customers WHERE email = 'ada@example.com'")
        assert "orders of [" in filled
        assert "WHERE email = '[" in filled
        assert "ada@" not in filled
    assert "매출, turnover" in form(draft="synonym", word="turnover", meaning=f"metric:{Metric.objects.get().pk}")
    assert 'name="name" value="turnover"' in form(draft="synonym", word="turnover")
    assert 'name="description"' in form(draft="description", table=Table.objects.get(name="orders").pk)
    assert "Choose a source that you steward." in form(draft="example", source="hr")


def test_anyone_proposes_an_answer_for_review_but_never_with_a_personal_value(team, model):
    name = Column.objects.get(name="name")
    name.personal = Column.Personal.CONFIRMED
    name.save()
    model.script(
        sql("SELECT id FROM customers WHERE name = 'Ada'"), "Here.", sql("SELECT id FROM orders -- Ada"), "Ok."
    )
    personal, plain = ask(team.omar, "the id of Ada"), ask(team.omar, "order numbers")

    def propose(turn, by=team.omar, **body):
        return client_of(by).post(f"{TURNS}/{turn['turn_id']}/example", body, format="json")

    for refused in (propose(personal, question="an id"), propose(plain, note="by ada@example.com")):
        assert "personal_values" in refused.text
    assert propose(plain, by=team.mina).status_code == 404
    asked = propose(plain).json()
    assert propose(plain).status_code == 409
    assert list(Example.objects.values_list("sql", "state")) == [("SELECT id FROM orders", "draft")]
    approvals.approve(team.sora, asked["id"])
    assert Example.objects.get().state == "approved"


def test_a_tools_own_prompt_is_in_the_trace_and_reaches_a_reviewer_only_before_any_data(team, model):
    first, second = (call("fewshot_nl2sql", question=each) for each in ("list the customers", "orders of Ada"))
    model.script(first, sql(NAMES, source="shop"), second, sql("SELECT id FROM orders", source="shop"), "Done.")
    turn = ask(team.omar, "list the customers")["turn_id"]
    rate_turn(team.omar, turn, helpful=False)

    def prompts(reader):
        steps = client_of(reader).get(f"{TURNS}/{turn}/trace").json()["steps"]
        return [[each["text"] for sent in step["calls"][0]["prompts"] for each in sent] for step in steps[:2]]

    assert prompts(team.omar) == [[each["content"] for each in model.requests[at]["messages"]] for at in (1, 3)]
    assert "marker_staff" in prompts(team.omar)[0][0]
    (system, question), later = prompts(team.sora)
    assert ("customers" in system, "marker_staff" in system, question, later) == (True, False, "list the customers", [])
    Grant.objects.filter(source__name="hr").delete()
    assert prompts(team.omar) == [[], []]


def test_the_dashboard_counts_the_open_turns_that_its_reader_may_see(team, client):
    rate_turn(team.mina, ask(team.mina, "sales")["turn_id"], helpful=False)
    for reader, count in ((team.sora, 1), (team.hana, 0)):
        client.force_login(reader.user)
        assert f"Feedback inbox</span><b>{count}</b>" in client.get("/admin/").text
