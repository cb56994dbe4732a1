"""Chooses the name and synonyms of each proposal, so that a question cannot mistake one for another."""

from collections import Counter
from collections.abc import Sequence

from django.utils.text import capfirst
from django.utils.translation import get_language

from agent.nlq.lexicon import WORDS
from agent.onboarding.candidates import (
    DIMENSION,
    LOCAL,
    METRIC,
    Proposal,
)
from catalog.info import DimensionInfo, MetricInfo, SourceInfo
from catalog.search.schema_names import (
    is_korean,
)
from catalog.text.normalize import plural, spell

_LONGEST_NAME = 100


def name_key(name: str) -> str:
    """Names with one key cannot be told apart in a question."""
    return plural(spell(name).text)


def names_in_use(source: SourceInfo) -> dict[str, set[str]]:
    kinds: dict[str, Sequence[MetricInfo | DimensionInfo]]
    kinds = {METRIC: source.metrics + source.role_metrics, DIMENSION: source.dimensions}
    return {
        kind: {name_key(name) for thing in things for name in (thing.name, *thing.synonyms)}
        for kind, things in kinds.items()
    }


def give_plain_name(wanting: list[Proposal]) -> None:
    """If a customer and a supplier both have a country, "by country" means the customer's, and the answer says so."""
    useful = [each for each in wanting if each.useful] or wanting
    chosen = useful if len(useful) == 1 else [each for each in useful if each.preferred]
    if len(chosen) != 1:
        return
    owner = chosen[0]
    owner.aliases = [*owner.aliases, *owner.plain_aliases]
    if len(wanting) == 1 and not owner.via:
        owner.wordings = [owner.plain, *owner.wordings]
    else:
        owner.wordings = [[*each, *owner.plain] for each in owner.wordings]
    for each in wanting:
        if each is not owner and each.kind == DIMENSION and name_key(each.plain[0]) in map(name_key, LOCAL):
            each.useful = False


def give_name(proposal: Proposal, taken: dict[str, set[str]]) -> bool:
    """Of the first wording that is free, the name is the one in the reader's language."""

    def free(name: str) -> bool:
        reserved = spell(name).text in WORDS
        return 0 < len(name) <= _LONGEST_NAME and not reserved and name_key(name) not in taken[proposal.kind]

    def unused(name: str) -> bool:
        return not any(name_key(name) in names for names in taken.values())

    korean = get_language() == "ko"
    for name, *others in proposal.wordings:
        if free(name) and unused(name):
            names = list(filter(free, dict.fromkeys([name, *others])))
            leading = next((each for each in names if is_korean(each) == korean and unused(each)), name)
            proposal.name = capfirst(leading)
            proposal.synonyms = [other for other in names if other != leading]
            taken[proposal.kind].update(map(name_key, names))
            return True
    return False


def give_aliases(proposals: list[Proposal], taken: dict[str, set[str]]) -> None:
    """Add the everyday synonyms that nothing else is called, and no other proposal wants."""
    wanted = Counter((each.kind, key) for each in proposals if each.useful for key in {*map(name_key, each.aliases)})
    for each in proposals:
        for alias in each.aliases if each.useful else ():
            key = name_key(alias)
            if wanted[each.kind, key] == 1 and key not in taken[each.kind] and spell(alias).text not in WORDS:
                each.synonyms.append(alias)
                taken[each.kind].add(key)
