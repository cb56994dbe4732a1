"""Unified diffs, in git's form."""

import re
from difflib import unified_diff
from itertools import islice

from agent.incidents.analysis.files import lines_of

CONTEXT = 3  # lines


def file_diff(path: str, old: str, new: str, context: int = CONTEXT) -> str:
    source, target = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    hunks = islice(unified_diff(lines_of(old), lines_of(new), n=context), 2, None)
    body = "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in hunks)
    return f"diff --git {source} {target}\n--- {source}\n+++ {target}\n{body}"


def _quoted(name: str) -> str:
    escaped = re.sub(r'[\x00-\x1f\x7f"\\]', lambda match: f"\\{ord(match[0]):03o}", name)
    return f'"{escaped}"' if escaped != name or " " in name else name
