"""Decides whether each figure in a sentence follows from what the model was given."""

import re
from collections.abc import Mapping, Sequence
from datetime import date

from agent.models import Result
from agent.verification import wording
from agent.verification.arithmetic import is_aggregate, is_comparison, spans_tables
from agent.verification.cells import is_cell, is_count, is_misused, is_rank, overreaches
from agent.verification.figures import Figure, figures_in, plain, spelt_out
from agent.verification.periods import YEAR
from agent.verification.queries import read_query
from agent.verification.sentences import Reading, names_in
from agent.verification.tables import Table
from agent.verification.wording import Claim
from catalog.info import SourceInfo


class Facts:
    """What a turn's figures may come from. It grows as the turn goes on."""

    def __init__(
        self, today: date, value_names: Mapping[str, Sequence[str]], sources: Mapping[str, SourceInfo] | None = None
    ) -> None:
        self._value_names, self._sources = value_names, sources or {}
        self._unread: list[Result | str] = []
        self._tables: list[Table] = []
        self._quotable: list[Figure] = []
        self._years = {today.year - 1, today.year}

    def add(self, *given: Result | str) -> None:
        """Take results, and texts that may be quoted: questions, curated text and the output of other tools."""
        self._unread += given

    def support(self, sentence: str) -> bool:
        whole = text = spelt_out(plain(sentence))
        if not any(figures_in(text)) and not wording.SUPERLATIVE.search(text):
            return True
        self._read()
        # The 13 of "Brand#13" is part of a name.
        labels = {label for table in self._tables for label in table.texts if label in text}
        for label in sorted(labels, key=len, reverse=True):
            if re.search(r"\d", label):
                text = re.sub(rf"(?<![\d.,]){re.escape(label)}(?![\d%]|[.,]\d)", " " * len(label), text)
        claims = [Claim(figure, whole) for figure in figures_in(text)]
        readings = [Reading(table, whole, sentence, claims) for table in self._tables]
        naming = [reading for reading in readings if reading.named]
        if naming and all(map(overreaches, naming)):
            return False
        return all(self._holds(claim, readings) for claim in claims)

    def _read(self) -> None:
        for given in self._unread:
            if isinstance(given, str):
                texts, self._quotable = [given], [*self._quotable, *figures_in(spelt_out(plain(given)))]
            else:
                table = Table(given, read_query(given.sql, self._sources.get(given.source)), self._value_names)
                self._tables.append(table)
                self._years.update(period.year for period in table.periods if period.year)
                texts = [given.sql, *table.texts]
            self._years.update(int(year) for text in texts for year in YEAR.findall(text))
        self._unread = []

    def _holds(self, claim: Claim, readings: Sequence[Reading]) -> bool:
        figure = claim.figure
        if figure.like_year and figure.value in self._years:
            return True
        if any(_gives(reading, claim) or _is_constant(claim, reading.table) for reading in readings):
            return True
        if any(figure.value == known.value and figure.percent == known.percent for known in self._quotable):
            # Having been said before does not free a figure from the row that it belongs to.
            return not any(is_misused(reading, claim) for reading in readings)
        return spans_tables(readings, claim)


def quotes(reply: str, result: Result, source: SourceInfo | None, *, question: str) -> bool:
    """Whether the reply gives a figure or a label of the result, other than one that the question has."""
    table = Table(result, read_query(result.sql, source), {})
    text, asked = (spelt_out(plain(each)) for each in (reply, question))
    given = {figure.value for figure in figures_in(asked)}
    claims = [Claim(figure, text) for figure in figures_in(text) if figure.value not in given]
    reading = Reading(table, text, reply, claims)
    labels = (text[each.start : each.end] for each in names_in(table, text, reply) if each.rows)
    quoted = any(reading.cells[claim] or _gives(reading, claim) for claim in claims)
    return quoted or any(label not in asked for label in labels)


def _gives(reading: Reading, claim: Claim) -> bool:
    if reading.is_name(claim) or is_cell(reading, claim) or is_rank(reading, claim):
        return True
    return not claim.places and any(test(reading, claim) for test in (is_count, is_aggregate, is_comparison))


def _is_constant(claim: Claim, table: Table) -> bool:
    """A condition that the query used may be repeated in words."""
    figure, query = claim.figure, table.query
    known = set(query.values)
    if wording.CONDITION.search(claim.sentence) and not claim.of_all:
        known |= query.constants
    if figure.percent:  # `discount > 0.15`, `price * 1.1`, or `rate_pct > 15`
        fractions = {each for number in known if 0 < number < 2 and number != 1 for each in (number, abs(number - 1))}
        return figure.value / 100 in fractions or (figure.value in known and query.rates)
    weeks = re.match(" ?(?:-?weeks?|주)", claim.sentence[figure.end :])
    return figure.value in known or bool(weeks and figure.value * 7 in known)
