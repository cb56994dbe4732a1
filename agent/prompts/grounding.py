"""All that a model is told about the data, for the chat and for SQL writing alike."""

from collections.abc import Callable

from agent.prompts import examples, paths, scope, terms, tokens
from agent.prompts.evidence import Evidence, Inquiry
from agent.prompts.schema import describe_data
from governance.pii.detector import redact

Section = Callable[[Inquiry, int], Evidence]  # the number is its budget of tokens

SECTIONS: tuple[Section, ...] = (scope.section, paths.section, terms.section, examples.section)
DATA_SHARE, DATA_MOST = 0.6, 8000  # of a prompt's free room, and in tokens
SECTION_SHARE = 0.2  # at most; the tables get what the sections leave


def ground(inquiry: Inquiry, budget: int, sections: tuple[Section, ...] = SECTIONS) -> Evidence:
    parts = [section(inquiry, int(budget * SECTION_SHARE)) for section in sections]
    texts = [redact(part.text) for part in parts if part.text]
    first = [*(table for part in parts for table in part.tables), *inquiry.recent]
    spare = next((part.spare for part in parts if part.spare), None)
    data = describe_data(inquiry, first=first, spare=spare, budget=budget - sum(map(tokens.count, texts)))
    return Evidence(
        text="\n\n".join([data, *texts]),
        tables=first,
        quotable="\n".join(part.quotable for part in parts),
        citations=[citation for part in parts for citation in part.citations],
        fingerprint={key: value for part in parts for key, value in part.fingerprint.items()},
        level=max((part.level for part in parts), default=0),
    )
