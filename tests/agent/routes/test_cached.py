import json
from datetime import timedelta

import pytest
from django.utils import timezone

from agent.models import Thread
from catalog.fields import Level
from catalog.models import Source, Table, Term
from fewshot import sql_cache
from fewshot.models import CachedSql
from fewshot.sql_cache import depends_on_today
from governance.access.effective import access_of
from governance.actors import Actor, EntryPoint
from governance.audit import Event
from governance.models import AuditRecord, User
from tests.catalog.engines.databases import change
from tests.support.asking import ask, client_of
from tests.support.model_server import call, decline, sql
from tests.support.paths import FIXTURES

TOTAL = "SELECT sum(amount) FROM orders"
QUESTION = "How much turnover was there?"
PAIRS = [json.loads(line) for line in (FIXTURES / "cache/pairs.jsonl").open(encoding="utf-8")]


@pytest.fixture
def shop(shop):
    Term.objects.create(
        name="turnover", synonyms=["takings", "판매액", "수입고"], definition="Money in.", state="approved"
    )
    return shop


def teach(model, actor, question=QUESTION, *replies, **options):
    model.script(*(replies or [sql(TOTAL), "In the model's own words, 220."]))
    model.fallback = "Asked afresh."
    return ask(actor, question, **options)


def colleague(region):
    user = User.objects.create(username=region, attributes={"region": region})
    user.groups.set(User.objects.get(username="mina").groups.all())
    return Actor(user, EntryPoint.REST)


@pytest.mark.parametrize("again", [QUESTION, "  how much  TURNOVER was there", "How much takings was there?"])
def test_the_same_question_reruns_the_sql_for_a_user_with_the_same_policy_without_the_models_words(shop, model, again):
    teach(model, shop.mina)
    turn = ask(colleague("north"), again)
    assert (turn["route"], turn["results"][0]["rows"], len(model.requests)) == ("cache", [[220]], 2)
    assert "own words" not in turn["text"]
    assert AuditRecord.objects.filter(event=Event.QUERY_RUN, actor="north").count() == 1


def test_korean_spacing_and_a_synonyms_particle_do_not_matter(shop, model):
    teach(model, shop.mina, "전체 판매액은 얼마야?")
    assert ask(shop.mina, "전체  수입고는얼마야")["route"] == "cache"


def test_another_policy_is_a_miss(shop, model):
    teach(model, shop.mina)
    assert [ask(actor, QUESTION)["route"] for actor in (colleague("south"), shop.omar)] == ["model", "model"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Who is named turnover?", "Who is named takings?"),
        ("Who has code aB1?", "Who has code Ab1?"),
        ("Who is 'Turnover'?", "Who is 'turnover'?"),
    ],
)
def test_a_word_that_is_a_value_is_not_normalised(shop, model, first, second):
    teach(model, shop.mina, first, sql("SELECT count(*) FROM customers WHERE name = 'Turnover'"), "Nobody.")
    assert [ask(shop.mina, question)["route"] for question in (first, second)] == ["cache", "model"]


@pytest.mark.parametrize(
    ("first", "constant", "other", "same"),
    [
        ("customers with grade A", "'A'", "customers with grade a", "Customers  with grade A?"),
        ("customers with grade a", "'a'", "customers with grade A", "Customers with grade a"),
        ("customers with grade A", "1", "customers with grade a", "Customers with grade A"),
        ("customers in Polish", "'Polish'", "customers in polish", "Customers in Polish"),
        ("customers in polish", "'%Polish%'", "customers in POLISH", "Customers in polish"),
        ("orders for US", "'United States'", "orders for us", "Orders for US"),
        ("A등급 고객", "'A'", "a등급 고객", "A등급 고객?"),
        ("이름이 김 하늘인 고객", "'김 하늘'", "이름이 김하늘인 고객", "이름이 김 하늘인 고객?"),
        ("orders of Blue  Sky", "'Blue  Sky'", "orders of Blue Sky", "Orders of Blue  Sky"),
        ("orders of Yahoo", "'Yahoo'", "orders of Yahoo!", "Orders of Yahoo?"),
        ("orders of Acme Inc.", "'Acme Inc.'", "orders of Acme Inc", "Orders of Acme Inc."),
        ("orders of Straße", "'Straße'", "orders of Strasse", "Orders of Straße"),
        ("orders of acme", "'acme'", "orders of ａｃｍｅ", "Orders of acme"),
        ("orders of O'Neil", "'O''Neil'", "orders of O'neil", "Orders of O'Neil"),
        ("orders over 102", "102", "orders over 10²", "Orders over 102"),
    ],
)
def test_a_value_in_another_spelling_is_another_question(shop, first, constant, other, same):
    access = access_of(shop.omar)
    sql_cache.store(
        access, first, "", source="shop", sql=f"SELECT 1 FROM customers WHERE name = {constant}", fingerprint={}
    )
    assert [bool(sql_cache.look_up(access, question, "")) for question in (first, other, same)] == [True, False, True]


def test_an_entry_from_before_spellings_were_stored_is_not_served(shop, model):
    teach(model, shop.mina)
    CachedSql.objects.update(spelling="")
    assert ask(shop.mina, QUESTION)["route"] == "model"


@pytest.mark.parametrize(
    ("question", "replies"),
    [
        (QUESTION, [call("whoami"), sql(TOTAL), "Done."]),
        (QUESTION, [sql("SELECT 1"), sql(TOTAL), "Done."]),
        (QUESTION, [sql(TOTAL), sql("SELECT nope"), "Done."]),
        (QUESTION, [sql(TOTAL), "It is 999."]),
        (QUESTION, [sql("SELECT DISTINCT region FROM customers"), "Which region do you mean?"]),
        (QUESTION, [sql("SELECT DISTINCT region FROM customers"), decline("That is beyond me.")]),
        (QUESTION, [sql("SELECT DISTINCT region FROM customers"), decline("Name a region.", "ambiguous")]),
        (QUESTION, [sql("SELECT DISTINCT region FROM customers"), "That is beyond me."]),
        (QUESTION, [sql("SELECT * FROM orders LIMIT 3"), "이 표에는 그런 정보가 없습니다."]),
        (QUESTION, [sql("SELECT min(id), max(id) FROM orders"), "The data starts later."]),
        (QUESTION, [sql(f"{TOTAL} GROUP BY id HAVING 0"), "Nothing."]),
        (QUESTION, [sql(TOTAL)]),
        ("What did ada@example.com buy?", [sql(TOTAL), "Done."]),
    ],
)
def test_sql_that_may_not_be_the_whole_answer_for_everyone_is_not_kept(shop, model, question, replies):
    model.script(*replies)
    ask(shop.mina, question)
    assert not CachedSql.objects.exists()


def test_an_answer_is_kept_whatever_its_words(shop, model):
    teach(model, shop.mina, QUESTION, sql(TOTAL), "Refunds cannot change this total.")
    assert CachedSql.objects.get().sql == TOTAL


@pytest.mark.parametrize("reply", ["Nothing here tells turnover.", "이 데이터로는 알 수 없습니다.", "Here it is."])
def test_sql_whose_reply_quotes_nothing_is_served_only_with_that_reply(shop, model, reply):
    teach(model, shop.mina, QUESTION, sql(TOTAL), reply)
    turn = ask(colleague("north"), QUESTION)
    assert (turn["route"], turn["text"].endswith(reply), len(model.requests)) == ("cache", True, 2)


@pytest.mark.parametrize(("reply", "route"), [("Nothing here tells.", "model"), ("It is 220.", "cache")])
@pytest.mark.parametrize("event", ["rows_changed", "thread_deleted"])
def test_such_sql_is_not_served_once_its_reply_no_longer_applies(shop, model, reply, route, event):
    teach(model, shop.mina, QUESTION, sql(TOTAL), reply)
    if event == "rows_changed":
        change(Source.objects.get(name="shop").url, "UPDATE orders SET amount = amount + 1")
    else:
        Thread.objects.all().delete()
    turn = ask(shop.mina, QUESTION)
    assert (turn["route"], reply in turn["text"]) == (route, False)


def test_a_repaired_query_after_a_catalog_lookup_is_kept(shop, model):
    teach(model, shop.mina, QUESTION, call("get_tables"), sql("SELECT nope"), sql(TOTAL), "Done.")
    assert CachedSql.objects.get().sql == TOTAL


def test_only_a_threads_first_turn_with_no_page_context_feeds_or_reads_the_cache(shop, model):
    variants = [{"after": ask(shop.mina, "sales")}, {"context": {"page": "catalog"}}]
    for options in variants:
        teach(model, shop.mina, **options)
    assert not CachedSql.objects.exists()
    teach(model, shop.mina)
    assert [ask(shop.mina, QUESTION, **options)["route"] for options in variants] == ["model", "model"]


@pytest.mark.parametrize("end", ["catalog change", "thumbs-down", "midnight"])
def test_an_entry_ends(shop, model, end):
    question = "What was turnover last month?"
    teach(model, shop.mina, question)
    hit = ask(shop.mina, question)
    assert hit["route"] == "cache"
    if end == "catalog change":
        Table.objects.first().save()
    elif end == "thumbs-down":
        rated = client_of(shop.mina).post(
            f"/api/v1/ai/agent/turns/{hit['turn_id']}/feedback", {"helpful": False}, "json"
        )
        assert rated.json()["helpful"] is False
    else:
        assert CachedSql.objects.get().expires_at.date() == timezone.localdate() + timedelta(days=1)
        CachedSql.objects.update(expires_at=timezone.now())
    assert ask(shop.mina, question)["route"] == "model"
    sql_cache.discard_ended()
    assert not CachedSql.objects.exists()


@pytest.mark.parametrize(
    ("question", "condition", "dated"),
    [
        ("Orders in March 2025", "day >= '2025-03-01' AND day < '2025-04-01'", False),
        ("2025년 3월 주문", "strftime('%Y-%m', day) = '2025-03'", False),
        ("Orders on 2025-03-07", "day = '20250307'", False),
        ("Orders of 2024", "day BETWEEN '2024-01-01' AND '2024-12-31'", False),
        ("Orders over 100", "amount > 100", False),
        ("Orders in March", "day >= '2026-03-01'", True),
        ("Orders from 2026 on", "day BETWEEN '2026-01-01' AND '2026-07-14'", True),
        ("Customers' ages", "2026 - born > 0", True),
        ("Birthdays this month", "strftime('%m', born) = '07'", True),
        ("어제 주문", "day = 1767052800", True),
    ],
)
def test_sql_with_a_date_that_the_question_did_not_spell_out_depends_on_today(question, condition, dated):
    assert depends_on_today(question, f"SELECT * FROM t WHERE {condition}") == dated


def test_no_near_miss_is_a_hit_and_every_repeat_is(shop):
    access = access_of(shop.omar)
    for pair in PAIRS:
        CachedSql.objects.all().delete()
        sql_cache.store(access, pair["a"], "", source="shop", sql=TOTAL, fingerprint={})
        assert sql_cache.look_up(access, pair["a"], "")
        assert pair["same"] or not sql_cache.look_up(access, pair["b"], ""), pair


def test_a_hit_cites_what_guided_the_sql(shop, model):
    first = teach(model, shop.mina)
    hit = ask(shop.mina, QUESTION)
    assert (hit["route"], hit["citations"]) == ("cache", first["citations"])
    assert [cited["title"] for cited in hit["citations"]] == ["turnover"]


def test_a_synonym_inside_another_word_is_not_that_term(shop, model):
    Term.objects.create(name="매상", synonyms=["판매"], definition="Money in.", state="approved")
    teach(model, shop.mina, "매상처는 몇 곳이야?")
    assert ask(shop.mina, "판매처는 몇 곳이야?")["route"] == "model"


def test_someone_who_knows_a_term_that_the_first_asker_did_not_gets_no_hit(shop, model):
    Term.objects.create(name="there", definition="In the north.", state="approved", level=Level.RESTRICTED)
    teach(model, shop.mina)
    cleared = colleague("north")
    cleared.user.clearance = Level.RESTRICTED
    cleared.user.save()
    assert ask(cleared, QUESTION)["route"] == "model"
