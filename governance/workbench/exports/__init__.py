"""Full exports and long queries: one query each, run as a job and kept for its owner."""

from governance.workbench import jobs
from governance.workbench.exports.services import (
    CONTENT_TYPES,
    EXPORT,
    LONG_QUERY,
    delete,
    download,
    get,
    owned,
    result_of,
    run_export,
    run_long_query,
    start_export,
    start_long_query,
)

__all__ = [
    "CONTENT_TYPES",
    "EXPORT",
    "LONG_QUERY",
    "delete",
    "download",
    "get",
    "owned",
    "register",
    "result_of",
    "start_export",
    "start_long_query",
]


def register() -> None:
    jobs.register(EXPORT, run_export)
    jobs.register(LONG_QUERY, run_long_query, awaited=True)
