"""The answer to a question that is not certified, when no model is connected.

It answers "what is …" and "how do I …" only by quoting a term, a metric or a document.
"""

import re
from collections.abc import Sequence

from django.utils import timezone, translation
from django.utils.translation import gettext as _

from agent import nlq
from agent.documents.bilingual import Concept, concepts, covered
from agent.documents.library import asked, library_of, searchable
from agent.documents.pages import Passage
from agent.journal.writer import Journal
from agent.llm import tokens
from agent.markdown import as_text
from agent.models import Turn
from agent.models.chat import Citation
from agent.page_context import read_context
from agent.page_context.suggestions import certified_questions
from agent.prompts.sections import citation
from agent.routes.cached import similar_questions
from agent.routes.calls import show_findings
from agent.routes.certified import previous_reading
from agent.routes.entities import report_unanswerable
from agent.text2sql import select_ai
from agent.tool_registry import ToolContext
from catalog.info import MetricInfo, TermInfo
from catalog.search.names import Item, NameIndex
from catalog.search.terms import term_search
from catalog.text.normalize import SUBJECT_PARTICLE
from catalog.text.words import terms
from fewshot.examples.retrieval import nearest_examples
from governance.access import Access, Fingerprint
from governance.models import Role

Answer = tuple[str, list[Citation], Fingerprint]

CANDIDATES = 30
COVERAGE = 0.75  # of a how-to question's words, that a passage must have
QUOTED_TOKENS = 1000
_AROUND_A_NAME = re.compile(
    rf"""(?:an? |the )?(?:term )?["'“‘]?\0(?:e?s)?["'”’]? ?(?:{SUBJECT_PARTICLE}|이?란|이?라는 ?[게건])?"""
)
_OURS = re.compile(r"\b(?:our|my)\b|우리|저희")
# Verbs and words of a how-to question that say nothing of its topic.
_IDLE = re.compile(
    r"\b(?:set up|get|make|use|see|find|new|my|someone|somebody|please|(?:in|with) steward"
    r"|(?:해|하|할|합|받|보|봐|볼|쓰|써|주|줘|줄|있|되|돼)\w{0,3}|사용(?!자)\w*|이용(?!자)\w*|새로\w?|우리|저희)\b"
)


def look_up(access: Access, message: str, language: str) -> Answer | None:
    """Return Markdown, what it cites, and the fingerprint to store it under."""
    if not (question := asked(message)):
        return None
    with translation.override(language):
        if not question.how_to and (named := _only_name(term_search(access.terms).names, question.subject)):
            citations = [Citation(kind="term", title=term.name, link="") for term in named]
            return "\n\n".join(map(_definition, named)), citations, access.term_fingerprint(named)
        if not question.how_to and (defined := _metrics_named(access, question.subject)):
            return "\n\n".join(map(_formula, defined)), [], access.catalog_fingerprint
        subject = _IDLE.sub(" ", question.subject) if question.how_to else question.subject
        wanted = concepts(_OURS.sub(" ", subject))
        found = [hit.item for hit in library_of(access).passages(subject)[:CANDIDATES]] if wanted else []
        passage = _instructing(found, wanted) if question.how_to else _explaining(found, wanted, subject)
        if not passage:
            return None
        return _quotation(passage), [passage.citation], access.document_fingerprint([passage.page.document])


def _only_name(names: NameIndex[Item], subject: str) -> Sequence[Item]:
    """Only if the name is all that is asked about: "revenue in May" wants a figure."""
    for start, end, named in names.mentions(subject):
        if _AROUND_A_NAME.fullmatch(f"{subject[:start]}\0{subject[end:]}"):
            return named
    return ()


def _metrics_named(access: Access, subject: str) -> Sequence[MetricInfo]:
    metrics = (metric for source in access.sources.values() for metric in source.offered_metrics)
    return _only_name(NameIndex((name, m) for m in metrics for name in (m.name, *m.synonyms)), subject)


def _formula(metric: MetricInfo) -> str:
    heading = _("From the metrics: **%(metric)s**") % {"metric": as_text(metric.name)}
    return "\n\n".join(filter(None, [heading, as_text(metric.description), as_text(metric.definition)]))


def _explaining(found: list[Passage], wanted: list[Concept], subject: str) -> Passage | None:
    """One whose heading is the subject. The manual's may say a word more, but it knows nothing of the business."""
    ranks: dict[Passage, tuple[int, bool]] = {}
    for passage in found:
        page, within = passage.page, passage is not passage.page.passages[0]
        if not page.document and (_OURS.search(subject) or (within and subject.startswith("the "))):
            continue
        for heading in [*passage.headings[-1:], *([] if within else [page.title])]:
            more = len(concepts(heading)) - len(wanted)
            if more <= (0 if page.document else 1) and _share(wanted, heading) == 1:
                ranks[passage] = more, within
    if not (best := min(ranks, key=ranks.__getitem__, default=None)):
        return None
    return next(passage for passage in best.page.passages if passage.anchor == best.anchor)


def _instructing(found: list[Passage], wanted: list[Concept]) -> Passage | None:
    """Of those that have nearly every word, the one whose headings have most. With none there, one sentence must."""
    ranks: dict[Passage, float] = {}
    for passage in found:
        if _share(wanted, searchable(passage)) >= COVERAGE:
            in_headings = _share(wanted, " ".join([passage.page.title, *passage.headings]))
            sentences = re.split(r"(?<=[.|])\s*\n|\. ", passage.text) if len(wanted) > 1 else []
            if in_headings or any(_share(wanted, sentence) >= COVERAGE for sentence in sentences):
                ranks[passage] = _share(wanted, " ".join(passage.headings[-1:])) + in_headings
    return max(ranks, key=ranks.__getitem__, default=None)


def _share(wanted: list[Concept], text: str) -> float:
    return covered(wanted, set(terms(text))) / len(wanted)


def _definition(term: TermInfo) -> str:
    name = f"{term.name} ({term.source})" if term.source else term.name
    lines = [_("From the glossary: **%(term)s**") % {"term": as_text(name)}, as_text(term.definition)]
    if term.synonyms:
        lines.append(_("Also called: %(synonyms)s") % {"synonyms": as_text(", ".join(term.synonyms))})
    if term.condition:
        lines.append(_("SQL condition: %(condition)s") % {"condition": as_text(term.condition)})
    return "\n\n".join(lines)


def _quotation(first: Passage) -> str:
    label = _("From a document: %(link)s") if first.page.document else _("From the manual: %(link)s")
    link = f"[{as_text(first.citation['title'])}]({first.citation['link']})"
    section = first.page.section(first)
    parts = (
        f"**{as_text(passage.headings[-1])}**\n\n{passage.text}" if passage.anchor != above.anchor else passage.text
        for above, passage in zip([first, *section], section, strict=False)
    )
    quoted = tokens.leading(parts, QUOTED_TOKENS)
    text = re.sub(r"!+\[", "[", "\n\n".join(filter(None, quoted)))  # images become links
    rest = _("The rest is on that page.") if len(quoted) < len(section) else ""
    # As a block quote, so that a code block that was cut ends with it.
    return "\n\n".join(filter(None, [label % {"link": link}, re.sub(r"(?m)^", "> ", text), rest]))


def answer_without_model(context: ToolContext, journal: Journal) -> None:
    turn, access = journal.turn, context.access
    if found := look_up(access, turn.message, turn.language):
        text, citations, fingerprint = found
        journal.depend_on(fingerprint)
        journal.cite(*citations)
        journal.text(text)
        journal.conclude(Turn.Confidence.MEDIUM, route=Turn.Route.NONE)
    elif source := select_ai.source_with_profile(context):
        show_findings(journal, select_ai.answer(context, source, turn.message))
        journal.paragraph(_("This is the result of the query that Oracle Select AI wrote for your question."))
        report_unanswerable(access, journal)
        journal.conclude(Turn.Confidence.MEDIUM, route=Turn.Route.MODEL)
    else:
        _decline(context, journal)


def _offer_examples(access: Access, journal: Journal) -> None:
    if examples := nearest_examples(access, journal.turn.message, journal.turn.source):
        journal.depend_on(access.fingerprint(table for example in examples for table in example.needs))
        journal.cite(*map(citation, examples))
        journal.paragraph(_("You can also open an approved example that is like your question, and run it."))


def _decline(context: ToolContext, journal: Journal) -> None:
    turn, access = journal.turn, context.access
    if not access.sources:
        journal.paragraph(_("No data has been granted to you yet. Ask an admin for access; admins need a grant too."))
        journal.conclude(Turn.Confidence.LOW, route=Turn.Route.NONE)
        return

    report_unanswerable(access, journal)
    declined = nlq.explain(
        access,
        turn.message,
        turn.language,
        today=timezone.localdate(turn.created_at),
        source=turn.source,
        previous=previous_reading(turn),
        runner=context.metrics(),
    )
    journal.depend_on(access.fingerprint(declined.tables))
    if declined.choices:
        journal.paragraph(" ".join([*declined.reasons, _("Did you mean one of the questions below?")]))
        _offer_examples(access, journal)
        journal.conclude(Turn.Confidence.LOW, route=Turn.Route.NONE, suggestions=declined.choices)
        return
    general = _(
        "I can't answer that. No model is connected, so I answer only questions that are made entirely of "
        "curated metrics, dimensions and dates."
    )
    for paragraph in [*declined.reasons, general]:  # the cause first, as the rest is the same every time
        journal.paragraph(paragraph)
    _offer_examples(access, journal)
    if context.actor.has_role(Role.ADMIN):
        journal.paragraph(_("For open questions, connect a model under **Admin → Models**."))
    page = read_context(access, turn.context)
    on_page = certified_questions(access, page, turn.language, turn.source) if page.source else []
    others = declined.others or nlq.about(access, turn.message, turn.language, source=turn.source, otherwise=on_page)
    if others := list(dict.fromkeys([*similar_questions(access, turn, examples=False), *others])):
        journal.paragraph(_("Below are other questions that I can answer."))
    journal.conclude(Turn.Confidence.LOW, route=Turn.Route.NONE, suggestions=others)
