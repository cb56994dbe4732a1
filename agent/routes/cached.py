"""Which turns feed the SQL cache, and which it answers."""

from collections.abc import Collection
from uuid import UUID

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from agent import llm
from agent.journal.writer import Journal
from agent.models import Result, ToolCall, Turn
from agent.prompts.evidence import Inquiry
from agent.prompts.grounding import DATA_MOST, SECTION_SHARE, SECTIONS
from agent.routes.entities import account_for_targets
from agent.tool_registry import Output, ToolContext, tools_giving
from agent.tools.metrics import query_metric
from agent.verification import quotes, read_query
from catalog.errors import Invalid, QueryFailed, Refused
from catalog.search import Index, embedding
from catalog.semantic.requests import MetricRequest
from fewshot import sql_cache
from fewshot.examples.retrieval import nearest_examples
from fewshot.question_key import normalise
from governance.access import Access
from governance.actors import EntryPoint
from governance.pii import detector


def _cacheable(turn: Turn) -> bool:
    return (
        turn.door != EntryPoint.EVALUATION and not turn.follows and not turn.context and not detector.find(turn.message)
    )


def answer_from_cache(context: ToolContext, journal: Journal) -> bool:
    """Run the stored SQL again, as this user."""
    turn = journal.turn
    entry = sql_cache.look_up(context.access, turn.message, turn.source) if _cacheable(turn) else None
    if entry is None:
        return False
    try:
        # Compiled anew, a metric query keeps its formats, and its caveats follow the data.
        found = (
            query_metric(context, MetricRequest(**entry.query))
            if entry.query
            else context.run_query(entry.source, entry.sql)
        )
    except (QueryFailed, Refused, Invalid):
        entry.delete()
        return False
    reply = _reply_to(entry.with_reply_of, found.rows, turn.language) if entry.with_reply_of else ""
    if reply is None:
        entry.delete()
        return False
    journal.set(route=Turn.Route.CACHE)
    journal.result(found)
    journal.text(
        _("A model wrote this SQL for the same question earlier. It has just been run again, with your access.")
    )
    if reply:
        journal.text("\n\n" + _("The rows are the same as then, when the model said:") + f"\n\n{reply}")
    _cite_evidence(context, journal)
    account_for_targets(context.access, journal)
    journal.conclude(Turn.Confidence.MEDIUM)
    return True


def _reply_to(turn_id: UUID, rows: object, language: str) -> str | None:
    """The turn's reply, if it is still stored and was written about these very rows."""
    turns = {"turn": turn_id, "turn__status": Turn.Status.DONE, "turn__language": language}
    earlier = Result.objects.filter(**turns).select_related("turn").first()
    return earlier.turn.text if earlier and earlier.rows == rows else None


def _cite_evidence(context: ToolContext, journal: Journal) -> None:
    """The catalog and the policy are those that the SQL was written under, so its evidence can be found again."""
    turn, model = journal.turn, llm.active_model()
    ceiling = model.ceiling if model else context.ceiling
    inquiry = Inquiry(context.access, turn.message, timezone.localdate(turn.created_at), ceiling, turn.source)
    for section in SECTIONS:
        evidence = section(inquiry, int(DATA_MOST * SECTION_SHARE))
        journal.depend_on(evidence.fingerprint)
        journal.cite(*evidence.citations)


def remember(access: Access, journal: Journal, calls: Collection[ToolCall]) -> None:
    """Keep the SQL of a finished model turn, if that SQL alone answers the question for anyone with this policy."""
    turn = journal.turn
    if len(journal.results) != 1 or not _cacheable(turn) or turn.doubtful:
        return
    # A model that looked at the data and then gave up, or asked back, has not written the answer's SQL.
    if turn.declined or turn.recap.rstrip("*_) ").endswith(("?", "？")):
        return
    (result,) = journal.results
    # Models do not always make the call to decline. Such a query is how they find out that there is no answer.
    source = access.sources.get(result.source)
    if read_query(result.sql, source).looks:
        return
    if result.rows and {call.tool for call in calls} <= tools_giving(Output.QUERY, Output.CATALOG):
        sql_cache.store(
            access,
            turn.message,
            turn.source,
            source=result.source,
            sql=result.sql,
            fingerprint=turn.fingerprint,
            query=result.query if result.sql == result.template else None,  # a placeholder ends with its thread
            # "Here they are" and "This cannot tell" both quote nothing, so the next asker has to read which it was.
            with_reply_of=None if quotes(turn.recap, result, source, question=turn.message) else turn.pk,
        )


# Questions that are nearly the one asked. They are offered, never served: "top 5" is nearly "bottom 5".

RECENT = 100  # of the asker's own answered questions
MOST = 3


def similar_questions(access: Access, turn: Turn, *, examples: bool = True) -> list[str]:
    """Leave `examples` out when there is no model: asking an example's question would only be declined."""
    nearest = nearest_examples(access, turn.message, turn.source) if examples else []
    scored = [(example.similarity, example.question) for example in nearest] + _own(turn)
    alike = {
        normalise(text): text for score, text in sorted(scored)[::-1] if score > settings.STEWARD_SIMILAR_QUESTIONS
    }
    alike.pop(normalise(turn.message), None)
    return list(alike.values())[:MOST]


def _own(turn: Turn) -> list[tuple[float, str]]:
    if not embedding.embedder():
        return []
    answered = Turn.objects.filter(thread__user=turn.user_id, follows=False, status=Turn.Status.DONE)
    answered = answered.exclude(route=Turn.Route.NONE).exclude(door=EntryPoint.EVALUATION)
    asked = answered.order_by("-created_at").values_list("message", flat=True)[:RECENT]
    # This question is indexed too, so that its vector is ready for the next one.
    hits = Index({text: text for text in [*asked, turn.message]}).search(turn.message)
    return [(hit.similarity, hit.item) for hit in hits if hit.similarity is not None]
