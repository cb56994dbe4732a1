"""Finds the code behind an error: a repository's files, stack traces, and the search over both."""

from agent.incidents.code.index import Found, search
from agent.incidents.code.ranking import locate
from agent.incidents.code.repository import Folder, Tree, open_repository
from agent.incidents.code.syntax import faulty_line, parses
from agent.incidents.code.traces import Frame, Trace, parse_trace

__all__ = [
    "Folder",
    "Found",
    "Frame",
    "Trace",
    "Tree",
    "faulty_line",
    "locate",
    "open_repository",
    "parse_trace",
    "parses",
    "search",
]
