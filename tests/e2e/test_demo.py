import io
import shutil
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing
from datetime import date, timedelta
from decimal import Decimal

import duckdb
import pytest
from django.db import transaction
from django.test import override_settings
from django.utils import timezone

from agent.nlq import certify
from catalog.errors import StewardError
from catalog.models import Metric, Source
from governance.access.effective import access_of
from governance.actors import Actor, EntryPoint
from governance.gateway import run_query
from governance.metrics.queries import MetricRunner
from governance.models import Grant, User
from governance.workbench import editor
from governance.workbench.boards import services as boards
from governance.workbench.delivery import inbox
from governance.workbench.models.quality import QualityCheck
from portal.demo import data
from portal.demo.loading import load_demo
from portal.management.commands.demo import Command
from tests.support import asking
from tests.support.jobs import run_jobs

USERS = ["admin", "steward", "analyst", "regional"]
ASIA = {"CHINA", "INDIA", "INDONESIA", "JAPAN", "VIETNAM"}


def start():
    output = io.StringIO()
    Command(stdout=output).prepare()
    return output.getvalue()


def actor(name):
    return Actor(User.objects.get(username=name), EntryPoint.REST)


def ask(user, *messages):
    previous = None
    for message in messages:
        answer = certify(access_of(actor(user)), message, today=timezone.localdate(), previous=previous)
        assert answer, message
        previous = answer.reading
    return MetricRunner(actor(user), access_of(actor(user))).figures(answer.query).rows


def read(path, sql):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(sql).fetchall()


@pytest.fixture(scope="class")
def folder(django_db_setup, django_db_blocker, tmp_path_factory):
    """The demo, loaded once for a class, in a transaction that is then rolled back."""
    home = tmp_path_factory.mktemp("home")
    with override_settings(STEWARD_HOME=home), django_db_blocker.unblock(), transaction.atomic():
        load_demo()
        yield home / "demo"
        transaction.set_rollback(True)


@pytest.fixture(scope="class")
def stored(folder):
    """TPC-H's rows, read from a copy and around Steward."""
    with duckdb.connect(shutil.copy(folder / "tpch.duckdb", folder / "copy.duckdb")) as database:
        yield lambda columns, table: database.execute(f"SELECT {columns} FROM {table}").fetchall()


@pytest.fixture(scope="class")
def totals(stored):
    names, nations = dict(stored("n_nationkey, n_name", "nation")), dict(stored("c_custkey, c_nationkey", "customer"))
    sums = Counter()
    for customer, price in stored("o_custkey, o_totalprice", "orders"):
        sums[names[nations[customer]]] += price
    return [[name, str(total)] for name, total in sums.most_common()]


@pytest.mark.django_db
@pytest.mark.usefixtures("folder")
class TestLoadedDemo:
    @pytest.mark.parametrize("user", USERS)
    @pytest.mark.parametrize(
        ("question", "refinement"),
        [("국가별 주문 총액 상위 5개", "아시아만 필터해줘"), ("top 5 nations by order total", "only Asia")],
    )
    def test_everyone_gets_the_top_nations_of_those_they_may_see(self, totals, user, question, refinement):
        asian = [row for row in totals if row[0] in ASIA]
        assert ask(user, question) == (asian if user == "regional" else totals[:5])
        assert ask(user, question, refinement) == asian

    def test_monthly_sales_are_net_of_discount(self, stored):
        sums = Counter()
        for day, price, discount in stored("l_shipdate, l_extendedprice, l_discount", "lineitem"):
            sums[f"{day:%Y-%m}"] += price * (1 - discount)
        assert [(month[:7], Decimal(sales)) for month, sales in ask("analyst", "monthly sales")] == sorted(sums.items())

    def test_daily_marketing_data_reaches_today(self, folder):
        today = timezone.localdate().isoformat()
        sums = "SUM(clicks), SUM(conversions), SUM(impressions), SUM(spend)"
        sql = f"SELECT {sums} FROM marketing_daily WHERE day = '{today}'"
        day, _rate, *figures = ask("analyst", "crm 마케팅 일간 데이터 추출해줘")[-1]
        assert (day, [tuple(figures)]) == (today, read(folder / "crm.sqlite3", sql))

    @pytest.mark.parametrize(
        ("question", "count"),
        [
            ("월별 매출", 83),
            ("1997년 지역별 주문 수", 5),
            ("order count by region in 1997", 5),
            ("세그먼트별 매출", 5),
            ("top 3 brands by revenue", 3),
            ("top 10 customers by sales", 10),
            ("how many customers in Japan", 1),
            ("최근 7일 채널별 광고비", 5),
            ("marketing spend by channel in the last 7 days", 5),
            ("등급별 회원 수", 4),
        ],
    )
    def test_neighbouring_questions_are_certified(self, question, count):
        assert len(ask("analyst", question)) == count

    @pytest.mark.parametrize("question", ["카제나의 2026-07-15 AU", "Kazena's AU on 2026-07-15"])
    def test_a_games_active_users_are_certified(self, folder, question):
        players = read(folder / "games.sqlite3", "SELECT * FROM kazena_user_master WHERE BASE_DT = '2026-07-15'")
        turn = asking.ask(actor("analyst"), question)
        active = {guid for _, guid, flag, excluded in players if flag and excluded == "N"}
        assert (turn["route"], turn["results"][0]["rows"][0][1]) == ("certified", len(active))

    @pytest.mark.parametrize("question", ["전체 게임의 어제 AU", "AU for all games yesterday"])
    def test_all_games_can_be_asked_about(self, question):
        assert certify(access_of(actor("analyst")), question, today=timezone.localdate()).query.scope.everyone

    def test_no_name_makes_another_ambiguous(self):
        access = access_of(actor("analyst"))
        questions = []
        for source, metric in [("tpch", "sales"), ("crm", "clicks")]:
            info = access.sources[source]
            questions += {name for each in info.metrics for name in (each.name, *each.synonyms)} - {
                "마케팅",
                "marketing",
            }
            for dimension in info.dimensions:
                of = "member count" if info.tables[dimension.table_id].name == "members" else metric
                questions += [f"{of} by {name}" for name in (dimension.name, *dimension.synonyms)]
                questions += [
                    f"{of} for {name}" for value, names in dimension.values.items() for name in (value, *names)
                ]
        questions = [f"{each} yesterday" if each.endswith(("momentum", "모멘텀")) else each for each in questions]
        assert [each for each in questions if not certify(access, each, today=date(2026, 7, 15))] == []

    def test_its_metrics_that_look_back_in_time(self, folder):
        def total(column, first, last):
            sql = f"SELECT SUM({column}) FROM marketing_daily WHERE day BETWEEN '2025-{first}' AND '2025-{last}'"
            return read(folder / "crm.sqlite3", sql)[0][0]

        assert ask("analyst", "rolling conversions on 2025-03-10") == [[total("conversions", "03-04", "03-10")]]
        assert ask("analyst", "budget used in March 2025") == [[total("spend", "01-01", "03-31")]]
        momentum = total("clicks", "03-10", "03-10") / total("clicks", "03-03", "03-03") - 1
        assert ask("analyst", "click momentum on 2025-03-10") == [[pytest.approx(momentum)]]

    @pytest.mark.parametrize("user", ["analyst", "regional"])
    @pytest.mark.parametrize(
        "question",
        [
            "Why did sales fall in February 1997?",
            "7월 매출이 왜 줄었어?",
            "Why did CTR change last month?",
            "why did average order value change in 1997",
        ],
    )
    def test_a_change_is_explained_in_parts_that_add_up(self, user, question):
        totals, parts, *_ranking = (result["rows"] for result in asking.ask(actor(user), question)["results"])
        assert sum(Decimal(row[3]) for row in parts) == Decimal(totals[0][2]) != 0

    def test_the_regional_analyst_meets_hidden_and_masked_columns(self):
        assert run_query(actor("regional"), "tpch", "SELECT DISTINCT c_phone FROM customer").rows == [["***"]]
        with pytest.raises(StewardError):
            run_query(actor("regional"), "tpch", "SELECT c_acctbal FROM customer")

    def test_its_queued_work_fails_one_table_and_puts_no_caveat_on_the_headline(self, stored):
        assert {(job.kind, job.status) for job in run_jobs()} == {
            (kind, "done") for kind in ("quality", "mart_refresh", "alert")
        }
        failed = QualityCheck.objects.exclude(status="passed").get()
        negative = sum(balance < 0 for (balance,) in stored("s_acctbal", "supplier"))
        assert (failed.rule.column.name, failed.failing_rows) == ("s_acctbal", negative)
        for question in ("top 5 nations by order total", "monthly sales", "daily marketing data"):
            turn = asking.ask(actor("analyst"), question)
            assert (turn["route"], "quality" in str(turn)) == ("certified", False)
        saved = {query.name: query.sql for query in editor.visible(actor("analyst"))}
        assert [len(run_query(actor("analyst"), "tpch", saved[name]).rows) for name in sorted(saved)] == [7, negative]
        assert run_query(actor("analyst"), "@marts", "SELECT DISTINCT channel FROM acquisition_cost").rows

    def test_everyone_has_its_board_and_is_told_of_its_alert(self):
        run_jobs()
        for user in map(actor, USERS):
            (notification,) = inbox.own(user)
            assert "under target" in str(notification.title)
            assert boards.visible(user).get().tiles.count() == 6

    def test_the_steward_stewards_every_source(self):
        assert [source.name for source in actor("steward").stewarded_sources()] == ["crm", "games", "tpch"]

    def test_a_later_start_keeps_changes_and_prints_only_passwords_that_work(self, folder):
        Metric.objects.filter(name="sales").delete()
        analyst = User.objects.get(username="analyst")
        analyst.set_password("changed by its user")
        analyst.save()
        logins = dict(line.split() for line in start().splitlines()[1:])
        assert list(logins) == ["admin", "steward", "regional"]
        assert all(User.objects.get(username=name).check_password(word) for name, word in logins.items())
        assert not Metric.objects.filter(name="sales").exists()
        assert (folder / "logins.json").stat().st_mode & 0o777 == 0o600


def test_an_installation_that_uses_one_of_its_names_is_left_alone(db, settings, tmp_path):
    settings.STEWARD_HOME = tmp_path
    User.objects.create_user("Admin", password="their own")
    assert "not loaded" in start()
    assert User.objects.get().check_password("their own")
    assert not Source.objects.exists()
    assert not Grant.objects.exists()


def test_days_added_later_equal_those_made_at_once(tmp_path):
    day = date(2026, 7, 16)
    for name, days in {"later": [day - timedelta(days=5), day], "once": [day]}.items():
        for today in days:
            data.generate_games(tmp_path / name, today)
    rows = read(tmp_path / "once", "SELECT * FROM kazena_user_master")
    assert rows == read(tmp_path / "later", "SELECT * FROM kazena_user_master")
    assert rows[-1][0] == "2026-07-15"


def test_an_interrupted_generation_leaves_no_database(tmp_path, monkeypatch):
    monkeypatch.setattr(subprocess, "run", lambda *args, **options: None)
    with pytest.raises(duckdb.Error):
        data.generate(tmp_path / "tpch.duckdb")
    assert list(tmp_path.iterdir()) == []
