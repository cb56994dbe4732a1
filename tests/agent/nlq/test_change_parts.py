import random
from decimal import Decimal, localcontext
from fractions import Fraction

import pytest

from agent.nlq.changes.attribution import DIGITS
from agent.nlq.changes.parts import split_ratio, split_sum
from catalog.errors import Invalid


@pytest.fixture(autouse=True)
def exact():
    with localcontext(prec=DIGITS):
        yield


def with_whole(members, read=None):
    return [*members[:read], [sum(each[side] for each in members) for side in (0, 1)]]


def draw(chance):
    """Return the numerators and denominators of members, of which some appear, vanish or have no denominator."""
    kind = chance.choice([int, lambda n: Decimal(n).scaleb(-2), lambda n: n / 7, lambda n: n * 10**30])
    tops, bottoms = [[kind(5), kind(9)]], [[3, 4]]
    for _member in range(chance.choice([0, 1, 3, 15, 40])):
        present = chance.choice([(1, 1), (1, 1), (0, 1), (1, 0)])
        tops.append([kind(there * chance.randint(-200, 10 ** chance.randint(1, 6))) for there in present])
        bottoms.append([there * chance.randint(0, 20) for there in present])
    return tops, bottoms, chance.choice([None, None, 2, 20])


def test_the_parts_of_a_sum_add_up_exactly():
    for seed in range(300):
        members, _bottoms, read = draw(random.Random(seed))
        cells = with_whole(members, read)
        split = split_sum(
            list(map(str, range(len(cells) - 1))), cells, 12, more=len(cells) <= len(members), rounds=False
        )
        assert [sum(part[place] for part in split.parts) for place in (1, 2, 3)] == [*split.whole, split.whole.change]
        assert list(map(float, split.whole)) == pytest.approx(list(map(float, cells[-1])), rel=1e-9, abs=1e-4), seed
        assert len(split.parts) <= 13


def test_the_rate_and_mix_of_a_ratio_add_up_exactly():
    for seed in range(300):
        tops, bottoms, read = draw(random.Random(seed))
        n, d = with_whole(tops, read), with_whole(bottoms, read)
        figures = [Decimal(str(a)) / b for a, b in zip(n[-1], d[-1], strict=True)]
        labels, more = list(map(str, range(len(n) - 1))), len(n) <= len(tops)
        split = split_ratio(labels, n, d, figures, 12, more=more, decimals=2)
        assert sum(part.rate for part in split.parts) + sum(part.mix for part in split.parts) == split.whole.change
        size = max(map(abs, figures))
        assert all(abs(a - b) <= size / 10**5 for a, b in zip(split.whole, figures, strict=True)), seed
        for part in (each for each in split.parts if each.label.isdigit()):
            (n0, n1), (d0, d1) = map(Fraction, tops[int(part.label)]), bottoms[int(part.label)]
            if d0 and d1:  # the textbook's rate
                expected = Fraction(d1, d[-1][1]) * (n1 / d1 - n0 / d0)
                assert abs(Fraction(part.rate) - expected) <= size / 10**3, seed
            elif not (n0 if d1 else n1) and (d0 or d1):  # it appears or vanishes
                assert part.rate == 0, seed


def test_a_ratio_can_fall_by_mix_alone_while_every_member_rises():
    n, d = with_whole([[90, 19], [10, 36]]), with_whole([[100, 20], [100, 180]])
    split = split_ratio(["dear", "cheap"], n, d, [0.5, 0.275], 12, more=False, decimals=2)
    effects = {part.label: (part.rate, part.mix) for part in split.parts}
    assert effects == {"dear": (Decimal("0.005"), Decimal("-0.16")), "cheap": (Decimal("0.09"), Decimal("-0.16"))}
    assert split.score > 50


def test_a_ratio_that_is_not_its_terms_quotient_has_no_parts():
    with pytest.raises(Invalid, match="not a plain ratio"):
        split_ratio(["a"], [[1, 2], [1, 2]], [[4, 4], [4, 4]], [0.25, 0.75], 12, more=False, decimals=2)


def test_the_dimension_of_a_planted_fall_outranks_even_and_noisy_ones():
    for seed in range(30):
        chance = random.Random(seed)
        sizes = {"planted": 8, "few": 3, "some": 12, "many": 400}
        groups = {name: [[0, 0] for _ in range(size)] for name, size in sizes.items()}
        for _order in range(3000):
            side, members = chance.randrange(2), {name: chance.randrange(size) for name, size in sizes.items()}
            amount = chance.randint(1, 100) * (1 if side and members["planted"] == 0 else 20)
            for name, member in members.items():
                groups[name][member][side] += amount
        splits = {
            name: split_sum(list(map(str, range(len(cells)))), with_whole(cells), 12, more=False, rounds=False)
            for name, cells in groups.items()
        }
        assert max(splits, key=lambda name: splits[name].score) == "planted", seed
        assert splits["planted"].movers[0].label == "0"
