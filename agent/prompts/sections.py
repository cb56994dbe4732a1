"""The parts of a prompt that stewards curate: terms, examples, analytic paths and entities.

Examples are evidence for the model, and are never run to answer.
"""

from collections.abc import Iterator
from dataclasses import replace

from agent.entities import Kind, ScopePlan, plan_scope
from agent.llm import tokens
from agent.models.chat import Citation
from agent.prompts.evidence import Evidence, Inquiry
from catalog.info import EntityInfo, MetricInfo, PathInfo, SourceInfo, TermInfo, derived
from catalog.search.names import NameIndex
from catalog.search.terms import term_search
from fewshot.examples.retrieval import Candidate, candidates
from fewshot.examples.selectors import ExclusionReason, VisibleExample
from governance.access import Access
from governance.access.clearance import may_send

RELATED = 3  # terms that the question does not name, but may mean


def terms_section(inquiry: Inquiry, budget: int) -> Evidence:
    search = term_search(inquiry.access.terms)

    def usable(term: TermInfo) -> bool:
        return may_send(inquiry.ceiling, term.level) and (not inquiry.source or term.source in ("", inquiry.source))

    named = list(filter(usable, search.named_in(inquiry.question)))
    related = [term for term in search.matches(inquiry.question) if usable(term) and term not in named][:RELATED]
    lines = tokens.leading(map(_term_line, named + related), budget)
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


def _term_line(term: TermInfo) -> str:
    names = f"{term.name} ({', '.join(term.synonyms)})" if term.synonyms else term.name
    links = ", ".join(term.tables + term.columns)
    notes = [term.definition, links and f"[{term.source}: {links}]", term.condition and f"SQL: {term.condition}"]
    return f"- {names}: {' '.join(' '.join(notes).split())}"


MOST = 3
HEADING = "## Approved examples (follow their conventions, but write new SQL for this question's own dates and values)"


def examples_section(inquiry: Inquiry, budget: int) -> Evidence:
    chosen = []
    for candidate in judge(inquiry, budget):
        if isinstance(candidate.outcome, VisibleExample):
            chosen.append(candidate.outcome)
            if len(chosen) == MOST:
                break
    if not chosen:
        return Evidence()
    return Evidence(
        text="\n".join([HEADING, *map(_text, chosen)]),
        tables=[table for example in chosen for table in example.tables],
        citations=list(map(citation, chosen)),
        examples=[example.id for example in chosen],
        fingerprint=inquiry.access.fingerprint(table for example in chosen for table in example.needs),
        level=max(example.level for example in chosen),
    )


def judge(inquiry: Inquiry, budget: int) -> Iterator[Candidate]:
    """Each candidate is in the prompt if its outcome is `VisibleExample`."""
    places, budget = MOST, budget - tokens.count(HEADING)
    for candidate in candidates(inquiry.access, inquiry.question, inquiry.source, inquiry.target):
        if isinstance(example := candidate.outcome, VisibleExample):
            if not may_send(inquiry.ceiling, example.level, has_values=example.has_values):
                candidate = replace(candidate, outcome=ExclusionReason.CEILING)
            elif not places:
                candidate = replace(candidate, outcome=ExclusionReason.OUTRANKED)
            elif (cost := tokens.count(_text(example))) > budget:
                candidate = replace(candidate, outcome=ExclusionReason.NO_ROOM)
            else:
                places, budget = places - 1, budget - cost
        yield candidate


def citation(example: VisibleExample) -> Citation:
    return Citation(kind="example", title=example.question, link=example.link)


def _text(example: VisibleExample) -> str:
    roles = ", ".join(f"{table} is {role}" for table, role in example.roles.items())
    lines = {
        "Question": example.question,
        "Note": " ".join(example.note.split()),
        "Roles": roles,
        f"SQL ({example.source})": example.sql,
    }
    return "".join(f"\n{label}: {text}" for label, text in lines.items() if text)


def paths_section(inquiry: Inquiry, budget: int) -> Evidence:
    access = inquiry.access
    named = named_paths(access, inquiry.question, inquiry.source)
    default = None if inquiry.target else default_for(access, inquiry.question, inquiry.source)
    if not (paths := [default] if default else named):
        return Evidence()
    heading = "## Analytic paths that the question names (read these tables)"
    if default:
        heading = "## Default path (where several tables could answer, use this one and say so)"
    owners = {path: source for source in inquiry.sources for path in source.paths}
    return Evidence(
        text="\n".join([heading, *tokens.leading((_line(owners[path], path) for path in paths), budget)]),
        tables=[path.table_id for path in named],
        spare=default.table_id if default else None,
        citations=[Citation(kind="path", title=path.name, link="") for path in named],
    )


def named_paths(access: Access, question: str, source: str) -> list[PathInfo]:
    mentions = _names(access, source).mentions(question)
    return list(dict.fromkeys(path for mention in mentions for path in mention.items))


def default_for(access: Access, question: str, source: str) -> PathInfo | None:
    """Return the default path, if the question names no path or entity and the user chose no other source."""
    if access.default_path is None:
        return None
    home, path = access.default_path
    targeted = named_paths(access, question, source) or plan_scope(access, question, source).kind is not Kind.NONE
    return None if targeted or source not in ("", home.name) else path


@derived(maxsize=128)
def _names(access: Access, source: str) -> NameIndex[PathInfo]:
    paths = (path for name, info in access.sources.items() if source in ("", name) for path in info.paths)
    return NameIndex((name, path) for path in paths for name in (path.name, *path.aliases))


def _line(source: SourceInfo, path: PathInfo) -> str:
    table = source.short_name(source.tables[path.table_id])
    return " ".join(f"- {' / '.join([path.name, *path.aliases])}: {source.name}: {table} {path.description}".split())


TABLES_FIRST = 3  # of so many targets; the others' tables look the same
FOR_ONE = "## Scope\nSelect the target's name as the first column, so that its result can be told from the others'."
GENERAL = "The question names none of the entities below. If it needs one and the thread does not say which, ask."
TARGETED = (
    "If it asks for data, call entity_metric_lookup (a metric below, on one day) or else fewshot_nl2sql, once for all "
    "targets. The user is shown each target's state. Never put 0, or another entity, in place of a missing target."
)


def scope_section(inquiry: Inquiry, budget: int) -> Evidence:
    sources = [source for source in inquiry.sources if source.entities]
    if not sources:
        return Evidence()
    metrics = [_metric(metric) for source in sources for metric in source.role_metrics]
    if inquiry.target:
        return Evidence("\n".join(tokens.leading([FOR_ONE, *metrics], budget)))
    plan = plan_scope(inquiry.access, inquiry.question, inquiry.source)
    listed = [(each.source, each.entity) for each in plan.targets]
    listed = listed or [(source, entity) for source in sources for entity in source.entities]
    lines = tokens.leading([*_summary(plan), *metrics, *(_entity(*each) for each in listed)], budget)
    tables = [pk for task in plan.tasks[:TABLES_FIRST] for pk in task.entity.tables.values()]
    return Evidence("\n".join(lines), tables)


def _summary(plan: ScopePlan) -> Iterator[str]:
    yield f"## Scope plan: {plan.kind}"
    yield GENERAL if plan.kind is Kind.NONE else TARGETED
    if plan.unmatched:
        yield f"Not in the catalog: {', '.join(plan.unmatched)}"


def _metric(metric: MetricInfo) -> str:
    dated = f", dated by {metric.date_column}" if metric.date_column else ""
    names = " / ".join([metric.name, *metric.synonyms])
    return " ".join(f"metric {names} on role {metric.role}: {metric.definition}{dated}".split())


def _entity(source: SourceInfo, entity: EntityInfo) -> str:
    tables = ", ".join(f"{role}={source.short_name(source.tables[pk])}" for role, pk in entity.tables.items())
    return f"- {entity.key} ({entity.name}): {(tables or 'no data') if entity.supported else 'not supported'}"
