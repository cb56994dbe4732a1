"""Whether an alert's condition holds for a figure, given the earlier ones. It is pure arithmetic on exact numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from statistics import mean, stdev

from governance.workbench.models.delivery import Condition

BY_VALUE = (Condition.ABOVE, Condition.BELOW)
BY_PERCENT = (Condition.RISES, Condition.FALLS, Condition.CHANGES)
HISTORY = 8  # earlier figures that make the usual range
# Student's t at 99.5%, by the number of earlier figures. With fewer than four, no range is usual.
_T = {4: Decimal("5.841"), 5: Decimal("4.604"), 6: Decimal("4.032"), 7: Decimal("3.707"), 8: Decimal("3.499")}


@dataclass(frozen=True)
class Verdict:
    holds: bool
    earlier: Decimal | None = None  # what a change is from
    usual: tuple[Decimal, Decimal] | None = None


def judge(
    condition: str, threshold: Decimal, figure: Decimal | None, earlier: Sequence[Decimal | None]
) -> Verdict | None:
    """`earlier` has the latest first. Return nothing if there is too little to go by."""
    if figure is None:
        return None
    if condition in BY_VALUE:
        return Verdict(figure > threshold if condition == Condition.ABOVE else figure < threshold)
    if condition == Condition.UNUSUAL:
        usual = usual_range([each for each in earlier[:HISTORY] if each is not None])
        return usual and Verdict(not usual[0] <= figure <= usual[1], usual=usual)
    if (before := next(iter(earlier), None)) is None:
        return None
    change = figure - before
    moved = {Condition.RISES: change, Condition.FALLS: -change}.get(Condition(condition), abs(change))
    return Verdict(moved > 0 and moved * 100 >= threshold * abs(before), earlier=before)


def usual_range(figures: Sequence[Decimal]) -> tuple[Decimal, Decimal] | None:
    """The 99% prediction interval: one more figure like these falls outside it about once in a hundred."""
    if (count := len(figures)) not in _T:
        return None
    middle, margin = mean(figures), _T[count] * stdev(figures) * (1 + 1 / Decimal(count)).sqrt()
    return middle - margin, middle + margin
