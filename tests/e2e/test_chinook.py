"""The main job on a database that the product has never seen, connected through a workspace file alone."""

import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from tests.support.asking import apply_workspace, ask
from tests.support.paths import ROOT

DATA = ROOT.parent / "shared/benchmarks/chinook/databases"
pytestmark = pytest.mark.skipif(not DATA.exists(), reason="Chinook is not beside the checkout")

LINES = "FROM InvoiceLine l JOIN Invoice i USING (InvoiceId) JOIN Track USING (TrackId) JOIN Genre g USING (GenreId)"
QUESTIONS = {
    "top 5 countries by sales": "SELECT BillingCountry, sum(Total) FROM Invoice GROUP BY 1 ORDER BY 2 DESC LIMIT 5",
    "국가별 매출 상위 5개": "SELECT BillingCountry, sum(Total) FROM Invoice GROUP BY 1 ORDER BY 2 DESC LIMIT 5",
    "monthly sales in 2023": (
        "SELECT date(InvoiceDate, 'start of month'), sum(Total) FROM Invoice WHERE InvoiceDate LIKE '2023%' GROUP BY 1"
    ),
    "2023년 장르별 판매량 상위 3개": (
        f"SELECT g.Name, sum(Quantity) {LINES} WHERE InvoiceDate LIKE '2023%' GROUP BY 1 ORDER BY 2 DESC LIMIT 3"
    ),
    "yearly units for Jazz": (
        f"SELECT date(InvoiceDate, 'start of year'), sum(Quantity) {LINES} WHERE g.Name = 'Jazz' GROUP BY 1"
    ),
}


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_certified_answers_match_the_database(db, tmp_path, request, engine):
    if engine == "sqlite":
        url, name = f"sqlite:///{DATA}/chinook.sqlite", lambda text: text.title().replace("_", "")
    else:
        script = (DATA / "chinook.sql").read_text(encoding="utf-8").partition("\\c chinook;")[2]
        url, name = request.getfixturevalue("postgres").create(script), str

    def term(title, synonyms, table, **keys):
        return {"name": title, "synonyms": synonyms, "source": "music", "table": name(table), **keys}

    dated = {"date_column": name("invoice_date")}
    workspace = {
        "sources": [{"name": "music", "url": url}],
        "users": [{"name": "mina", "groups": ["all"]}],
        "grants": [{"group": "all", "source": "music", "table": "*"}],
        "metrics": [
            term("sales", ["매출"], "invoice", aggregate="SUM(total)", **dated),
            term("units", ["판매량"], "invoice_line", aggregate="SUM(quantity)", date_table="invoice", **dated),
        ],
        "dimensions": [
            term("country", ["국가"], "invoice", column=name("billing_country")),
            term("genre", ["장르"], "genre", column="name", values={"Jazz": ["재즈"]}),
        ],
    }
    mina = apply_workspace(workspace, tmp_path).mina

    def rounded(rows):
        return [(label, round(Decimal(figure), 2)) for label, figure in rows]

    with closing(sqlite3.connect(f"file:{DATA}/chinook.sqlite?mode=ro", uri=True)) as direct:
        for question, sql in QUESTIONS.items():
            turn = ask(mina, question)
            assert turn["route"] == "certified", question
            assert rounded(turn["results"][0]["rows"]) == rounded(direct.execute(sql)), question
