"""The arithmetic of a change: a part for each member of a dimension, which add up to the whole exactly.

Call it in a `decimal` context whose precision is high enough that no sum is rounded.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from django.utils.translation import gettext as _

from catalog.errors import Invalid

FLOAT_DIGITS = 13  # a sum of many floats is noise beyond these
RATIO_DIGITS = 6
MOVERS = 3  # a dimension explains a change if this few of its members do
LEAST_EXCESS = Decimal("0.05")  # of all movement; a member that accounts for less does not stand out
ZERO = Decimal(0)


class Pair(NamedTuple):
    before: Decimal
    after: Decimal

    @property
    def change(self) -> Decimal:
        return self.after - self.before


class Part(NamedTuple):
    label: str | None
    before: Decimal | None  # of a ratio: the member's own, which it lacks in a period without rows
    after: Decimal | None
    change: Decimal  # what it adds to the whole's change
    weight: Decimal = ZERO  # its share of the whole before; of a ratio, of the denominator
    later_weight: Decimal = ZERO  # of a ratio only
    mix: Decimal = ZERO  # of a ratio's `change`, what comes from the shift in weight

    @property
    def rate(self) -> Decimal:
        return self.change - self.mix


@dataclass(frozen=True)
class Split:
    whole: Pair
    parts: list[Part]  # the members that changed most, then the others as one, then any rounding
    movers: list[Part]  # the members that stand out
    score: int  # how far they do, in percent of all movement


def split_sum(
    labels: Sequence[str | None], cells: Sequence[Sequence[object]], shown: int, *, more: bool, rounds: bool
) -> Split:
    """`cells` has the figures before and after of each member, and last the whole's.

    `more` says that there are other members, and `rounds` that the metric rounds each figure, as ROUND(SUM(x)) does.
    """
    (*members, whole), noise = _pairs(cells)
    rest = _rest(whole, members)
    unexplained = not more and max(map(abs, rest)) > noise
    if unexplained and not rounds:
        raise _repeats()
    if not (more or unexplained):
        whole = Pair(whole.before - rest.before, whole.after - rest.after)
    size = sum(abs(each.before) for each in [*members, *[rest] * more])

    def part(label: str | None, pair: Pair) -> Part:
        return Part(label, *pair, pair.change, abs(pair.before) / size if size else ZERO)

    listed = sorted(map(part, labels, members), key=lambda each: -abs(each.change))
    parts = listed[:shown]
    if more or listed[shown:]:
        others = [Pair(each.before or ZERO, each.after or ZERO) for each in listed[shown:]] + [rest] * more
        parts.append(part(_("(all others)"), _total(others)))
    if unexplained:
        parts.append(part(_("(rounding)"), rest))
    return Split(whole, parts, *_standing_out(listed, whole.change, whole.change, rest.change * more))


def split_ratio(
    labels: Sequence[str | None],
    numerators: Sequence[Sequence[object]],
    denominators: Sequence[Sequence[object]],
    figures: Sequence[object],
    shown: int,
    *,
    more: bool,
    decimals: int,
) -> Split:
    """`figures` are the metric's own, before and after. The other arguments are as for `split_sum`.

    The ratio R is the sum of w·r, where w is a member's share of the denominator and r its own ratio. A member's mix is
    (w1 - w0)(r0 - R0): it raises the whole by gaining weight if it is above the average. Its rate is w1(r1 - r0). A new
    member has no r0 and takes r1, so that members that appear or vanish are all mix.
    """
    (tops, top_noise), (bottoms, bottom_noise) = _pairs(numerators), _pairs(denominators)
    top, bottom = tops.pop(), bottoms.pop()
    if not all(bottom) or None in figures:
        raise Invalid(_("It has no value in one of the periods."), code="not_additive")
    own, exact = Pair(*map(number, figures)), Pair(top.before / bottom.before, top.after / bottom.after)
    if not all(map(_rounds_to, exact, own)):  # as when a CASE or a COALESCE has stepped in
        raise Invalid(_("It is not a plain ratio of two sums in these periods."), code="not_additive")
    rest = _rest(top, tops), _rest(bottom, bottoms)
    if not more and (max(map(abs, rest[0])) > top_noise or max(map(abs, rest[1])) > bottom_noise):
        raise Invalid(_("Its numerator or denominator does not add up over the groups."), code="not_additive")
    step = Decimal(1).scaleb(-max(decimals, RATIO_DIGITS - 1 - max(map(abs, exact)).adjusted()))
    average = Fraction(top.before) / Fraction(bottom.before)

    def rounded(value: Fraction) -> Decimal:
        return round(value / Fraction(step)) * step

    def part(label: str | None, n: Pair, d: Pair) -> Part:
        w0, w1 = (Fraction(mine) / Fraction(total) for mine, total in zip(d, bottom, strict=True))
        c0, c1 = (Fraction(mine) / Fraction(total) for mine, total in zip(n, bottom, strict=True))
        r0, r1 = (c / w if w else None for c, w in ((c0, w0), (c1, w1)))
        mix = (w1 - w0) * (next(each for each in (r0, r1, average) if each is not None) - average)
        rate = c1 - c0 - (w1 - w0) * average - mix  # w1(r1 - r0), in a form that holds if a denominator is 0 too
        before, after = (None if each is None else rounded(each) for each in (r0, r1))
        weights = d.before / bottom.before, d.after / bottom.after
        return Part(label, before, after, rounded(rate) + rounded(mix), *weights, rounded(mix))

    members = sorted(
        ((part(label, n, d), n, d) for label, n, d in zip(labels, tops, bottoms, strict=True)),
        key=lambda each: -abs(each[0].change),
    )
    unlisted = [(part(None, *rest), *rest)] * more
    parts = [each[0] for each in members[:shown]]
    if others := members[shown:] + unlisted:
        effects, their_tops, their_bottoms = zip(*others, strict=True)
        together = part(_("(all others)"), _total(their_tops), _total(their_bottoms))
        # Taken as one member they have the same change, but it would pass the shifts among them off as rate.
        mix = sum((each.mix for each in effects), ZERO)
        parts.append(together._replace(change=sum((each.change for each in effects), ZERO), mix=mix))
    whole = Pair(own.before.quantize(step), own.after.quantize(step))
    left = whole.change - sum(each.change for each in parts)
    if abs(left) > step * (len(members) + 2):
        parts.append(Part(_("(rounding)"), None, None, left))
    else:  # the last digits go to the largest effect, so that one that is 0 stays 0
        place = max(range(len(parts)), key=lambda at: max(abs(parts[at].rate), abs(parts[at].mix)))
        largest = parts[place]
        mix = largest.mix + left * (abs(largest.mix) > abs(largest.rate))
        parts[place] = largest._replace(change=largest.change + left, mix=mix)
    listed = parts[: min(shown, len(members))] + [each[0] for each in members[shown:]]
    rate = sum((each.rate for each in parts), ZERO)
    movers, score = _standing_out(listed, whole.change, rate, unlisted[0][0].change if more else ZERO)
    # A cancellation rate by status is all or nothing for each member, which only repeats the metric's definition.
    ratios = {ratio for each in listed for ratio in (each.before, each.after) if ratio}
    return Split(whole, parts, movers, score if len(ratios) > 1 else 0)


def _standing_out(members: Sequence[Part], change: Decimal, even: Decimal, unlisted: Decimal) -> tuple[list[Part], int]:
    """Return the few members that moved the whole further than their size would, and by how much of all movement.

    `even` is what would be spread by weight if the dimension had no bearing. Movement counts in both directions, so a
    dimension of many members that go up and down at random scores low, however large the largest of them is.
    """
    movement, sign = sum(abs(each.change) for each in members) + abs(unlisted), -1 if change < 0 else 1
    if not (movement and any(each.weight for each in members)):
        return [], 0
    along = (each for each in members if sign * each.change > 0)
    excesses = [(sign * (each.change - each.weight * even) / movement, each) for each in along]
    leading = [each for each in sorted(excesses, key=lambda each: -each[0])[:MOVERS] if each[0] >= LEAST_EXCESS]
    return [part for _excess, part in leading], round(100 * sum(excess for excess, _part in leading))


def _pairs(cells: Sequence[Sequence[object]]) -> tuple[list[Pair], Decimal]:
    """Return them as decimals, and how far floats can keep their sum from the whole."""
    pairs = [Pair(*map(number, row)) for row in cells]
    if not any(isinstance(cell, float) for row in cells for cell in row):
        return pairs, ZERO
    step = Decimal(1).scaleb(min(0, max(abs(each) for pair in pairs for each in pair).adjusted() + 1 - FLOAT_DIGITS))
    pairs = [Pair(*(each.quantize(step) for each in pair)) for pair in pairs]
    longest = min(_last_digit(each) for pair in pairs for each in pair)
    return [Pair(*(each.quantize(longest) for each in pair)) for pair in pairs], step * len(pairs)


def _last_digit(figure: Decimal) -> Decimal:
    """Return 0.01 for 12.340, and 1 for a whole number."""
    return Decimal(1).scaleb(min(0, int(figure.normalize().as_tuple().exponent)))


def _rounds_to(exact: Decimal, figure: Decimal) -> bool:
    return abs(exact - figure) <= max(_last_digit(figure), abs(exact).scaleb(-RATIO_DIGITS))


def _total(pairs: Sequence[Pair]) -> Pair:
    return Pair(sum((each.before for each in pairs), ZERO), sum((each.after for each in pairs), ZERO))


def _rest(whole: Pair, members: Sequence[Pair]) -> Pair:
    listed = _total(members)
    return Pair(whole.before - listed.before, whole.after - listed.after)


def _repeats() -> Invalid:
    message = _("A join finds several rows for one, so the parts would not add up. Ask a steward to correct the join.")
    return Invalid(message, code="not_additive")


def number(cell: object) -> Decimal:
    """A sum of no rows is 0."""
    try:
        if (found := Decimal(str(cell or 0))).is_finite():
            return found
    except ArithmeticError:
        pass
    raise Invalid(_("The metric is not a finite number in these periods, so it has no parts."), code="not_additive")
