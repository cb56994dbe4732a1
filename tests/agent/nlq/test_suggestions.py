import pytest

from agent.nlq import about, certify, explain, follow_ups, suggestions
from governance.guard.policy import Rule
from tests.agent.nlq.catalogs import CRM, EVERYTHING, SHOP, TODAY, access_to, dimension, metric, source, summary, table


def readings(questions, access=EVERYTHING, **options):
    return [summary(certify(access, question, today=TODAY, **options).query) for question in questions]


@pytest.mark.parametrize("language", ["en", "ko"])
def test_suggestions_are_distinct_questions_that_certify(language):
    assert len(set(readings(suggestions(EVERYTHING, language, limit=20)))) == 20


def test_suggestions_use_names_in_the_asked_language():
    assert suggestions(EVERYTHING, "en", limit=2) == ["Top 5 customers by order total", "Monthly ad spend"]
    assert suggestions(EVERYTHING, "ko", limit=2) == ["고객별 주문 총액 상위 5개", "월별 광고비"]


def test_suggestions_say_identifiers_as_words():
    orders = table("orders", "id:integer total:integer kind")
    names = [metric(orders, "order_total", "SUM(total)")], [dimension(orders, "order__sales_kind|sales_kind", "kind")]
    assert suggestions(access_to(source("dbt", [orders], [], *names)), "en", limit=1) == [
        "Top 5 sales kinds by order total"
    ]


def test_suggestions_begin_with_dated_sums_by_near_dimensions():
    offered = readings(suggestions(access_to(SHOP), "en", limit=7), access_to(SHOP))
    assert [each.partition(",")[0] for each in offered[:2]] == ["order total", "revenue"]
    assert not [each for each in offered if "by region" in each]


def test_suggestions_keep_to_the_source_and_to_what_the_user_may_see():
    assert suggestions(EVERYTHING, "en", source="crm") == suggestions(access_to(CRM), "en")
    assert suggestions(access_to(), "en") == about(access_to(), "sales", "en") == []
    masked = access_to(SHOP, orders=Rule(masks={"total": "full"}))
    assert not [each for each in readings(suggestions(masked, "en", limit=20), masked) if "order total" in each]


@pytest.mark.parametrize(
    ("message", "language", "choices"),
    [
        ("revenue", "en", {"Revenue in shop", "Campaign revenue"}),
        ("마케팅", "ko", {"광고비", "클릭 수"}),
        ("sales in Georgia", "en", {"Order total for Georgia city", "Order total for Georgia state"}),
        ("top 3 contries by shipmnts", "en", {"top 3 countries by shipments"}),
        ("salse excluding Asia", "en", {"sales excluding Asia"}),
        ("국가별 매츨 상위 3개", "ko", {"국가별 매출 상위 3개"}),
        ("sales in March", "en", {"sales in March 2026", "sales in March 2025"}),
        # Each of these would drop or reverse a part of the question.
        ("why did sales by country drop in 2024?", "en", set()),
        ("sales anywhere save Asia", "en", set()),
        ("unfulfilled orders", "en", set()),
        ("미완료 주문 수", "ko", set()),
    ],
)
def test_a_decline_offers_only_choices_that_keep_the_whole_question(message, language, choices):
    assert set(explain(EVERYTHING, message, language, today=TODAY).choices) == choices


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("gross profit by country", "I did not understand **gross profit**."),
        ("order total by genre", "No join leads from **order total** to **genre**."),
        ("monthly customer count", "**customer count** has no date, so I can give it only as it is now."),
        ("clicks by genre", "No join leads from **clicks** to **genre**."),
        ("revenue", "The question can be read in more than one way."),
        ("by country", "The question names no metric."),
    ],
)
def test_a_decline_says_what_was_not_understood(message, reason):
    assert explain(EVERYTHING, message, "en", today=TODAY).reasons == [reason]


@pytest.mark.parametrize(
    ("message", "language", "offered"),
    [
        ("takings by nation last month", "en", "order total by nation last month"),
        ("top 3 nations by takings", "en", "top 3 nations by order total"),
        ("sales by homeland in 2024", "en", "sales by nation in 2024"),
        ("국가별 벌이는?", "ko", "국가별 주문 총액?"),
        ("churned customers by nation", "en", None),
        ("doubtful sales by nation", "en", None),
    ],
)
def test_other_questions_keep_all_but_the_unknown_word(message, language, offered):
    others = explain(EVERYTHING, message, language, today=TODAY).others
    assert offered in others if offered else others == []


def test_a_follow_up_does_not_narrow_a_grouping_to_one_row():
    offered = follow_ups(EVERYTHING, certify(EVERYTHING, "sales by region", today=TODAY), "en", limit=20)
    assert not [each for each in readings(offered) if "nation=" in each]


def test_a_message_with_nothing_known_still_gets_questions():
    assert about(EVERYTHING, "x" * 4000, "en") == suggestions(EVERYTHING, "en", limit=4)


@pytest.mark.parametrize("language", ["en", "ko"])
def test_follow_ups_are_one_step_from_the_answer(language):
    certified = certify(EVERYTHING, "sales by nation last month", today=TODAY)
    assert readings(follow_ups(EVERYTHING, certified, language)) == [
        "order total, by nation, 2026-06-01..2026-06-30, top 5",
        "order total, by nation, region=ASIA, 2026-06-01..2026-06-30",
        "order total, by day, 2026-06-01..2026-06-30",
    ]


@pytest.mark.parametrize("rule", [Rule(rows="id = 1"), Rule(masks={"name": "full"})])
def test_value_names_are_not_offered_to_someone_filtered_or_masked(rule):
    access = access_to(SHOP, regions=rule)
    offered = follow_ups(access, certify(access, "sales by nation", today=TODAY), "en", limit=20)
    offered += about(access, "why are sales in Asia low", "en", limit=20)
    if asked := certify(access, "sales by nation in Asia", today=TODAY):
        assert follow_ups(access, asked, "en") == offered[:3]
    assert offered
    assert not [question for question in offered if "asia" in question.lower()]


def test_a_value_that_is_a_common_word_is_offered_with_its_dimension():
    offered = follow_ups(EVERYTHING, certify(EVERYTHING, "sales by nation", today=TODAY), "en", limit=20)
    assert {"Order total by nation for fulfilled status", "Order total by nation for ASIA"} <= set(offered)
