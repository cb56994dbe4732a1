"""All that a model is told about the data, for the chat and for SQL writing alike."""

from collections.abc import Callable

from agent.llm import tokens
from agent.prompts.evidence import Evidence, Inquiry, Part, part_of, placed
from agent.prompts.schema import describe_data
from agent.prompts.sections import examples_section, paths_section, scope_section, terms_section
from governance.access import On
from governance.pii.detector import redact

Section = Callable[[Inquiry, int], Evidence]  # the number is its budget of tokens

SECTIONS: tuple[Section, ...] = (
    scope_section,
    paths_section,
    terms_section,
    examples_section,
)
DATA_SHARE, DATA_MOST = 0.7, 8000  # of a prompt's free room, and in tokens
SECTION_SHARE = 0.2  # at most; the tables get what the sections leave


def ground(inquiry: Inquiry, budget: int, sections: tuple[Section, ...] = SECTIONS) -> Evidence:
    parts = [section(inquiry, int(budget * SECTION_SHARE)) for section in sections]
    written = placed("notes", (_part(inquiry, part) for part in parts if part.text))
    first = [*(table for part in parts for table in part.tables), *inquiry.recent]
    spare = next((part.spare for part in parts if part.spare), None)
    taken = sum(tokens.count(part["text"]) for part in written)
    written[:0] = describe_data(inquiry, first=first, spare=spare, budget=budget, taken=taken)
    return Evidence(
        text="\n\n".join(part["text"] for part in written),
        parts=written,
        tables=first,
        quotable="\n".join(part.quotable for part in parts),
        citations=[citation for part in parts for citation in part.citations],
        fingerprint={key: value for part in parts for key, value in part.fingerprint.items()},
        level=max((part.level for part in parts), default=0),
    )


def _part(inquiry: Inquiry, section: Evidence) -> Part:
    shown = map(On.EXAMPLE.key, section.examples)
    return part_of(redact(section.text), *(section.fingerprint or inquiry.source_needs), *shown, level=section.level)
