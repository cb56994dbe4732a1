"""The short request in which a model says which curated names the unknown words of a question stand for.

Its system text depends on the catalog and not on the question, so that a server can keep it read.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.utils.text import Truncator

from agent.llm import tokens
from agent.nlq.gaps import Gap, Meaning, is_name_of, names_of
from agent.nlq.language import language_named
from agent.nlq.values import Stored
from agent.prompts.evidence import Inquiry, Part, part_of, part_with_rows
from catalog.info import DimensionInfo, MetricInfo, SourceInfo, TermInfo
from catalog.search import Index
from catalog.text.words import terms
from governance.access import On
from governance.access.clearance import may_send
from governance.pii.detector import redact

PADDING, CALCULATION, ABSENT = "small talk", "needs SQL", "unavailable"
DESCRIPTION_CHARS = 80
RULES = """\
Users ask about company data in their own words. Translate each numbered phrase into the standard English term, then \
give the name or value from this list that means the same."""
EXAMPLE = """\
Examples from a shop:
Question: haul per outlet for tellies
1. haul 2. outlet 3. tellies
{{"term1":"sales","entry1":"sales","term2":"store","entry2":"store","term3":"television","entry3":"Televisions"}}
Question: 점포별 임대료 좀 부탁쓰
1. 점포 2. 임대료 3. 부탁쓰
{{"term1":"store","entry1":"store","term2":"rent","entry2":"{other}","term3":"please","entry3":"small talk"}}"""


class Choice(NamedTuple):
    term: str  # the model's own English for the phrase
    entry: str


@dataclass(frozen=True)
class Vocabulary:
    system: list[Part]
    entries: Mapping[str, Meaning]
    complete: bool  # it shows all that the asker's data holds, so the model can tell that something is not there

    @property
    def exits(self) -> list[str]:
        return [PADDING, CALCULATION, *[ABSENT] * self.complete]

    def schema(self, gaps: Sequence[Gap]) -> dict[str, Any]:
        term, entry = {"type": "string"}, {"type": "string", "enum": [*self.entries, *self.exits]}
        numbers = range(1, len(gaps) + 1)
        properties = {key: kind for n in numbers for key, kind in ((f"term{n}", term), (f"entry{n}", entry))}
        return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}

    def choices(self, reply: Mapping[str, Any], gaps: Sequence[Gap]) -> list[Choice]:
        """Return none if any is not among those offered."""
        given = [Choice(str(reply.get(f"term{n}")), str(reply.get(f"entry{n}"))) for n in range(1, len(gaps) + 1)]
        offered = all(each.entry in (*self.entries, *self.exits) for each in given)
        return [Choice(each.term, self._named_by(each) or each.entry) for each in given] if offered else []

    def _named_by(self, choice: Choice) -> str | None:
        """A weak model translates better than it picks: it may write "dogs", and then pick "species" or nothing."""
        picked, words = self.entries.get(choice.entry), set(terms(choice.term))
        if isinstance(picked, DimensionInfo):
            own = {name: each for name, each in self.entries.items() if getattr(each, "dimension", None) is picked}
            found = [name for name, each in own.items() if any(set() < set(terms(n)) <= words for n in names_of(each))]
        else:
            found = [] if picked else [name for name, each in self.entries.items() if is_name_of(choice.term, each)]
        return found[0] if len(found) == 1 else None


def request_for(question: str, gaps: Sequence[Gap]) -> str:
    return f"Question: {question}\n" + " ".join(f"{n}. {gap.phrase}" for n, gap in enumerate(gaps, 1))


def vocabulary(inquiry: Inquiry, stored: Sequence[Stored], budget: int) -> Vocabulary:
    """If not all fits the budget, it has the names that are most like the question."""
    sources = {source.name: source for source in inquiry.sources}
    conditions = [
        t for t in inquiry.access.terms if t.condition and t.source in sources and may_send(inquiry.ceiling, t.level)
    ]
    things: list[MetricInfo | DimensionInfo | TermInfo] = [*conditions]
    for source in sources.values():
        things += [*source.offered_metrics, *source.dimensions]
    lines = {each: _line(each, [value for value in stored if value.dimension is each]) for each in things}
    columns = list(_columns(inquiry.sources))
    complete = sum(map(tokens.count, [*lines.values(), *columns])) <= budget
    if sum(map(tokens.count, lines.values())) > budget:
        hits = [hit.item for hit in Index(lines).search(inquiry.question)]
        ranked = list(dict.fromkeys([*hits, *things]))
        fitting = set(ranked[: len(tokens.leading((lines[each] for each in ranked), budget))])
        things = [each for each in things if each in fitting]

    operators = list(language_named("en").gaps["operators"])
    entries: dict[str, Meaning] = {each: each for each in operators}
    entries |= {each.value: each for each in stored if each.dimension in things}
    entries |= {each.name: each for each in things}
    sections = {"Metrics": MetricInfo, "Dimensions, with their values": DimensionInfo, "Conditions": TermInfo}
    text = [
        "\n".join([f"{heading}:", *listed])
        for heading, kind in sections.items()
        if (listed := [lines[each] for each in things if isinstance(each, kind)])
    ]
    exits = [
        f"Operators: {', '.join(operators)}",
        f"{PADDING}: a greeting or a courtesy",
        f"{CALCULATION}: a task, or anything else"
        + (f" that can be worked out from these columns: {'; '.join(columns)}" if complete else ""),
        *[f"{ABSENT}: anything else. A related entry is not the same."] * complete,
    ]
    needs = [*inquiry.source_needs, *(On.TERM.key(each.id) for each in things if isinstance(each, TermInfo))]
    needs += [On.TABLE.key(pk) for source in sources.values() for pk in source.tables]
    tables = [table for source in sources.values() for table in source.tables.values()]
    levels = [*(term.level for term in conditions), *(max(t.level, c.level) for t in tables for c in t.columns)]
    listing, level = redact("\n".join([*text, *exits])), max(levels, default=0)
    system = [
        part_of(RULES),
        part_with_rows(listing, level) if stored else part_of(listing, *needs, level=level),
        part_of(EXAMPLE.format(other=ABSENT if complete else CALCULATION)),
    ]
    return Vocabulary(system, {name: each for name, each in entries.items() if name == redact(name)}, complete)


def _line(thing: MetricInfo | DimensionInfo | TermInfo, stored: Sequence[Stored]) -> str:
    name, *others = names_of(thing)
    about = thing.definition if isinstance(thing, TermInfo) else thing.description
    notes = [", ".join(others), Truncator(" ".join(about.split())).chars(DESCRIPTION_CHARS)]
    remark = f" ({'; '.join(filter(None, notes))})" if any(notes) else ""
    return f"- {name}{remark}" + (f": {', '.join(each.value for each in stored)}" if stored else "")


def _columns(sources: Sequence[SourceInfo]) -> Iterator[str]:
    """Leave out keys, which say nothing of what a table holds."""
    for source in sources:
        joined = {(join.table_id, name) for join in source.joins for name in join.columns}
        for table in source.tables.values():
            names = (c.name for c in table.columns if not c.primary_key and (table.id, c.name) not in joined)
            yield f"{table.name}({', '.join(names)})"
