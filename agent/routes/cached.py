"""Which turns feed the SQL cache, and which it answers."""

from collections.abc import Collection

from django.utils import timezone
from django.utils.translation import gettext as _

from agent import llm
from agent.journal import Journal
from agent.models import ToolCall, Turn
from agent.prompts.evidence import Inquiry
from agent.prompts.grounding import DATA_MOST, SECTION_SHARE, SECTIONS
from agent.scope.turns import account_for_targets
from agent.tools.registry import ToolContext
from catalog.errors import Invalid, QueryFailed, Refused
from fewshot import cache
from governance.access import Access
from governance.actors import Door
from governance.pii import detector

# Their SQL is the whole answer. The tools that work per target also report states, which a hit would lose.
QUERY_TOOLS = frozenset({"run_select_query", "query_metric"})
# These read nothing but the catalog. After any other, the SQL may depend on who asked or on what was read.
CATALOG_TOOLS = frozenset(
    {"get_catalogs", "get_schemas", "get_tables", "get_columns", "get_relationships"}
    | {"search_catalog", "search_glossary", "lookup_function", "list_analytic_paths", "list_metrics"}
)


def _cacheable(turn: Turn) -> bool:
    return turn.door != Door.EVALUATION and not turn.follows and not turn.context and not detector.find(turn.message)


def answer_from_cache(context: ToolContext, journal: Journal) -> bool:
    """Run the stored SQL again, as this user. None of the model's words are replayed: they were about other rows."""
    turn = journal.turn
    entry = cache.look_up(context.access, turn.message, turn.source) if _cacheable(turn) else None
    if entry is None:
        return False
    try:
        found = context.run_query(entry.source, entry.sql)
    except (QueryFailed, Refused, Invalid):
        entry.delete()
        return False
    journal.set(route=Turn.Route.CACHE)
    journal.result(found)
    journal.text(
        _("A model wrote this SQL for the same question earlier. It has just been run again, with your access.")
    )
    _cite_evidence(context, journal)
    account_for_targets(context.access, journal)
    journal.conclude(Turn.Confidence.MEDIUM)
    return True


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
    queries = [call for call in calls if call.tool not in CATALOG_TOOLS]
    if result.rows and all(call.tool in QUERY_TOOLS for call in queries):
        cache.store(
            access, turn.message, turn.source, source=result.source, sql=result.sql, fingerprint=turn.fingerprint
        )
