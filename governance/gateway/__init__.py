"""Every query for a user is checked, rewritten by the guard, audited and run here."""

from governance.gateway.engines import query_finished
from governance.gateway.permits import REFUSED_SQL_KEPT, access_changed
from governance.gateway.queries import check_query, explain_query, run_query, stream_query
from governance.gateway.results import Explained, QueryResult, RevealingError, Stream, cut_off_caveat
from governance.gateway.reuse import reusing_results

__all__ = [
    "REFUSED_SQL_KEPT",
    "Explained",
    "QueryResult",
    "RevealingError",
    "Stream",
    "access_changed",
    "check_query",
    "cut_off_caveat",
    "explain_query",
    "query_finished",
    "reusing_results",
    "run_query",
    "stream_query",
]
