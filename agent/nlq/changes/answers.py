"""A change as tables and as words. The words say where the change is, and never what caused it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from datetime import date
from decimal import Decimal, localcontext
from functools import cached_property
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from agent.markdown import as_text
from agent.nlq.answers import how_read, leading
from agent.nlq.changes.attribution import DIGITS, Breakdown, Change
from agent.nlq.changes.parts import ZERO, Pair, Part, number
from agent.nlq.changes.periods import day_count
from agent.nlq.language import Language
from catalog.engines import ResultColumn
from catalog.info import DimensionInfo
from catalog.semantic.calendar import DAY, Period
from catalog.semantic.compiler import PERCENT
from catalog.semantic.definitions import why_not_summed
from catalog.semantic.display import cell_text
from catalog.semantic.requests import write_query
from catalog.sql.types import Kind
from governance.gateway import QueryResult
from governance.metrics.queries import MetricColumn

UNTRIED_NAMED = 8
MOST_DECIMALS = 6


@dataclass(frozen=True)
class ChangeColumn(ResultColumn):
    """It is stored with the result, and tells the chat to draw a waterfall."""

    role: str  # before, after or change
    total: str
    format: dict[str, Any] | None = None


class Explanation:
    """In the active language."""

    def __init__(self, change: Change, language: Language, today: date) -> None:
        self.change, self.language, self.today = change, language, today
        (self.metric,), self.source = change.query.metrics, change.query.source
        self.format = asdict(self.metric.format)
        self.best = change.breakdowns[0] if change.breakdowns else None

    @cached_property
    def whole(self) -> Pair | None:
        """Nothing if the metric has no figure in one of the periods."""
        if self.best:
            return self.best.split.whole
        found = self.change.comparisons[0]
        after, before = found.rows[0][:2] if found.rows else (None, None)
        return None if before is None or after is None else Pair(number(before), number(after))

    @cached_property
    def step_format(self) -> dict[str, Any]:
        """A ratio's change gets two significant digits, or its parts could all read as 0.0%."""
        shown, change = self.metric.format, self.whole and self.whole.change
        if not (change and self.change.is_ratio) or (shown.style == "number" and shown.decimals is None):
            return self.format
        needed = 1 - change.adjusted() - 2 * (shown.style == "percent")
        usual = self._figure(ZERO).count("0") - 1  # as in $0.00
        return self.format | {"decimals": min(needed, MOST_DECIMALS)} if needed > usual else self.format

    # Tables.

    def totals(self) -> list[str | None]:
        """The figures before and after, the change, and its percentage."""
        if not (whole := self.whole):
            return [None] * 4
        with localcontext(prec=DIGITS):
            return [*map(_text, (*whole, whole.change)), _percent(whole.change, abs(whole.before))]

    def results(self) -> list[QueryResult]:
        """The totals, the parts by the best dimension and, if several were tried, their ranking."""
        if not self.best:
            return self.change.comparisons
        with localcontext(prec=DIGITS):
            tables = list(self._tables(self.best))
            return [*tables, self._ranking(self.best)] if self.change.breakdowns[1:] else tables

    def _tables(self, best: Breakdown) -> Iterator[QueryResult]:
        found, whole, ratio = best.found, best.split.whole, self.change.is_ratio
        names = {"before": _days(self.change.before), "after": _days(self.change.after)}
        names["change"] = _("Part of the change") if ratio else pgettext("in a figure", "Change")
        formats = self.format, self.format, self.step_format
        marked = zip(names.items(), (*whole, whole.change), formats, strict=True)
        figures = [ChangeColumn(name, Kind.DECIMAL, role, _text(total), shown) for (role, name), total, shown in marked]
        personal = any(found.personal)  # a place other than 0, which is the member's
        headings = names["before"], names["after"], pgettext("in a figure", "Change")
        totals = replace(
            found,
            columns=[
                *(
                    MetricColumn(name, Kind.DECIMAL, "total", shown)
                    for name, shown in zip(headings, formats, strict=True)
                ),
                MetricColumn(_("Change (%)"), Kind.DECIMAL, "change_percent", asdict(PERCENT)),
            ],
            rows=[list(self.totals())],
            personal=[0, 1, 2, 3] * personal,
            truncated=False,
            query=write_query(self.change.query),
        )
        yield totals
        columns = [
            ResultColumn(found.columns[0].name, Kind.TEXT),
            *figures,
            ResultColumn(_("Share of change (%)"), Kind.DECIMAL),
        ]
        if ratio:
            effects = _("Rate effect"), _("Mix effect")
            columns += [MetricColumn(name, Kind.DECIMAL, "effect", self.step_format) for name in effects]
            columns += [ResultColumn(name, Kind.DECIMAL) for name in (_("Weight before (%)"), _("Weight after (%)"))]

        def row(part: Part) -> list[object]:
            own = [None if each is None else _text(each) for each in (part.before, part.after)]
            weights = [_percent(each, Decimal(1)) for each in (part.weight, part.later_weight)]
            effects = [_text(part.rate), _text(part.mix), *weights] if ratio else []
            return [part.label, *own, _text(part.change), _percent(part.change, whole.change), *effects]

        hidden = [0] * (0 in found.personal) + list(range(1, len(columns))) * personal
        # A tile can draw a sum's parts from this comparison. No query gives a ratio's mix and rate.
        query = None if ratio else write_query(replace(self.change.query, dimensions=(best.dimension,)))
        yield replace(totals, columns=columns, rows=list(map(row, best.split.parts)), personal=hidden, query=query)

    def _ranking(self, best: Breakdown) -> QueryResult:
        """It quotes every query, so it is as restricted as the most restricted of them."""
        every = [each.found for each in self.change.breakdowns]
        rows: list[list[object]] = []
        for dimension, split, _found in self.change.breakdowns:
            moved = sum((each.change for each in split.movers), ZERO)
            members = ", ".join(self._member(each) for each in split.movers)
            share = _percent(moved, split.whole.change) if members else None
            rows.append([self._name(dimension), members or "–", f"{share}%" if share else "–", split.score])
        kinds = {
            _("Dimension"): Kind.TEXT,
            _("Members that stand out"): Kind.TEXT,
            _("Their share of the change"): Kind.TEXT,
            _("Concentration"): Kind.INTEGER,
        }
        personal = {place for each in every for place in each.personal}
        return replace(
            best.found,
            sql="",
            template="",
            columns=[ResultColumn(name, kind) for name, kind in kinds.items()],
            rows=rows,
            truncated=False,
            caveats=[],
            fingerprint={key: value for each in every for key, value in each.fingerprint.items()},
            level=max(each.level for each in every),
            personal=[1, 2, 3] if any(personal) else [1] * bool(personal),
            query=None,
        )

    # Words.

    def caveats(self) -> list[str]:
        """About the periods. They quote nothing from the data; the results have the gateway's caveats."""
        before, after = day_count(self.change.before), day_count(self.change.after)
        caveats = []
        if before != after:
            message = _(
                "The periods differ in length (days: %(before)d and %(after)d), which may explain some of the change."
            )
            caveats.append(message % {"before": before, "after": after})
        if (self.change.after.last or self.today) >= self.today:
            caveats.append(_("The second period has not ended yet, so its figures may be incomplete."))
        return caveats

    def text(self, claimed: int = 0) -> str:
        """Return Markdown. `claimed` is -1 if the question took it to have fallen, and 1 to have risen."""
        with localcontext(prec=DIGITS):
            paragraphs = [self._premise(claimed), self._about_periods(), self._headline(), self._where(), self._tried()]
            said = [" ".join(each) for each in paragraphs]
        compared = replace(self.change.query, period=self.change.after, compare=self.change.before)
        return "\n\n".join(filter(None, [*said, how_read(compared, self.language, None)]))

    @property
    def _is_beyond_data(self) -> bool:
        ends, start = self.change.data_ends, self.change.after.start
        return bool(ends and start and ends < start)

    def _premise(self, claimed: int) -> Iterator[str]:
        if not (claimed and self.whole) or self._is_beyond_data or claimed * self.whole.change > 0:
            return
        if not self.whole.change:
            message = _("%(metric)s did not change.")
        else:
            message = _("%(metric)s did not fall: it rose.") if claimed < 0 else _("%(metric)s did not rise: it fell.")
        yield f"**{message % {'metric': self._subject}}**"

    def _about_periods(self) -> Iterator[str]:
        change, whole = self.change, self.whole
        asked, start, days = change.query.period, change.after.start, day_count(change.after)
        assert start
        if self._is_beyond_data:
            message = _("The data ends on %(day)s, before %(period)s, so there is no change to explain.")
            yield message % {"day": change.data_ends, "period": _period(change.after)}
            yield _("Leave out the period to see the last whole month that has data.")
            return
        if change.data_ends:
            covered = (change.data_ends + DAY - start).days
            message = _("The data ends on %(day)s, so it covers only %(covered)d of the period's %(days)d days.")
            yield message % {"day": change.data_ends, "covered": covered, "days": days}
            days = covered
        if change.after != asked:
            message = _(
                "The period is not over. It is compared as far as %(day)s with the same part of the earlier one."
            )
            yield message % {"day": change.after.last}
        yield from self.caveats()
        if whole and whole.after and not whole.before:
            yield _("The earlier figure is 0, so the data may begin after that period.")
            return
        if whole and days != day_count(change.before) and not why_not_summed(self.metric, self.source):
            daily = Pair(whole.before / day_count(change.before), whole.after / days)
            before, after = (self._figure(each.quantize(Decimal("0.01"))) for each in daily)
            message = _("Per day, it went from %(before)s to %(after)s.")
            yield message % {"before": before, "after": after + _in_percent(daily)}

    def _headline(self) -> Iterator[str]:
        whole = self.whole
        said = {"metric": self._subject, "first": _period(self.change.before), "second": _period(self.change.after)}
        if self._is_beyond_data:
            return
        if not whole:
            yield _("%(metric)s has no value for %(first)s or for %(second)s, so they cannot be compared.") % said
            return
        said |= {"before": self._figure(whole.before), "after": self._figure(whole.after)}
        said["change"] = f"**{self._step(whole.change)}**{_in_percent(whole)}"
        message = _("%(metric)s went from %(before)s (%(first)s) to %(after)s (%(second)s), a change of %(change)s.")
        yield message % said

    def _where(self) -> Iterator[str]:
        if self._is_beyond_data or not self.whole:
            return
        if self.change.fault:
            yield _("The change cannot be split into parts that add up.")
            yield as_text(self.change.fault)
            if self.change.comparisons[1:]:
                yield _("The second table has each group's own figures, which are not parts of the whole.")
        if not self.best:
            return
        split, said = self.best.split, {"dimension": as_text(self._name(self.best.dimension))}
        if split.movers:
            said["members"] = ", ".join(
                f"**{as_text(self._member(p))}** ({self._step(p.change)})" for p in split.movers
            )
            yield _("By %(dimension)s, these stand out: %(members)s.") % said
            share = _percent(sum((each.change for each in split.movers), ZERO), split.whole.change)
            if share and len(split.movers) < len(split.parts):
                size = _percent(sum((each.weight for each in split.movers), ZERO), Decimal(1))
                message = _("That is %(share)s of the change, from members that made up %(size)s of the whole before.")
                yield message % {"share": f"{share}%", "size": f"{size}%"}
                if Decimal(share) > 100:
                    yield _("The others together moved the other way.")
        elif any(each.change for each in split.parts):
            yield _("By %(dimension)s, no member stands out from the others for its size.") % said
        if self.change.is_ratio:
            said["mix"] = self._step(mix := sum((each.mix for each in split.parts), ZERO))
            said["rate"] = self._step(split.whole.change - mix)
            message = _(
                "Of the change, %(rate)s is rate (the members' own figures moved) and %(mix)s is mix (weight shifted"
                " between the members of %(dimension)s)."
            )
            yield message % said
        yield _("This is arithmetic: it shows where the change is, not what caused it.")

    def _tried(self) -> Iterator[str]:
        if len(self.change.breakdowns) > 1:
            message = _("The last table ranks the %(count)d dimensions that were tried.")
            yield message % {"count": len(self.change.breakdowns)}
        if untried := self.change.untried:
            names = [self._name(each) for each in untried[:UNTRIED_NAMED]] + ["…"] * (len(untried) > UNTRIED_NAMED)
            message = _("Not tried: %(dimensions)s. To see one, name it in the question.")
            yield message % {"dimensions": as_text(", ".join(names))}

    @property
    def _subject(self) -> str:
        name = self.language.label(self.metric, self.source)
        return leading(name[0].upper() + name[1:] if name.islower() else name)

    def _name(self, dimension: DimensionInfo) -> str:
        return self.language.label(dimension, self.source)

    def _member(self, part: Part) -> str:
        return self.language.answer["no_label"] if part.label is None else part.label

    def _figure(self, figure: Decimal, shown: dict[str, Any] | None = None) -> str:
        text = _text(figure)
        return as_text(cell_text(text, {"type": "decimal", "format": shown or self.format}) or text)

    def _step(self, change: Decimal) -> str:
        """With its sign. The difference of two percentages is in points."""
        text = "+" * (change > 0) + self._figure(change, self.step_format)
        is_percentage = text.endswith("%")
        return _("%(number)s points") % {"number": text.removesuffix("%")} if is_percentage else text


def _days(period: Period) -> str:
    return str(period.start) if period.start == period.last else f"{period.start} – {period.last}"


def _period(period: Period) -> str:
    """By its name, if it is a month, a quarter or a year."""
    start, end = period.start, period.end
    if start and end and start.day == end.day == 1:
        months = (end.year - start.year) * 12 + end.month - start.month
        if (start.month - 1) % months == 0 and (grain := {1: "month", 3: "quarter", 12: "year"}.get(months)):
            return cell_text(str(start), {"period": grain}) or ""
    return _days(period)


def _text(figure: Decimal) -> str:
    return f"{figure or abs(figure):f}"  # never -0


def _percent(part: Decimal, whole: Decimal) -> str | None:
    return _text((100 * part / whole).quantize(Decimal("0.1"))) if whole else None


def _in_percent(pair: Pair) -> str:
    percent = _percent(pair.change, abs(pair.before))
    return f" ({'+' * (pair.change > 0)}{percent}%)" if percent else ""
