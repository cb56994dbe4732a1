import random
from decimal import Decimal

import pytest

from governance.workbench.delivery.conditions import judge


@pytest.mark.parametrize(
    ("condition", "threshold", "figure", "earlier", "holds"),
    [
        ("above", "100", "100.01", [], True),
        ("above", "100", "100", [], False),
        ("below", "0", "-1", [], True),
        ("below", "100", None, [], None),
        ("falls", "10", "0.27", ["0.3"], True),  # exactly 10%, which floats would miss
        ("falls", "10", "91", ["100"], False),
        ("falls", "10", "120", ["100"], False),
        ("falls", "10", "-120", ["-100"], True),
        ("rises", "10", "-80", ["-100"], True),
        ("rises", "10", "5", ["0"], True),
        ("changes", "10", "0", ["0"], False),
        ("changes", "10", "80", ["100"], True),
        ("changes", "10", "80", [None, "100"], None),
        ("unusual", "0", "104", ["100", "105", "95", "102"], False),
        ("unusual", "0", "50", ["100", "105", "95", "102"], True),
        ("unusual", "0", "5", ["5"] * 8, False),
        ("unusual", "0", "50", ["100", "105", None, "102"], None),
    ],
)
def test_a_condition(condition, threshold, figure, earlier, holds):
    verdict = judge(condition, Decimal(threshold), figure and Decimal(figure), [e and Decimal(e) for e in earlier])
    assert (verdict and verdict.holds) == holds


@pytest.mark.parametrize("history", [4, 8])
def test_ordinary_noise_is_unusual_about_once_in_a_hundred(history):
    dice = random.Random(history)
    samples = [[Decimal(round(dice.gauss(1000, 50))) for _ in range(history + 1)] for _ in range(2000)]
    assert 8 <= sum(judge("unusual", Decimal(0), figure, earlier).holds for figure, *earlier in samples) <= 35
