"""Chooses the tools to offer a model. A long list costs tokens, and small models pick worse from it.

All of a user's questions about the data get the same few tools, so that a server can cache them. Other requests get
the tools that match their words.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from agent.documents.bilingual import concepts, covered, with_english
from agent.documents.library import asked
from agent.entities import Kind, plan_scope
from agent.llm import tokens
from agent.tool_registry import SQL_TOOL, Offer, Tier, Tool, by_priority, offered_for
from catalog.search import Index
from catalog.search.schema_names import english_for
from catalog.search.tables import table_search
from catalog.text.words import spaced, terms
from governance.access import Access

SHARE = 0.36  # of the tools' text, up to which weaker matches and the best ones' relatives are offered
MATCHES = 6  # that are offered whatever their size
SURE_WORDS, SURE_SIMILARITY = 2, 0.55  # one tool must share that many words with the question, or be that close
SUBJECT_TOOLS = 4  # a word of so few tools, in the name or title of one, is their subject and enough by itself
FOUND = 4  # tools that one search by the model adds, before those that their descriptions name
SHORT_BYTES = 16  # in UTF-8, where a Hangul syllable says about as much as its three bytes of English
# The search leaves this word out, yet it tells a question about people's rights and doings from one about data.
_WHO = re.compile(r"\bwho\b|누가|누구", re.IGNORECASE)
_INQUIRY = re.compile(r"^(?:what|which|who|where|when|why|how m)|얼마|몇|어디|언제|무슨|어떤|뭐|왜", re.IGNORECASE)
_QUANTITY = re.compile(r"(?i)\b(?:how m(?:any|uch)|average|total|top \d|most|highest|lowest)\b|몇|평균|합계|가장|상위")
_ABOUT_THE_CATALOG = re.compile(
    r"(?i)\b(?:tables?|columns?|schemas?|sql|sources?)\b|테이블|컬럼|스키마|쿼리|소스|sql[을로이]"
)


class Described(NamedTuple):
    texts: Index[Tool]
    words: dict[Tool, set[str]]
    subjects: dict[Tool, set[str]]
    sizes: dict[str, int]


def tools_to_offer(
    tools: Sequence[Tool],
    access: Access,
    question: str,
    previous: Sequence[str],
    *,
    source: str = "",
    page: str = "",
) -> list[Tool]:
    """Return them most needed first. `previous` names those that the thread's last turn was offered."""
    tools = by_priority(tools)
    for_entities = offered_for(Offer.TARGETS, tools) if any(s.entities for s in access.sources.values()) else []
    first, *others = offered_for(Offer.DATA, tools)
    fixed = [first, *for_entities, *others]
    targeted = plan_scope(access, question, source).kind is not Kind.NONE
    continues = bool(previous) and not {tool.name for tool in tools if tool not in fixed}.intersection(previous)
    rest = tuple(tool for tool in tools if tool not in fixed)
    if not offered_for(page, tools) and _is_about_data(question, access, rest, likely=targeted or continues):
        return fixed
    return select_tools(tools, question, previous, targeted=targeted, page=page)


def _is_about_data(question: str, access: Access, others: tuple[Tool, ...], *, likely: bool) -> bool:
    """Whether the catalog explains its words at least as well as any tool does.

    A wrong yes costs one request, in which the model finds its tool.
    """
    if (form := asked(question)) and form.how_to:
        return False
    search = table_search(tuple(access.sources.values()), access.terms)
    wanted, described = concepts(question), _described(others)
    of_data = [concept for concept in wanted if covered([concept], search.words)]
    rest = [concept for concept in wanted if concept not in of_data]
    counts = bool(_QUANTITY.search(question))
    if _ABOUT_THE_CATALOG.search(question) and len(of_data) + counts < 4:
        return False
    for tool in others:
        words = described.words[tool]
        lead = covered(wanted, words) - (len(of_data) - covered(of_data, words))
        subjects = described.subjects[tool] - {"search"}  # 찾아줘 (find) ends many questions about data
        if (lead > counts and covered(rest, subjects)) or covered(rest, words) > len(of_data) + counts + 1:
            return False
    # One stray word, such as a column's "name", is in too many other requests.
    translated = english_for(question) and search.matches(question)
    return bool(likely or counts or len(of_data) > 1 or covered(of_data, search.subjects) or translated)


def names_a_tool(words: str, tools: Sequence[Tool]) -> bool:
    """Whether a tool that does not answer from the data has most of them in its text, and one as its subject."""
    others = tuple(tool for tool in by_priority(tools) if Offer.DATA not in tool.offered)
    wanted, described = concepts(words), _described(others)
    return any(
        covered(wanted, described.subjects[tool]) and covered(wanted, described.words[tool]) * 2 > len(wanted)
        for tool in others
    )


def find_tools(tools: Sequence[Tool], task: str) -> list[Tool]:
    """Return those that fit a task that the model has named, the best first."""
    named = {tool.name: tool for tool in by_priority(tools)}
    hits = _described(tuple(named.values())).texts.search(with_english(task), FOUND)
    names = [*re.findall(r"\w+", task), *_with_companions([hit.item.name for hit in hits], named)]
    return [named[name] for name in dict.fromkeys(names) if name in named]


def select_tools(
    tools: Sequence[Tool],
    question: str,
    previous: Sequence[str],
    *,
    targeted: bool = False,
    page: str = "",
) -> list[Tool]:
    """Choose by relevance. A `targeted` question names entities. `page` is the name of the one that the user is on."""
    tools = by_priority(tools)
    named = {tool.name: tool for tool in tools}
    core, for_targets, explaining, on_page = (
        [tool.name for tool in offered_for(occasion, tools)]
        for occasion in (Offer.ALWAYS, Offer.TARGETS, Offer.EXPLANATIONS, page)
    )
    described = _described(tuple(tools))
    wanted = concepts(question)
    shared = {tool: covered(wanted, described.words[tool]) for tool in tools}
    if len(question.strip(" !?.~").encode(errors="replace")) <= SHORT_BYTES and not any(shared.values()):
        names = [SQL_TOOL, *on_page, *(previous or named), *core]
    else:
        hits = [hit for hit in described.texts.search(with_english(question)) if hit.related]
        sure = [
            hit.item.name
            for hit in hits[:MATCHES]
            if shared[hit.item] >= SURE_WORDS
            or (hit.similarity or 0) >= SURE_SIMILARITY
            or covered(wanted, described.subjects[hit.item])
        ]
        # A small context takes only the first few, so what is plainly asked for precedes most of the core.
        form = asked(question)
        first = [*explaining, *sure[:2]] if form and form.how_to else [*sure[:2], *(explaining if form else ())]
        matches = [hit.item.name for hit in hits]
        names = [SQL_TOOL, *_with_companions(first, named), *on_page, *core]
        names += _with_companions(matches[:MATCHES], named)
        if _WHO.search(question):
            names += [tool.name for tool in tools if _WHO.search(tool.description)]
        if sure:
            relatives = (hit.item.name for hit in described.texts.search(spaced(sure[0]), MATCHES) if hit.bm25)
            names = _filled(names, [*relatives, *matches], described.sizes)
        else:
            reads_only = _INQUIRY.search(question)
            names += [*matches, *(tool.name for tool in tools if tool.tier == Tier.RUN or not reads_only)]
    names = [SQL_TOOL, *for_targets, *names] if targeted else names
    return [named[name] for name in dict.fromkeys(names) if name in named]


def _filled(names: list[str], more: list[str], sizes: dict[str, int]) -> list[str]:
    chosen = dict.fromkeys(name for name in names if name in sizes)
    room = SHARE * sum(sizes.values()) - sum(sizes[name] for name in chosen)
    for name in more:
        if name not in chosen and sizes[name] <= room:
            chosen[name] = None
            room -= sizes[name]
    return list(chosen)


def _with_companions(names: list[str], named: dict[str, Tool]) -> list[str]:
    """A tool comes with those that its description tells the model to call."""
    words = {name: named[name].description.split() for name in names if name in named}
    return [each for name in words for each in [name, *(w.strip(".,;:") for w in words[name] if "_" in w)]]


@lru_cache(maxsize=32)
def _described(tools: tuple[Tool, ...]) -> Described:
    headings = {tool: f"{spaced(tool.name)}. {tool.titles}" for tool in tools}
    texts = {tool: f"{headings[tool]}. {tool.description}" for tool in tools}
    words = {tool: set(terms(text)) for tool, text in texts.items()}
    holders = Counter(word for heading in headings.values() for word in set(terms(heading)))
    subjects = {tool: {word for word in terms(headings[tool]) if holders[word] <= SUBJECT_TOOLS} for tool in tools}
    sizes = {tool.name: tokens.count(tokens.compact([tool.description, tool.schema])) for tool in tools}
    return Described(Index(texts), words, subjects, sizes)
