import random
from dataclasses import asdict
from datetime import date

import pytest
import yaml

from agent.models import Result
from agent.verification import Facts
from benchmarks.reader import reader
from tests.support.asking import ask
from tests.support.model_server import sql
from tests.support.paths import FIXTURES


def result(columns, rows, sql="SELECT 1", truncated=False):
    columns = [dict(zip(("name", "type"), column.split(":"), strict=True)) for column in columns.split()]
    return Result(columns=columns, rows=rows, sql=sql, truncated=truncated)


NATIONS = result(
    "nation:text total:decimal orders:integer",
    [
        ["JAPAN", "109618039.26", 775],
        ["CHINA", "98250000.00", 640],
        ["Brand#13", "45120500.50", 40],
        ["PERU", "12345678.90", 333],
        ["KENYA", "-2500.00", 17],
    ],
    "SELECT nation, round(sum(x), 2) FROM t WHERE day >= '2023-01-01' AND size > 35 LIMIT 9",
)
MONTHLY = result("month:date sales:integer", [["2024-01-01", 800], ["2024-02-01", 1000], ["2024-03-01", 1370]])
RATES = result("channel:text rate:float", [["mail", 0.1234], ["search", 0.456]])

NAMES = {"JAPAN": ["일본"], "CHINA": ["중국"], "CANADA": ["캐나다"], "EGYPT": ["이집트"], "IRAN": ["이란"]}
ANSWERS = yaml.safe_load((FIXTURES / "answers/sentences.yaml").read_text(encoding="utf-8"))


def supported(sentence, *given):
    facts = Facts(date(2026, 12, 31), NAMES)
    facts.add(*given)
    return facts.support(sentence)


@pytest.mark.parametrize(
    ("sentence", "given"),
    [
        ("Japan leads with **109,618,039.26**.", NATIONS),
        ("Japan has $109.6M, or about 110 million, from 775 orders.", NATIONS),
        ("일본이 약 1억 962만 원으로 1위이고, 중국은 9,825만 원입니다.", NATIONS),
        ("일본은 1.1억, 중국은 9천8백만 원, 일본은 1억 961만 8,039원입니다.", NATIONS),
        ("Kenya lost 2,500, or -2.5K.", NATIONS),
        ("There are 5 nations, with 1,805 orders in all.", NATIONS),
        ("Japan has 135 more orders than China, which is 1.21 times as many.", NATIONS),
        ("일본은 중국보다 11.6% 많고, 전체의 41.3%입니다.", NATIONS),
        ("Japan and China together make up 78% of the total.", NATIONS),
        ("Japan averages 141,443 an order.", NATIONS),
        ("Brand\\#13 is 3rd, counting sizes over 35 since 2023.", NATIONS),
        ("2. From March 5, 2024 to 2024-06-30 at 09:30, and in Q3 or 2024년 3월 1일, nothing changed.", NATIONS),
        ("Sales grew 25% from January to February.", MONTHLY),
        ("3월 매출은 2월보다 370, 곧 37% 늘었습니다.", MONTHLY),
        ("They rose from 800 to 1,370, up 71.3%.", MONTHLY),
        ("Mail converts at 12.3%, and search is 33.3 percent points ahead.", RATES),
        ("I cannot find the 90 days or the 15% that you mean.", "Who grew 15% in 90 days?"),
    ],
)
def test_figures_that_follow_from_what_the_model_was_given_pass(sentence, given):
    assert supported(sentence, given)


@pytest.mark.parametrize(
    ("sentence", "given"),
    [
        ("Japan leads with 109,618,093.26.", NATIONS),
        ("Japan has 119.6M.", NATIONS),
        ("일본은 2억 원입니다.", NATIONS),
        ("일본은 109만 원입니다.", NATIONS),
        ("Japan has 780 orders.", NATIONS),
        ("Japan has USD776.", NATIONS),
        ("Japan has `**776**` orders.", NATIONS),
        ("Japan has ７７６ orders.", NATIONS),
        ("Japan has two million buyers.", NATIONS),
        ("Sales grew 40% this year.", NATIONS),
        ("Sales grew forty percent.", NATIONS),
        ("The gap is 135 orders.", NATIONS),
        ("Japan has 135 more orders than Peru.", NATIONS),
        ("There are 6 nations, and Peru is 7th.", NATIONS),
        ("Sales were 1995 in all.", NATIONS),
        ("Sales grew 37% from January to February.", MONTHLY),
        ("In March 450 people bought.", MONTHLY),
        ("The total is 3,170.", result("month:date sales:integer", MONTHLY.rows, truncated=True)),
        ("Mail converts at 21%.", RATES),
        ("Revenue was 1,234 last month.", "What was revenue last month?"),
    ],
)
def test_other_figures_fail(sentence, given):
    assert not supported(sentence, given)


@pytest.mark.parametrize("case", ANSWERS, ids=lambda case: case["columns"])
def test_answers_as_models_phrase_them_pass_unless_a_figure_is_invented(case):
    given = result(case["columns"], case["rows"], case["sql"], case.get("truncated", False))
    alarms = [sentence for sentence in case["right"] if not supported(sentence, given)]
    misses = [sentence for sentence in case["wrong"] if supported(sentence, given)]
    assert (alarms, misses) == ([], [])


@pytest.mark.parametrize(
    ("total", "right", "wrong"),
    [
        (1_700_000, "1.7 million|about 2 million|nearly 2M|약 2백만 원|170만 원", "2 million|$2M|two million|2백만 원"),
        (1_700_000, "over 1 million|100만 원 이상", "over 2 million|2,000,000|200만 원 이상"),
        (2_300_000, "over 2 million|roughly 2 million", "2 million|nearly 2 million|under 2M|거의 2백만 원"),
        (1_980_000, "2 million|2백만 원", "1 million"),
    ],
)
def test_one_digit_stands_for_a_distant_amount_only_with_a_hedge_that_fits(total, right, wrong):
    given = result("sales:integer", [[total]])
    assert [each for each in f"{right}|{wrong}".split("|") if supported(f"Sales: {each}.", given)] == right.split("|")


CITIES = result("도시:text 매출:integer", [["서울", 900], ["부산", 220], ["광주", 130]])
BRANCHES = result("branch:text sales:integer", [["강남점", 900], ["판교점", 220], ["분당점", 130]])


@pytest.mark.parametrize(
    ("given", "name", "others"), [(CITIES, "서울", ["부산", "대구"]), (BRANCHES, "강남점", ["판교점", "잠실점"])]
)
@pytest.mark.parametrize(
    "sentence",
    [
        "{}은 900입니다.",
        "{}이 900원으로 가장 많습니다.",
        "{}의 매출은 900원입니다.",
        "{} 매출은 900원입니다.",
        "{}에서 900원을 기록했습니다.",
        "매출이 가장 높은 곳은 {}으로, 900원입니다.",
        "매출이 가장 높은 곳은 {}(900원)입니다.",
        "- **{}**: 900원",
        "| {} | 900 |",
    ],
)
def test_a_korean_sentence_gives_a_rows_figure_to_no_other_name(given, name, others, sentence):
    assert [each for each in [name, *others] if supported(sentence.format(each), given)] == [name]


@pytest.mark.parametrize(
    "sentence",
    [
        "최댓값은 900입니다.",
        "최고 매출은 900원입니다.",
        "가장 높은 값은 900입니다.",
        "1위 도시의 매출은 900원입니다.",
        "이곳의 매출은 900원입니다.",
        "해당 지역의 매출은 900원입니다.",
        "합계는 1,250원입니다.",
        "전체 매출은 1,250원입니다.",
        "회사의 매출은 1,250원입니다.",
        "서울의 판매고는 900원입니다.",
        "서울특별시는 900원입니다.",
        "서울이 1위입니다. 규모는 900원입니다.",
        "서울과 부산의 차이는 680원입니다.",
        "매출은 130원에서 900원 사이입니다.",
        "| 합계 | 1,250 |",
    ],
)
def test_a_korean_subject_that_is_no_rows_name_is_not_taken_for_one(sentence):
    assert supported(sentence, CITIES)


def test_invented_percentages_fail_although_free_arithmetic_would_justify_most():
    chance = random.Random(7)
    rows = [[f"item {name}", chance.randint(100, 999)] for name in "abcdefghijklmnopqrstuvwxyz"]
    table = result("item:text units:integer", rows)
    assert len({round(100 * a / b) for _, a in rows for _, b in rows} & set(range(1, 100))) > 80
    assert [n for n in range(1, 100) if supported(f"Units grew by {n}%.", table)] == []
    assert sum(supported(f"Item a is {n}% ahead of item b.", table) for n in range(1, 100)) <= 7


def test_any_sentence_gets_a_verdict_against_any_result():
    chance = random.Random(3)
    sentences = [sentence.split() for case in ANSWERS for sentence in case["right"] + case["wrong"]]
    odd = [result("a:text b:integer", []), result("a:text b:float", [[None, None], ["", 0.0], ["x", 0]])]
    for case in ANSWERS:
        own = [sentence.split() for sentence in case["right"]]
        facts = Facts(date(2026, 12, 31), NAMES)
        facts.add(result(case["columns"], case["rows"], case["sql"]), chance.choice(odd))
        for _try in range(10):
            words = chance.choice(own) + chance.choice(sentences)
            assert not facts.support(" ".join([*chance.sample(words, len(words)), "and 987,654,321,987.65"]))


def test_a_follow_up_cannot_give_a_figure_that_was_said_before_to_another_row(shop, model):
    model.script("North leads with 900. South leads with 900.")
    text = ask(shop.omar, "Who leads?", after=ask(shop.omar, "sales by region"))["text"]
    assert text == "*(Withheld: a figure here could not be traced to the data.)* South leads with 900."


def test_postgresqls_money_and_extracted_years_are_read_as_they_arrive(db, postgres):
    url = postgres.create(
        "CREATE TABLE t (day date, paid money); INSERT INTO t VALUES ('2023-05-01', 1200), ('2024-05-01', 1500),"
        " ('2022-05-01', -30.25)"
    )
    found = reader("till", url)("SELECT extract(year FROM day), sum(paid) FROM t GROUP BY 1 ORDER BY 1")
    given = Result(columns=list(map(asdict, found.columns)), rows=found.rows, sql=found.sql, truncated=False)
    right = ["2024 took $1,500, up 25% from the previous year.", "That is 2,669.75 dollars in all."]
    wrong = ["2023 took $1,500.", "2022 took $30.25."]
    assert [sentence for sentence in right + wrong if supported(sentence, given)] == right


def test_what_was_said_of_the_top_rows_cannot_be_said_again_of_all():
    top = result("city:text n:integer", [["Seoul", 520], ["Busan", 310]], "SELECT city, n FROM t LIMIT 2")
    said = "The top two sold 830, and Seoul has 62.7% of these."
    again = [said, "All cities sold 830.", "Seoul has 62.7% of all sales."]
    assert [supported(sentence, said, top) for sentence in again] == [True, False, False]


@pytest.mark.parametrize(
    ("query", "right", "wrong"),
    [
        (
            "SELECT id, amount FROM orders ORDER BY 2 DESC LIMIT 3",
            "The 3 largest orders total 1,070.",
            "All total 1,070.",
        ),
        ("SELECT round((258.5 - 1000) * 100.0 / 1000, 2) AS x", "It fell by 74.15%.", "It rose by 74.15%."),
        ("SELECT count(*) FROM orders WHERE amount > 15 * 1000", "I took 'big' as over 15,000.", "15,000 are big."),
    ],
)
def test_the_check_reads_the_sql_that_ran(shop, model, query, right, wrong):
    model.script(sql(query), f"{right} {wrong}")
    assert ask(shop.omar, "Look")["text"] == f"{right} *(Withheld: a figure here could not be traced to the data.)*"


def test_sql_that_cannot_be_read_gives_no_total_that_may_be_false():
    rows = [["a", 110], ["b", 230]]
    queries = ["SELECT k, count(u) FROM ?!", "SELECT k, count(DISTINCT u) FROM ?!", "SELECT k, n FROM ?! LIMIT 2"]
    verdicts = [supported("The total is 340.", result("k:text n:integer", rows, each)) for each in queries]
    assert verdicts == [True, False, False]


def test_a_sentence_that_fails_is_never_an_event_and_the_answer_says_so(shop, model):
    model.script(sql("SELECT sum(amount) FROM orders"), "It is 220. That is up 31%! Or 32%. Ask for more.", "Yes.")
    turn = ask(shop.mina, "How much was ordered?")
    assert turn["text"] == "It is 220. *(Withheld: a figure here could not be traced to the data.)*  Ask for more."
    assert turn["confidence"] == "low"
    assert any("withheld" in caveat for caveat in turn["caveats"])
    ask(shop.mina, "Sure?", after=turn)
    assert "31%" not in str(model.requests[-1])


def test_a_follow_up_may_quote_the_threads_earlier_results(shop, model):
    model.script("South is 680 ahead of north.")
    assert ask(shop.omar, "By how much?", after=ask(shop.omar, "sales by region"))["text"].startswith("South is 680")


@pytest.mark.parametrize(
    ("query", "caveat"),
    [
        ("SELECT id FROM orders WHERE id < 0", "no rows"),
        ("SELECT count(*) FROM customers WHERE email LIKE 'a%'", "masked"),
    ],
)
def test_facts_lower_the_confidence_whatever_the_text_says(shop, model, query, caveat):
    model.script(sql(query), "I am certain.")
    turn = ask(shop.mina, "Look")
    assert (turn["confidence"], caveat in " ".join(turn["caveats"])) == ("low", True)
