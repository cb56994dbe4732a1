import json
import random
import tomllib
import unicodedata

import pytest

from agent.nlq import certify
from agent.nlq.lexicon import MEANINGS, PARTICLES, lexicon_of
from governance.guard.policy import Rule
from tests.agent.nlq.catalogs import (
    CRM,
    EVERYTHING,
    SHOP,
    TODAY,
    access_to,
    dimension,
    join,
    metric,
    source,
    summary,
    table,
)
from tests.support.paths import FIXTURES

CASES = tomllib.loads((FIXTURES / "certified/questions.toml").read_text(encoding="utf-8"))
REFINED = [(first, then, reading) for first, cases in CASES["refined"].items() for then, reading in cases.items()]


def reading_of(message, access=EVERYTHING, **options):
    certified = certify(access, message, today=TODAY, **options)
    return summary(certified.query) if certified else ""


def stored(message):
    return json.loads(json.dumps(certify(EVERYTHING, message, today=TODAY).reading))


@pytest.mark.parametrize(("message", "reading"), CASES["accepted"].items())
def test_a_question_of_vocabulary_is_read_exactly(message, reading):
    assert reading_of(message) == reading
    assert reading_of(unicodedata.normalize("NFD", message)) == reading


@pytest.mark.parametrize("message", CASES["declined"])
def test_anything_else_is_declined(message):
    assert reading_of(message) == ""


@pytest.mark.parametrize(("first", "then", "reading"), REFINED)
def test_a_refinement_changes_only_what_it_names(first, then, reading):
    assert reading_of(then, previous=stored(first)) == reading


@pytest.mark.parametrize("message", ["only Asia", "top 3", "by month", "what about orders?", "월별로"])
def test_a_refinement_needs_a_previous_question(message):
    assert reading_of(message) == ""


@pytest.mark.parametrize(
    "access",
    [
        access_to(CRM),
        access_to(SHOP, nations=None),
        access_to(SHOP, customers=None),
        access_to(SHOP, orders=Rule(hidden=frozenset({"total"}))),
        access_to(SHOP, nations=Rule(masks={"name": "full"})),
    ],
)
def test_a_previous_question_that_is_no_longer_permitted_is_not_refined(access):
    assert reading_of("top 3", access, previous=stored("sales by nation")) == ""


def test_a_chosen_source_limits_the_vocabulary():
    assert reading_of("revenue", source="crm") == "campaign revenue"
    assert reading_of("sales", source="crm") == reading_of("sales", source="nowhere") == ""
    assert reading_of("top 3", source="crm", previous=stored("sales by nation")) == ""


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"orders": Rule(masks={"total": "full"})}, "sales"),
        ({"orders": Rule(masks={"status": "full"})}, "shipments"),
        ({"orders": Rule(masks={"placed": "full"})}, "sales in 2024"),
        ({"orders": Rule(masks={"customer_id": "full"})}, "sales by region"),
        ({"customers": Rule(masks={"name": "partial"})}, "sales by customer"),
        ({"regions": Rule(masks={"name": "full"})}, "sales in Asia"),
    ],
)
def test_a_question_that_reads_a_masked_column_is_declined(rules, message):
    access = access_to(SHOP, **rules)
    assert reading_of(message, access) == ""
    assert reading_of("orders", access) == "order count"


def test_names_that_overlap_endlessly_are_declined_without_listing_every_reading():
    things = table("things", "id:integer name")
    names = "|".join("가" * length for length in range(1, 9))
    overlapping = source("s", [things], metrics=[metric(things, names, "COUNT(*)")], dimensions=[
        dimension(things, names, "name")
    ])  # fmt: skip
    for message in ["가" * 299, "가" * 4000, "sales " * 700]:
        assert reading_of(message, access_to(overlapping)) == ""


def test_no_jumble_of_words_raises_or_hides_an_unknown_word():
    chance = random.Random(7)
    words = [*MEANINGS, *PARTICLES, *[*lexicon_of(EVERYTHING, "").names, "5", "2024", "2024년", "3월", "last", "~"] * 8]
    previous = stored("sales by nation")
    for _ in range(1000):
        picked = chance.choices(words, k=chance.randint(1, 5))
        reading_of(chance.choice(["", " "]).join(picked), previous=previous)
        picked.insert(chance.randint(0, len(picked)), chance.choice(["neither", "unless", "못한", "!=", "≠"]))
        assert reading_of(" ".join(picked), previous=previous) == ""


def test_no_near_miss_is_read_like_its_twin():
    facts = table("facts", "id:integer day:date amount:decimal a b c d e f g h i j k")
    sums = [
        "revenue|sales|매출",
        "order amount|주문 금액",
        "payments|결제액",
        "overtime hours|초과근무 시간",
        "transfers",
    ]
    counts = [
        "orders|orders placed|주문",
        "users signed up|가입한 사용자",
        "flights|항공편",
        "customers live|사는 고객",
    ]
    counts += ["daily active users|AU", "failed payments|결제 실패", "new contracts|신규 계약", "transaction volume"]
    means = ["refund rate|환불률", "return rate|반품률", "average salary|평균 급여", "delivery time|배송 시간"]
    groups = [
        "product category|상품 카테고리",
        "region|지역",
        "customer|고객",
        "store|매장",
        "product|상품",
        "merchant|가맹점",
    ]
    groups += ["country|국가", "branch|지점", "department|부서", "card issuer|카드사", "team|팀"]
    places = {"Seoul": "서울", "Tokyo": "도쿄", "Busan": "부산", "Incheon": "인천", "Asia": "아시아", "K": "카제나"}
    fitting = source(
        "s",
        [facts],
        metrics=[
            metric(facts, names, aggregate, date_column="day")
            for aggregate, each in [("SUM(amount)", sums), ("COUNT(*)", counts), ("AVG(amount)", means)]
            for names in each
        ],
        dimensions=[*map(dimension, [facts] * 11, groups, "abcdefghijk"), dimension(facts, "place", "a", **places)],
    )
    access = access_to(fitting)
    pairs = map(json.loads, (FIXTURES / "cache/pairs.jsonl").read_text(encoding="utf-8").splitlines())
    readings = [(reading_of(pair["a"], access), reading_of(pair["b"], access)) for pair in pairs if not pair["same"]]
    assert [first for first, second in readings if first and first == second] == []
    assert sum(all(pair) for pair in readings) >= 20  # so that declining everything does not pass


def test_words_that_depend_on_the_catalog():
    pets = table("pets", "id:integer name species country wait:integer")
    vets = table("vets", "id:integer name country")
    access = access_to(
        source(
            "s",
            [pets, vets],
            [join(pets, "id", vets)],
            [metric(pets, "fees", "SUM(wait)"), metric(pets, "wait time|대기 시간", "AVG(wait)")],
            [
                dimension(pets, "pet", "name", "id"),
                dimension(pets, "species|종", "species", Cat=""),
                dimension(pets, "country", "country", US=""),
                dimension(vets, "vet", "name", "id"),
                dimension(vets, "office", "country"),
            ],
        )
    )
    for message, reading in {
        "show US fees": "fees, country=US",
        "fees from US": "fees, country=US",
        "show us fees": "fees",
        "fees for us": "",
        "list all cats": "list pet, species=Cat",
        "대기 시간 제일 긴 종": "wait time, by species, top 1",
        "which species has the longest fees": "",
        "fees by vets in the US": "",
    }.items():
        assert reading_of(message, access) == reading, message


def test_a_place_beside_a_group_that_has_places_is_not_another_tables():
    pets, vets = table("pets", "id:integer country born"), table("vets", "id:integer name country")
    dimensions = [
        dimension(pets, "country", "country", Peru=""),
        dimension(pets, "origin", "born", Peru=""),
        dimension(vets, "vet", "name", "id"),
        dimension(vets, "office", "country"),
    ]
    access = access_to(
        source("s", [pets, vets], [join(pets, "id", vets)], [metric(pets, "fees", "SUM(id)")], dimensions)
    )
    assert reading_of("top 3 vets in Peru by fees", access) == ""


def test_words_that_depend_on_the_columns():
    riders = table("riders", "id:integer name joined_on:date")
    rides = table("rides", "id:integer started_at:date ride_minutes:integer fare:decimal here there")
    metrics = [
        metric(riders, "riders", "COUNT(*)", date_column="joined_on"),
        metric(rides, "rides", "COUNT(*)", date_column="started_at"),
        metric(rides, "fares|요금", "SUM(fare)", date_column="started_at"),
        metric(rides, "ride time", "AVG(ride_minutes)", date_column="started_at"),
    ]
    ends = [dimension(rides, "origin", "here", Oslo=""), dimension(rides, "destination", "there", Oslo="", Rome="")]
    access = access_to(source("s", [riders, rides], metrics=metrics, dimensions=ends))
    for message, reading in {
        "how many riders do we have today": "riders, ..2026-07-16",
        "how many riders joined today": "riders, 2026-07-16..2026-07-16",
        "rides started today": "rides, 2026-07-16..2026-07-16",
        "riders started today": "",
        "months with ride time over 20 minutes": "ride time, by month, ride time>20",
        "months with ride time over 2 hours": "",
        "fares from Oslo to Rome": "fares, origin=Oslo, destination=Rome",
        "fares from Rome": "",
        "건당 요금": "fares / rides",
    }.items():
        assert reading_of(message, access) == reading, message
