"""Ranks a repository's files by how likely an error is to be fixed in them."""

import posixpath
import re

from agent.incidents.code.index import Index, best_first, fuse
from agent.incidents.code.layout import Layout
from agent.incidents.code.repository import Tree
from agent.incidents.code.syntax import language_of
from agent.incidents.code.traces import MAX_LINE, Frame, Trace, parse_trace, shortened

# Frames lead. With k=60, a file must be some twenty places better by keyword to pass the frame ahead of it.
KEYWORDS, VECTORS = 0.06, 0.03
LEADING = 3  # files that keep their place, and whose imports are followed
IMPORTED = 2  # files put after them, ahead of the outer frames
EMBEDDING_SECONDS = 3  # for one error; the next goes on from there
LINES_BEFORE = 30  # about a function: where the values that failed came from

_THROWS = re.compile(r"\s*(?:raise|throw)\b")
_BOILERPLATE = re.compile(
    r'Traceback|most recent call last|Exception (?:Type|Value):|File "|, line |(?:site|dist)-packages|lib.python'
)
_TEST = re.compile(r"(?:^|/)(?:tests?/|__tests__/|test_)|[._](?:test|spec)\.\w+$")
_CALLED = re.compile(r"(?:\w+\.)*+(\w++)\(\) (?:got|takes|missing) ")

Stack = list[tuple[Frame, list[str]]]  # the repository's own frames, each with the files that it may be in


def locate(tree: Tree, error_text: str, limit: int = 10, *, vectors: bool = True) -> list[str]:
    """Return paths, the likeliest first. Vectors are stored in Steward's database; without them none is needed."""
    text, trace = shortened(error_text), parse_trace(error_text)
    index = Index(tree)
    layout = Layout(tree.paths)
    stack = [(frame, files) for frame in trace.frames if (files := layout.files_of(frame))]
    thrown = bool(stack) and _thrown_on_purpose(tree, text, trace, stack)
    frames = _by_frame(tree, trace, stack, thrown)
    # The file that throws holds the message whoever is at fault, so there the message proves nothing.
    words = text.replace(trace.message, "") if thrown else text
    keywords = _code_first(index.by_keyword(_BOILERPLATE.sub(" ", words)))
    described = " ".join([trace.error_type, trace.message, *(frame.function for frame, _ in stack[:LEADING])])
    likely = [*frames, *best_first(keywords)]
    meaning = _code_first(index.by_meaning(described, likely, EMBEDDING_SECONDS)) if vectors else {}
    ranked = list(fuse((1, frames), (KEYWORDS, keywords), (VECTORS, meaning)))
    leading = ranked[: min(len(frames) or LEADING, LEADING)]
    imported = _imports(tree, layout, leading).difference(leading)
    if imported:
        nearby = index.by_keyword(_code_before(tree, stack, trace))
        scores = [{path: found[path] for path in imported if path in found} for found in (keywords, nearby)]
        leading += list(fuse(*((1, score) for score in scores)))[:IMPORTED]
    return list(dict.fromkeys([*leading, *ranked, *sorted(imported)]))[:limit]


def _thrown_on_purpose(tree: Tree, text: str, trace: Trace, stack: Stack) -> bool:
    """Python prints the line that ran, which holds even if the file has changed since."""
    frame, files = stack[0]
    if frame != trace.frames[0]:
        return False
    printed = f"raise {trace.error_type.rpartition('.')[2]}(" in text
    return printed or bool(_THROWS.match(_lines_up_to(tree, frame, files[0])[-1]))


def _by_frame(tree: Tree, trace: Trace, stack: Stack, thrown: bool) -> dict[str, float]:
    """The nearer to the error the better. Where the trace blames two files alike they tie, and keywords decide."""
    scores: dict[str, float] = {}
    for _frame, files in stack:
        scores |= dict.fromkeys([file for file in files if file not in scores], -len(scores))
    # Code that throws on purpose has often found its caller's mistake.
    if thrown:
        caller = next((files for _frame, files in stack if scores[files[0]] < 0), [])
        scores |= dict.fromkeys(caller, 0)
    # A call with the wrong arguments fails before the function called has a frame.
    if called := _CALLED.match(trace.message):
        defining = re.compile(rf"\bdef {called[1]}\(")
        sources = tree.texts(path for path in tree.paths if language_of(path) == "python")
        definers = [path for path, text in sources if called[1] in text and defining.search(text)]
        scores |= dict.fromkeys([path for path in definers if path in scores or len(definers) == 1], 0)
    return scores


def _code_first(scores: dict[str, float]) -> dict[str, float]:
    """A test, a changelog or a translation shares many words with an error, and is not where it is fixed."""
    best = max(scores.values(), default=0)
    return {
        path: score + (best if language_of(path) and not _TEST.search(path) else 0) for path, score in scores.items()
    }


def _imports(tree: Tree, layout: Layout, paths: list[str]) -> set[str]:
    """One step. Callers are on the stack already; what made a bad value has returned, and is among the imports."""
    imported = {file for path, text in tree.texts(paths) for file in layout.imported_by(path, text)}
    # A package's index file mostly re-exports names from its other files.
    indexes = [path for path in imported if posixpath.basename(path).partition(".")[0] in ("__init__", "index")]
    for index, text in tree.texts(indexes):
        imported.update(file for file in layout.imported_by(index, text) if file.startswith(posixpath.dirname(index)))
    return imported


def _code_before(tree: Tree, stack: Stack, trace: Trace) -> str:
    lines = [line for frame, files in stack[:LEADING] for line in _lines_up_to(tree, frame, files[0])]
    return "\n".join([trace.message, *lines])


def _lines_up_to(tree: Tree, frame: Frame, path: str) -> list[str]:
    [(_, text)] = tree.texts([path])
    line = frame.line or 0
    return [row[:MAX_LINE] for row in text.split("\n")[max(line - LINES_BEFORE, 0) : line]] or [""]
