"""The glossary's part of a prompt."""

from agent.prompts import tokens
from agent.prompts.evidence import Citation, Evidence, Inquiry
from catalog.info import TermInfo
from catalog.search.terms import term_search

RELATED = 3  # terms that the question does not name, but may mean


def section(inquiry: Inquiry, budget: int) -> Evidence:
    search = term_search(inquiry.access.terms)

    def usable(term: TermInfo) -> bool:
        return term.level <= inquiry.ceiling and (not inquiry.source or term.source in ("", inquiry.source))

    named = list(filter(usable, search.named_in(inquiry.question)))
    related = [term for term in search.matches(inquiry.question) if usable(term) and term not in named][:RELATED]
    lines = tokens.leading(map(_line, named + related), budget)
    if not lines:
        return Evidence()
    shown = (named + related)[: len(lines)]
    cited = [term for term in shown if term in named]
    return Evidence(
        text="\n".join(["## Glossary (use these meanings, and their conditions, for these words)", *lines]),
        quotable="\n".join(lines),
        tables=[table for term in cited for table in term.reads],
        citations=[Citation(kind="term", title=term.name, link="") for term in cited],
        fingerprint=inquiry.access.term_fingerprint(shown),
        level=max(term.level for term in shown),
    )


def _line(term: TermInfo) -> str:
    names = f"{term.name} ({', '.join(term.synonyms)})" if term.synonyms else term.name
    links = ", ".join(term.tables + term.columns)
    notes = [term.definition, links and f"[{term.source}: {links}]", term.condition and f"SQL: {term.condition}"]
    return f"- {names}: {' '.join(' '.join(notes).split())}"
