import pytest

from agent.turns import events
from governance.models import Grant
from tests.support.asking import ask, client_of, command, tool_outputs
from tests.support.model_server import sql

AGENT = "/api/v1/ai/agent"
MOST = 32 * 1024


def wide(rows, letters=1000):
    counting = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})"
    return f"{counting} SELECT i, '{'x' * letters}' AS filler FROM n, (SELECT id FROM orders LIMIT 1) AS one"


@pytest.fixture(autouse=True)
def small_limit(settings):
    settings.STEWARD_RESULT_BYTES = MOST


@pytest.fixture
def old_thread(shop, model, settings):
    """Stored under no limit: three turns of one result, and one of three. No result fits a response."""
    settings.STEWARD_RESULT_BYTES = 2**30
    turn = None
    for place, results in enumerate((1, 1, 1, 3)):
        model.script(*(sql(wide(140 + each)) for each in range(results)), "Here it is.")
        turn = ask(shop.omar, f"wide rows {place}", after=turn)
    settings.STEWARD_RESULT_BYTES = MOST
    return turn


def test_a_result_keeps_the_rows_that_fit_and_says_so(shop):
    turn = command(shop.omar, "run_select_query", source="shop", sql=wide(2000))
    (result,) = turn["results"]
    assert ([row[0] for row in result["rows"]], result["truncated"]) == (list(range(1, 33)), True)
    (caveat,) = turn["caveats"]  # and none about the 1,000 rows that were read
    assert "after 32 rows, because a chat keeps at most 32 kB" in caveat


def test_a_row_that_is_too_large_is_not_reported_as_no_rows(shop, model):
    model.script(sql(wide(1, letters=MOST)), "Here it is.")
    turn = ask(shop.omar, "one wide row")
    assert (turn["results"][0]["rows"], turn["results"][0]["truncated"]) == ([], True)
    assert "The query found no rows." not in turn["caveats"]


def test_many_results_share_a_turns_room(shop, model):
    model.script(*(sql(wide(100 + each)) for each in range(4)), "Here it is.")
    turn = ask(shop.omar, "wide rows")
    assert [len(result["rows"]) for result in turn["results"]] == [32, 32, 1, 1]


def test_pages_are_cut_by_size_and_every_stored_row_can_be_read(shop, old_thread):
    client, pages = client_of(shop.omar), []
    url = f"{AGENT}/threads/{old_thread['thread_id']}/messages"
    while url:
        pages.append(client.get(url).json())
        url = pages[-1]["next"]
    assert [(page["count"], len(page["results"])) for page in pages] == [(4, 1)] * 4
    results = [result for page in pages for result in page["results"][0]["results"]]
    assert [len(result["rows"]) for result in results] == [140, 140, 140, 0, 0, 142]
    assert all(result["truncated"] and result["deferred"] for result in results[3:5])
    whole = client.get(f"{AGENT}/results/{results[4]['id']}").json()
    assert (len(whole["rows"]), whole["truncated"]) == (141, False)
    assert client.get(f"{AGENT}/results/{whole['id']}/csv").content.count(b"\n") == 142


def test_small_turns_keep_their_page_size(shop):
    turn = None
    for _each in range(3):
        turn = ask(shop.omar, "sales", after=turn)
    url = f"{AGENT}/threads/{turn['thread_id']}/messages?page_size=2&page="
    assert [len(client_of(shop.omar).get(f"{url}{page}").json()["results"]) for page in (1, 2)] == [2, 1]


def test_the_page_and_a_replay_load_only_what_fits(shop, old_thread):
    page = client_of(shop.omar).get(f"{AGENT}/threads/{old_thread['thread_id']}/messages?defer=true")
    assert len(page.json()["results"]) == 4
    assert len(page.content) < MOST
    frames = events.events_after(shop.omar, old_thread["turn_id"], 0)
    assert [len(frame["result"]["rows"]) for frame in frames if frame["type"] == "result"] == [0, 0, 142]


def test_a_follow_up_recalls_only_the_latest_of_large_results(shop, model, old_thread):
    model.script("Yes.")
    ask(shop.omar, "is that all?", after=old_thread)
    (output,) = tool_outputs(model.requests[-1])
    assert "Row count: 142" in output


def test_a_deferred_result_is_only_for_its_owner_under_the_same_access(shop, old_thread):
    url = f"{AGENT}/results/{old_thread['results'][0]['id']}"
    assert client_of(shop.mina).get(url).status_code == 404
    Grant.objects.filter(group__name="everything").delete()
    assert client_of(shop.omar).get(url).json()["code"] == "result_withheld"
