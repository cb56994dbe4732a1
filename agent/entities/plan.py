"""Judges which entities a question is about. Only the catalog's own names make a target."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from agent.entities.mentions import Target, Unmatched, finder_of
from catalog.info import derived
from catalog.semantic.query import MetricQuery
from governance.access import Access


class Kind(StrEnum):
    NONE = "NONE"  # a general question
    SINGLE = "SINGLE"
    MULTI = "MULTI"
    ALL = "ALL"


@dataclass(frozen=True)
class Task(Target):
    question: str  # as it was asked


@dataclass(frozen=True)
class ScopePlan:
    kind: Kind
    question: str
    targets: tuple[Target, ...] = ()  # supported or not
    misses: tuple[Unmatched, ...] = ()

    @property
    def tasks(self) -> tuple[Task, ...]:
        """One for each supported target that has data."""
        return tuple(
            Task(each.source, each.entity, self.question)
            for each in self.targets
            if each.entity.supported and each.entity.tables
        )

    @property
    def unmatched(self) -> tuple[str, ...]:
        return tuple(miss.name for miss in self.misses)

    def as_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind.value,
            "supported": [each.entity.key for each in self.targets if each.entity.supported],
            "with_data": [task.entity.key for task in self.tasks],
            "unsupported": [each.entity.key for each in self.targets if not each.entity.supported],
            "unmatched": list(self.unmatched),
            "tasks": [{"source": t.source.name, "target": t.entity.key, "question": t.question} for t in self.tasks],
        }


@derived(maxsize=256)  # a turn asks when it picks its route, builds its prompt and ends
def plan_scope(access: Access, question: str, source: str = "") -> ScopePlan:
    finder = finder_of(access, source)
    if not finder.targets:
        return ScopePlan(Kind.NONE, question)
    found = finder.find(question)
    everyone = [each for each in finder.targets if each.entity.kind in found.kinds and each.entity.supported]
    targets = tuple(each for each in dict.fromkeys([*found.named, *everyone]) if each not in found.excluded)
    return ScopePlan(Kind.ALL if found.kinds else _counted(targets, found.misses), question, targets, found.misses)


def plan_of_names(access: Access, names: Iterable[str], source: str = "") -> ScopePlan:
    """For names that a model or a person proposes: each counts only if it is, whole, a key or an alias."""
    finder = finder_of(access, source)
    found = {name: finder.exactly(name) for name in names}
    targets = tuple(dict.fromkeys(target for each in found.values() for target in each))
    misses = tuple(Unmatched(name, finder.nearest(name)) for name, each in found.items() if not each)
    return ScopePlan(_counted(targets, misses), "", targets, misses)


def plan_of_query(access: Access, question: str, query: MetricQuery) -> ScopePlan:
    """For a certified question, whose targets may be those of the one before it."""
    assert query.scope
    source, scope, kind = query.source, query.scope, query.metrics[0].kind
    entities = scope.entities or [e for e in source.entities if scope.everyone and e.kind is kind and e.supported]
    targets = tuple(Target(source, entity) for entity in entities)
    misses = tuple(Unmatched(name, finder_of(access, source.name).nearest(name)) for name in scope.unknown)
    return ScopePlan(Kind.ALL if scope.everyone else _counted(targets, misses), question, targets, misses)


def _counted(targets: tuple[Target, ...], misses: tuple[Unmatched, ...]) -> Kind:
    return {0: Kind.NONE, 1: Kind.SINGLE}.get(len(targets) + len(misses), Kind.MULTI)
