import gc
import logging
import os
import threading
import weakref

import pytest
from django.utils import timezone

from agent.prompts.evidence import Inquiry
from agent.prompts.grounding import ground
from agent.tool_registry import TOOLS, Offer, Output, Tier, Tool
from agent.tools.selection import select_tools
from catalog.fields import Level
from catalog.models import Revision, Source, Term, Vector
from catalog.search import Index, embedding
from catalog.search.tables import table_search
from governance.access.effective import access_of
from tests.support.asking import ask
from tests.support.model_server import sql

MODEL = "Xenova/all-MiniLM-L6-v2"
THINGS = {"cars": "automobile models", "pets": "dogs and cats", "pay": "employee wages", "sky": "weather records"}
THINGS |= {"food": "restaurant menus", "tunes": "albums and tracks"}


@pytest.fixture
def embedder(settings, transactional_db):
    settings.STEWARD_EMBEDDING_MODEL = MODEL
    if started := embedding.embedder():
        started.jobs.join()
    if not embedding.embedder():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{MODEL} cannot be loaded")
    yield started
    started.jobs.join()


@pytest.fixture
def embedded(embedder, monkeypatch):
    """The texts that reach the model."""
    texts, embed = [], embedder._model.embed
    monkeypatch.setattr(embedder._model, "embed", lambda text: texts.append(text) or embed(text))
    return texts


def ready(texts):
    index = Index(texts)
    index.prepare().embedder.jobs.join()
    return index


def test_meaning_is_found_with_no_word_in_common_and_the_rest_is_below_the_floor(embedder):
    hits = ready(THINGS).search("staff salaries")
    assert [hit.item for hit in hits if hit.related] == ["pay"]
    assert (len(hits), hits[0].score) == (len(THINGS), pytest.approx(1 / 61))
    assert ready(THINGS).search("wages", 1)[0].score == pytest.approx(2 / 61)


def test_a_question_goes_by_keywords_rather_than_wait_for_a_bulk(embedder):
    busy = threading.Event()
    embedder.jobs.put(busy.wait)
    index = Index(THINGS)
    early = index.search("wages")
    busy.set()
    embedder.jobs.join()
    assert [(hit.item, hit.similarity) for hit in early] == [("pay", None)]
    assert index.search("wages")[0].similarity > 0.5


def test_only_a_changed_text_is_embedded_again_and_storing_changes_no_revision(embedded):
    revision = Revision.current()
    ready(THINGS)
    embedded.clear()
    assert Index(THINGS | {"sky": "aircraft and airlines"}).search("planes")[0].item == "sky"
    assert (embedded, Revision.current()) == (["aircraft and airlines", "planes"], revision)


def test_personal_values_are_not_embedded(embedded):
    ready({1: "ask kim@example.com"}).search("who has 010-2345-6789")
    assert embedded == ["ask [email]", "who has [phone]"]


def test_vectors_that_are_long_unused_are_dropped(embedder):
    ready({1: "kept", 2: "gone"})
    Vector.objects.update(used_on=timezone.localdate() - 2 * embedding.KEPT)
    ready({1: "kept"})
    assert [vector.pk for vector in Vector.objects.all()] == [embedder.digest("kept")]


def test_an_english_model_is_not_asked_about_korean(embedder):
    assert [(hit.item, hit.similarity) for hit in ready({1: "주문 내역", 2: "창고 재고"}).search("재고는")] == [
        (2, None)
    ]


def test_a_model_loads_from_a_folder(embedder, settings):
    settings.STEWARD_EMBEDDING_MODEL = str(next((settings.STEWARD_HOME / "models").rglob("snapshots/*")))
    assert ready(THINGS).search("staff salaries")[0].item == "pay"


def test_a_model_that_cannot_load_costs_one_log_line(embedder, settings, tmp_path, caplog):
    settings.STEWARD_EMBEDDING_MODEL = str(tmp_path)
    index = Index(THINGS)
    index.search("wages")
    embedding._embedders[str(tmp_path)].jobs.join()
    assert [hit.item for hit in index.search("wages")] == ["pay"]
    assert [record.levelno for record in caplog.records] == [logging.WARNING]


def tables_for(actor, question):
    access = access_of(actor)
    return [found.table.name for found in table_search(tuple(access.sources.values()), access.terms).matches(question)]


def test_a_term_lends_its_names_to_its_table_unless_it_is_hidden(shop):
    term = Term.objects.create(
        name="deal", synonyms=["거래"], definition="x", source=Source.objects.get(), tables=["orders"]
    )
    assert tables_for(shop.mina, "거래가 몇 건") == ["orders"]
    term.level = Level.RESTRICTED
    term.save()
    assert tables_for(shop.mina, "거래가 몇 건") == []


def test_a_hidden_column_does_not_match(shop):
    assert (tables_for(shop.omar, "audit"), tables_for(shop.mina, "audit")) == (["customers"], [])


def test_nothing_keeps_an_old_snapshot_alive(shop):
    assert ask(shop.mina, "sales by region")["route"] == "certified"
    access = access_of(shop.mina)
    ground(Inquiry(access, "sales", timezone.localdate(), Level.INTERNAL), 4000)
    old = [weakref.ref(each) for each in (access, access.policies["shop"].source, access.sources["shop"])]
    del access
    Revision.bump()
    access_of(shop.mina)
    gc.collect()
    assert [each() for each in old] == [None] * 3


CORE = [name for name, tool in TOOLS.items() if Offer.ALWAYS in tool.offered]


def selected(question, previous=(), more=()):
    return [tool.name for tool in select_tools([*TOOLS.values(), *more], question, previous)]


@pytest.mark.parametrize(
    ("question", "needed"),
    [
        ("Add churn to the glossary: a customer who left", "create_glossary_term"),
        ("이탈 고객을 용어집에 추가해줘", "create_glossary_term"),
        ("급여 테이블 접근 권한 신청해줘", "request_access"),
        ("고객 테이블 개인정보 스캔해줘", "scan_pii"),
        ("용어 삭제", "delete_glossary_term"),
    ],
)
def test_a_sure_match_comes_early_with_the_core_and_few_others(question, needed):
    names = selected(question, ["whoami"])
    assert names[0] == "run_select_query"
    assert needed in names[:4]
    assert TOOLS.keys() & set(CORE) <= set(names) < TOOLS.keys()


def test_an_unsure_match_offers_everything_and_a_how_to_question_the_documents_first():
    assert set(selected("Penguins, furthest waddle")) == TOOLS.keys()
    assert {TOOLS[name].tier for name in selected("Which penguins waddled furthest?")} == {Tier.RUN}
    assert selected("비밀번호는 어떻게 바꿔?")[1:3] == ["search_docs", "fetch_doc"]


@pytest.mark.parametrize("question", ["네", "thanks!", "감사합니다."])
def test_a_very_short_turn_keeps_the_last_turns_tools(question):
    assert set(selected(question, ["request_access", "removed"])) == {"request_access", *CORE} & TOOLS.keys()
    assert set(selected(question)) == TOOLS.keys()


def test_a_new_tool_is_reached_in_korean_by_its_english_description():
    def keep_copy(context):
        """Schedule a backup."""

    new = Tool(keep_copy, "Keep a copy", Output.OTHER)
    assert selected("백업을 예약해줘", more=[new])[1] == "keep_copy"


def test_a_similar_question_is_offered_to_its_own_asker_and_never_served(embedder, shop, model):
    model.script(sql("SELECT id FROM orders ORDER BY amount DESC LIMIT 5"), "Done.")
    model.fallback = "Asked afresh."
    ask(shop.mina, "Show the top 5 orders by their amount")
    turn = ask(shop.mina, "Show me the top 5 orders by their amount")
    assert (turn["route"], turn["results"]) == ("model", [])
    assert turn["suggestions"] == ["Show the top 5 orders by their amount"]
    assert ask(shop.omar, "Show me the top 5 orders by their amount")["suggestions"] == []
