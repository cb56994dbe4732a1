"""Files as people and spreadsheets save them."""

import io
import zipfile
from datetime import date

import pytest
from openpyxl import Workbook

from catalog.errors import Invalid
from governance.spreadsheets import cell, uncell
from portal.transfer.sheets import parser
from portal.transfer.sheets.layouts import GLOSSARY
from portal.transfer.sheets.parser import read_file

CLEAN = 'name,synonyms,definition\n매출,"sales, 007","Money in;\nnet"\nAU,,Active users\n'
ROWS = [
    {"name": "매출", "synonyms": "sales, 007", "definition": "Money in;\nnet"},
    {"name": "AU", "synonyms": "", "definition": "Active users"},
]
SEMICOLONS = 'name;synonyms;definition\n매출;sales, 007;"Money in;\nnet"\nAU;;Active users\n'
TABS = 'name\tsynonyms\tdefinition\n매출\tsales, 007\t"Money in;\nnet"\nAU\t\tActive users\n'


def read(data, encoding="utf-8"):
    return read_file(GLOSSARY, data.encode() if isinstance(data, str) else data, encoding)


def workbook(*rows, then=lambda book: None):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    then(book)
    book.save(data := io.BytesIO())
    return data.getvalue()


def archive(**entries):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        for name, contents in entries.items():
            packed.writestr(name, contents)
    return data.getvalue()


SAVED = {
    "clean": (CLEAN, [2, 3]),
    "mark and CRLF": ("\ufeff" + CLEAN.replace("\n", "\r\n"), [2, 3]),
    "semicolons": (SEMICOLONS, [2, 3]),
    "declared separator": ("sep=;\r\n" + SEMICOLONS, [2, 3]),
    "Unicode text": (TABS.encode("utf-16"), [2, 3]),
    "header case and spacing": (CLEAN.replace("name,synonyms,definition", " Name *, SYNONYMS ,Definition"), [2, 3]),
    "Korean header": (CLEAN.replace("name,synonyms,definition", "용어,동의어,정 의"), [2, 3]),
    "title and blank rows": ("Term,,\n,,\n" + CLEAN.replace("AU,", "\n , ,\nAU,") + ",,\n", [4, 7]),
    "trailing empty columns": (CLEAN.replace("definition", "definition,,").replace("users", "users,,,"), [2, 3]),
    "workbook": (workbook(["Our terms"], [], [None, *ROWS[0]], *([None, *row.values()] for row in ROWS)), [4, 5]),
}


@pytest.mark.parametrize(("data", "numbers"), SAVED.values(), ids=SAVED)
def test_each_way_of_saving_gives_the_same_rows_numbered_as_the_spreadsheet_shows_them(data, numbers):
    rows = read(data).rows
    assert [(row.number, row.cells, row.faults) for row in rows] == [(numbers[n], ROWS[n], []) for n in (0, 1)]


def test_cp949_is_read_when_it_is_chosen():
    assert [row.cells for row in read(CLEAN.encode("cp949"), "cp949").rows] == ROWS


def two_worksheets(book):
    book.create_sheet().append(["name", "definition"])


REFUSED = {
    "CP949 as UTF-8": (CLEAN.encode("cp949"), "utf-8", "not in UTF-8. Choose the encoding"),
    "no header": ("a,b\n1,2\n", "utf-8", "must have these headings: name"),
    "misspelt heading": ("name,definition,levl\n", "utf-8", "Rename it level"),
    "repeated heading": ("name,definition,정의\n", "utf-8", "mean the same: definition, 정의"),
    "open quote": ('name,definition\na,b\nc,"d\ne,f\n', "utf-8", "Row 3 has a quotation mark"),
    "too many bytes": (b"a" * ((parser.MAX_MEGABYTES << 20) + 1), "utf-8", "larger than 5 MB"),
    "too many rows": ("name,definition\n" + "a,b\n" * (parser.MAX_ROWS + 1), "utf-8", "more than 20000 rows"),
    "zip bomb": (archive(sheet=bytes(21 << 20)), "utf-8", "unpacks to more than 20 MB"),
    "endless worksheet": (archive(sheet="<row/>" * 50_000), "utf-8", "more than 20000 rows"),
    "another zip": (archive(letter="hello"), "utf-8", "not an Excel workbook"),
    "old Excel": (b"\xd0\xcf\x11\xe0 and so on", "utf-8", "Save it as XLSX"),
    "two worksheets": (workbook(["name", "definition"], then=two_worksheets), "utf-8", "Several worksheets"),
}


@pytest.mark.parametrize(("data", "encoding", "message"), REFUSED.values(), ids=REFUSED)
def test_a_file_that_cannot_be_read_rightly_is_refused_with_the_cause(data, encoding, message):
    with pytest.raises(Invalid, match=message):
        read(data, encoding)


def test_a_stray_separator_is_an_error_and_an_unknown_column_is_named():
    contents = read("name,memo,definition\nAU,x,Users, active ones\n")
    assert "more cells than the header" in contents.rows[0].faults[0]
    assert contents.ignored == ["memo"]


def test_what_a_spreadsheet_made_of_typed_text_is_never_taken_for_it():
    typed = ["007", "1-2", True, 7, date(2026, 1, 2), "=1+1", "#N/A"]
    rows = read(workbook(["name", "synonyms", "no."], *(["a", value, 1] for value in typed))).rows
    assert [row.cells["synonyms"] for row in rows if not row.faults] == ["007", "1-2", "TRUE"]
    assert [row.number for row in rows if row.faults] == [5, 6, 7, 8]


def test_a_merged_cell_counts_for_each_of_its_rows():
    lines = [["source", "name"], ["shop", "a"], [None, "b"], [None, "c"]]
    rows = read(workbook(*lines, then=lambda book: book.active.merge_cells("A2:A3"))).rows
    assert [row.cells["source"] for row in rows] == ["shop", "shop", ""]


@pytest.mark.parametrize("text", ["=1", "'=1", "''@a", "'tis", "'", "", "-5", "'-5", "- item", "' =1"])
def test_a_formula_safe_cell_reads_back_as_it_was(text):
    assert uncell(cell(text)) == text
