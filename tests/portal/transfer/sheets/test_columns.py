import io
from datetime import date

import openpyxl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from catalog.errors import Invalid
from portal.transfer.sheets import parser
from portal.transfer.sheets.columns import Options, read_table, table_name

CLEAN = "month,region,target\n2024-01,북부,1200\n2024-01,south,3400\n2024-02,북부,1500\n2024-02,south,900\n"
TYPES = ["month", "text", "number"]
ROWS = [
    ("2024-01-01", "북부", "1200"),
    ("2024-01-01", "south", "3400"),
    ("2024-02-01", "북부", "1500"),
    ("2024-02-01", "south", "900"),
]


def read(data, **options):
    return read_table(SimpleUploadedFile("t.csv", data.encode() if isinstance(data, str) else data), Options(**options))


def table(data, **options):
    contents = read(data, **options)
    assert contents.problems == []
    return [column.type for column in contents.columns], contents.first_rows


def workbook(*rows, merged=(), formats=None):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    for cell, number_format in (formats or {}).items():
        book.active[cell].number_format = number_format
    book.save(file)
    return file.getvalue()


SAME = {
    "bom": b"\xef\xbb\xbf" + CLEAN.encode(),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons": CLEAN.replace(",", ";").replace("1200", "1,200").replace("3400", "3,400"),
    "titles": "Targets, by region\nExported:,2024-05-01\n,,\n" + CLEAN,
    "total": CLEAN + 'Total,,"7,000"\n\n* Approved in May\n',
    "korean total": CLEAN + "합계,,7000\n",
    "unnamed total": CLEAN + ",,7000\n",
    "subtotals": CLEAN.replace("3400\n", "3400\n2024-01,소계,4600\n") + "2024-02,All,2400\n",
    "units": CLEAN.replace("target\n", "target\n,,(KRW)\n"),
    "merged": CLEAN.replace("2024-01,s", ",s").replace("2024-02,s", ",s"),
    "won": CLEAN.replace("1200", '"₩1,200"').replace("3400", '"3,400원"'),
    "korean months": CLEAN.replace("2024-01", "2024년 1월").replace("2024-02", "2024년 02월"),
    "english months": CLEAN.replace("2024-01", "Jan 2024").replace("2024-02", "Feb-24"),
    "numbered months": CLEAN.replace("2024-0", "20240"),
    "dotted months": CLEAN.replace("2024-0", "2024.0"),
    "last days": CLEAN.replace("2024-01", "1/31/2024").replace("2024-02", "2/29/2024"),
    "year in the title": "2024년 목표\n" + CLEAN.replace("2024-01", "1월").replace("2024-02", "2월"),
}


@pytest.mark.parametrize("case", SAME)
def test_a_file_as_people_save_it_reads_as_the_clean_one(case):
    assert table(SAME[case]) == (TYPES, ROWS)


def test_a_workbook_reads_as_the_clean_file():
    january, february = date(2024, 1, 1), date(2024, 2, 1)
    rows = [january, "북부", 1200], [None, "south", 3400.0], [february, "북부", 1500], [None, "south", 900]
    total = ["Total", None, "=SUM(C3:C6)"]
    data = workbook(["Targets"], ["month", "region", "target"], *rows, total, merged=["A1:C1", "A3:A4", "A5:A6"])
    assert table(data) == (TYPES, ROWS)
    assert read(data).notes == ["Left out as titles, totals or notes: row 1, 7."]


def test_cp949_is_read_once_it_is_chosen():
    with pytest.raises(Invalid, match="Choose the encoding"):
        read(CLEAN.encode("cp949"))
    assert table(CLEAN.replace("1200", "\\1200").encode("cp949"), encoding="cp949") == (TYPES, ROWS)


@pytest.mark.parametrize("header", ["region,Jan 2024,Feb 2024,Total", "2024 plan\nregion,1월,2월,1분기"])
def test_a_column_for_each_month_becomes_rows(header):
    types, rows = table(f"{header}\n북부,1200,1500,2700\nsouth,3400,900,4300\nTotal,4600,2400,7000\n")
    assert types == ["text", "month", "number"]
    assert sorted((month, region, figure) for region, month, figure in rows) == sorted(ROWS)


@pytest.mark.parametrize(
    ("cells", "type_", "values"),
    [
        (["007", "12"], "text", ["007", "12"]),
        (["12%", "7.5 %"], "percent", ["0.120", "0.075"]),
        (["(1,234)", "-", "$5.5"], "number", ["-1234.0", None, "5.5"]),
        (["1.234,5", "2,25"], "number", ["1234.50", "2.25"]),
        (["2024 Q1", "2024년 2분기"], "quarter", ["2024-01-01", "2024-04-01"]),
        (["2024-01-01", "2024-04-01", "2024-07-01"], "quarter", ["2024-01-01", "2024-04-01", "2024-07-01"]),
        (["13/01/2024", "02/02/2024"], "day", ["2024-01-13", "2024-02-02"]),
        (["2024-01-01", "2024-01-08", "2024-01-15"], "week", ["2024-01-01", "2024-01-08", "2024-01-15"]),
        (["120만", "1억 2천5백만원", "-1.5억", "3천"], "number", ["1200000", "125000000", "-150000000", "3000"]),
        (["1.2M", "$3k", "$2m", "(1.5bn)"], "number", ["1200000", "3000", "2000000", "-1500000000"]),
        (["1조", "2조"], "text", ["1조", "2조"]),
        (["5m", "10m"], "text", ["5m", "10m"]),
        (["1억 5천"], "text", ["1억 5천"]),
        (["2023", "2024"], "number", ["2023", "2024"]),
    ],
)
def test_a_column_gets_its_type(cells, type_, values):
    types, rows = table("who\twhat\n" + "".join(f"a\t{cell}\n" for cell in cells))
    assert (types[1], [row[1] for row in rows]) == (type_, values)


@pytest.mark.parametrize(
    ("text", "figure"),
    [
        ("(단위: 천원)\nregion,target\nnorth,12\n", 12_000),
        ("단위:백만 원\nregion,target\nnorth,1.5\n", 1_500_000),
        ("단위: 1000원\nregion,target\nnorth,12\n", 12_000),
        ("USD in thousands\nregion,target\nnorth,12\n", 12_000),
        ("region,target (억원)\nnorth,12\n", 1_200_000_000),
        ("region,Target ($000)\nnorth,12\n", 12_000),
        ("region,Target ($M)\nnorth,12\n", 12_000_000),
        ("region,Target in millions\nnorth,12\n", 12_000_000),
        ("region,target\n,(천원)\nnorth,12\n", 12_000),
        ("region,target\nnorth,12\n※ 단위: 만원\n", 120_000),
        ("region,단위,target\nnorth,천원,12\n", 12_000),
        ("2024 target (천원)\nregion,1월,2월\nnorth,12,13\n", 12_000),
        ("단위: 천원\nregion,target\nnorth,12만\n", 120_000),
        ("100억원 달성 계획\nregion,target\nnorth,12\n", 12),
        ("Road to 5 million\nregion,target\nnorth,12\n", 12),
    ],
)
def test_figures_are_multiplied_by_the_unit_that_the_file_names(text, figure):
    last = read(text).columns[-1]
    assert (last.name, last.cells[0]) == ("target", str(figure))


def test_a_unit_of_money_is_not_applied_to_counts_rates_or_columns_with_their_own():
    contents = read("단위: 천원\nno,매출 목표,주문 수,성장률,단가(원)\n1,12,30,5,900\n")
    assert contents.first_rows == [("1", "12000", "30", "5", "900")]
    assert contents.columns[1].currency == "KRW"
    assert contents.notes[-1].startswith("매출_목표 was multiplied by 1,000")


def test_a_month_takes_the_year_beside_it():
    assert table("year,month,target\n2024,12,5\n2025,1,6\n")[1][1] == ("2025-01-01", "2025-01-01", "6")


def test_a_word_among_the_figures_is_not_taken_for_a_heading():
    assert read("region,target\nnorth,TBD\nsouth,5\neast,6\n").problems[0].startswith("Row 2, target:")


def test_the_preview_tells_of_repeated_rows_and_of_months_without_a_year():
    repeated, undated = read("month,target\nJan,5\nJan,5\n").notes
    assert repeated.endswith("counted too: 3.")
    assert undated.startswith("month names no year")


def test_a_company_may_be_called_total():
    assert len(table("company,country,target\nShell,UK,5\nTotal,France,6\n")[1]) == 2


def test_a_workbook_keeps_what_its_formats_show():
    data = workbook(["branch", "growth", "target"], [7, 0.12, 0.1 + 0.2], formats={"A2": "000", "B2": "0%"})
    assert table(data) == (["text", "percent", "number"], [("007", "0.12", "0.3")])


@pytest.mark.parametrize(
    ("data", "problem", "remedy", "first"),
    [
        ("a,b\nx,1\ny,2\nz,TBD\n", "Row 4, b: “TBD” does not fit", {"types": {"b": "text"}}, "1"),
        ("a,b\nx,01/02/2024\ny,01/03/2024\n", "Choose the order of dates", {"date_order": "dmy"}, "2024-02-01"),
        ("a;b\nx;1.234\ny;2.500\n", "Choose the decimal mark", {"decimal_mark": ","}, "1234"),
        ("a,b\nx,$5\ny,€6\n", "Row 3, b: “€6” is not in the same unit", {"types": {"b": "text"}}, "$5"),
        (workbook(["a", "b"], ["x", "=1+1"]), "has no saved result", {"types": {"b": "text"}}, "=1+1"),
    ],
    ids=["slip", "dates", "decimals", "currencies", "formula"],
)
def test_a_doubtful_cell_is_named_and_has_a_remedy(data, problem, remedy, first):
    assert problem in read(data).problems[0]
    assert table(data, **remedy)[1][0][1] == first


@pytest.mark.parametrize(
    ("data", "code"),
    [
        ("\n", "no_header"),
        ("month,target\n", "no_header"),
        ("2024-01,5\n2024-02,6\n", "no_header"),
        ("month,target\n2024-01,5\n2024-02,1,234\n", "ragged_row"),
        ("a,b\n" + "x,1\n" * (parser.MAX_ROWS + 1), "too_large"),
        ("a" * (6 << 20), "too_large"),
    ],
    ids=["empty", "no rows", "no header", "ragged", "long", "large"],
)
def test_a_file_that_holds_no_sound_table_is_refused(data, code):
    with pytest.raises(Invalid) as raised:
        read(data)
    assert raised.value.code == code


def test_the_table_is_named_after_the_file():
    names = "2024 Targets (1).xlsx", "매출 목표.csv", "2024.csv"
    assert list(map(table_name, names)) == ["targets_2024", "매출_목표", "sheet_2024"]
