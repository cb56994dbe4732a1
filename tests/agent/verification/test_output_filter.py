from datetime import date

import pytest

from agent.verification import Facts
from agent.verification.output_filter import Screen
from governance.gateway.placeholders import Placeholders


def screen_of(after_text):
    facts = Facts(date(2026, 1, 1), {})
    facts.add("18000000, 3.14, 220.5")
    return Screen(Placeholders("test"), facts, after_text=after_text)


TEXTS = {
    "Call 010-1234-5678. Or write to kim@example.com! 끝.": "Call [phone]. Or write to [email]! 끝.",
    "번호는\n900101-1234567입니다. 총 18000000원입니다.\n": "번호는\n[resident_number]입니다. 총 18000000원입니다.\n",
    "Card 4111 1111\n1111 1111 is on file. Done.": "Card [card] is on file. Done.",
    "\n\nIt is 3.14. Yes\0.": "It is 3.14. Yes.",
}


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("piece", [1, 2, 7, 100])
def test_personal_data_is_filtered_however_the_text_is_cut(text, piece):
    screen = screen_of(after_text=False)
    shown = [screen.feed(text[at : at + piece], last=False) for at in range(0, len(text), piece)]
    assert "".join([*shown, screen.feed("", last=True)]) == TEXTS[text]


def test_only_whole_sentences_are_released():
    screen = screen_of(after_text=True)
    assert [screen.feed(text, last=False) for text in ("It is 2", "20.", "5. That is", " all")] == [
        "",
        "",
        "\n\nIt is 220.5.",
        "",
    ]
