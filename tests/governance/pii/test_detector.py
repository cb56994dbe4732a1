import random
import re
import tomllib

import pytest

from governance.pii.detector import find, open_tail, redact
from tests.support.paths import FIXTURES

MARK = re.compile(r"«(\w+):(.*?)»", re.DOTALL)
GROUPS = tomllib.loads((FIXTURES / "pii/detector.toml").read_text(encoding="utf-8"))
CASES = [pytest.param(text, id=f"{group}.{name}") for group, cases in GROUPS.items() for name, text in cases.items()]


@pytest.mark.parametrize("marked", CASES)
def test_exactly_the_marked_values_are_found_and_redacted(marked):
    text = MARK.sub(r"\2", marked)
    assert [(kind, text[start:end]) for start, end, kind in find(text)] == MARK.findall(marked)
    assert redact(text) == MARK.sub(r"[\1]", marked)
    assert find(redact(text)) == []


@pytest.mark.parametrize("marked", CASES)
def test_a_stream_that_holds_back_the_open_tail_redacts_as_the_whole_text_does(marked):
    text = MARK.sub(r"\2", marked)
    released, held = "", ""
    for character in text:
        held += character
        index = open_tail(held)
        released, held = released + redact(held[:index]), held[index:]
    assert released + redact(held) == redact(text)


@pytest.mark.parametrize("text", ["", "Sales rose to 42. ", "합계는 1,234원입니다.\n", "Call 010-1234-5678 today. "])
def test_a_finished_sentence_is_not_held_back(text):
    assert open_tail(text) == len(text)


def test_no_epoch_of_this_decade_is_personal():
    generator = random.Random(1)
    epochs = [generator.randrange(1_600 * 10**15, 1_900 * 10**15) for _ in range(1000)]
    assert find(" ".join(str(epoch // 10**cut) for epoch in epochs for cut in (0, 3, 6, 9))) == []


@pytest.mark.parametrize(
    "unit", ["1", "1 ", "1-", "a", "a@", "a.", "@a.", "://a:", "eyJ", "token=", "pwd='", "sk-", " "]
)
def test_a_value_after_a_long_hostile_run_is_still_found(unit):
    """A quadratic pattern would take minutes here."""
    text = unit * (100_000 // len(unit)) + "\n, 010-1234-5678"
    assert redact(text).endswith("[phone]")
    assert 0 <= open_tail(text) <= len(text)
