"""Chooses the tools to offer a model for a question. A long list costs tokens, and small models pick worse from it."""

from collections.abc import Sequence
from functools import lru_cache

from agent.bilingual import concepts, covered, with_english
from agent.documents.questions import asked
from agent.tools.registry import Tool
from catalog.search import Index
from catalog.search.words import spaced, terms

# The SQL tools, who asks, and where.
CORE = (
    "run_select_query",
    "search_catalog",
    "get_columns",
    "query_metric",
    "fewshot_nl2sql",
    "entity_metric_lookup",
    "whoami",
    "get_catalogs",
    "query_plan",
)
FOR_TARGETS = ("entity_metric_lookup", "fewshot_nl2sql")  # those that the scope plan tells the model to call
EXPLAINING = ("search_docs", "search_glossary")  # what they hold is not in their descriptions
MATCHES = 8
SURE_WORDS, SURE_SIMILARITY = 2, 0.55  # one tool must share that many words with the question, or be that close
SHORT_BYTES = 16  # in UTF-8, where a Hangul syllable says about as much as its three bytes of English


def select_tools(
    tools: Sequence[Tool],
    question: str,
    previous: Sequence[str],
    *,
    targeted: bool = False,
    on_page: Sequence[str] = (),
) -> list[Tool]:
    """Return them most needed first. `previous` names those that the thread's last turn was offered.

    A `targeted` question names entities.
    """
    named = {tool.name: tool for tool in tools}
    index, held = _described(tuple(tools))
    wanted = concepts(question)
    shared = {tool: covered(wanted, held[tool]) for tool in tools}
    if len(question.strip(" !?.~").encode(errors="replace")) <= SHORT_BYTES and not any(shared.values()):
        names = [CORE[0], *on_page, *(previous or named), *CORE]
    else:
        hits = [hit for hit in index.search(with_english(question), MATCHES) if hit.related]
        sure = [hit for hit in hits if shared[hit.item] >= SURE_WORDS or (hit.similarity or 0) >= SURE_SIMILARITY]
        # A small context takes only the first few, so what is plainly asked for precedes most of the core.
        first = [*(hit.item.name for hit in sure[:2]), *(EXPLAINING if asked(question) else ())]
        names = [CORE[0], *_with_companions(first, named), *on_page, *CORE]
        names += _with_companions([hit.item.name for hit in hits], named) + ([] if sure else list(named))
    names = [CORE[0], *FOR_TARGETS, *names] if targeted else names
    return [named[name] for name in dict.fromkeys(names) if name in named]


def _with_companions(names: list[str], named: dict[str, Tool]) -> list[str]:
    """A tool comes with those that its description tells the model to call."""
    words = {name: named[name].description.split() for name in names if name in named}
    return [each for name in words for each in [name, *(w.strip(".,;:") for w in words[name] if "_" in w)]]


@lru_cache(maxsize=32)
def _described(tools: tuple[Tool, ...]) -> tuple[Index[Tool], dict[Tool, set[str]]]:
    texts = {tool: f"{spaced(tool.name)}. {tool.titles}. {tool.description}" for tool in tools}
    return Index(texts), {tool: set(terms(text)) for tool, text in texts.items()}
