import tomllib
from dataclasses import asdict

import pytest
from django.utils import translation

from catalog.info import Format
from catalog.semantic.display import cell_text, marked
from tests.support.paths import FIXTURES

CASES = tomllib.loads((FIXTURES / "display.toml").read_text(encoding="utf-8"))["cases"]


def whole(column):
    """As a result has it."""
    shown = {"role": "metric", "format": asdict(Format(**column["format"]))} if "format" in column else {}
    return {"name": "figure"} | column | shown


@pytest.mark.parametrize(("value", "column", "english", "korean"), CASES)
def test_a_cell_reads_as_its_column_says(value, column, english, korean):
    for language, text in [("en", english), ("ko", korean)]:
        with translation.override(language):
            assert marked(cell_text(value, whole(column)) or str(value), value, column) == text
