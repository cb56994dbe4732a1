"""Parses Python, Java and JavaScript stack traces line by line, in linear time."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

MAX_CHARS = 200_000  # of a longer text, both ends: Java and JavaScript begin with the error, and Python ends with it
MAX_LINE = 1000
MAX_FRAMES = 500
KEPT_FRAMES = 2000  # lines whose reading is remembered: report after report repeats the same frames


class Frame(NamedTuple):
    path: str  # with forward slashes; for Java, the package's folders and the file
    function: str = ""
    line: int | None = None
    module: str = ""  # Java's class, without inner classes


class Trace(NamedTuple):
    error_type: str
    message: str
    frames: list[Frame]  # the raising frame first


_COLOUR = re.compile(r"\x1b\[[\d;]*+m")
_PYTHON_FRAMES = tuple(
    re.compile(pattern)
    for pattern in (
        r'File "(?P<path>[^"]++)"(?=, line | in )(?:, line (?P<line>\d{1,9}))?(?:,? in (?P<function>\S+))?',
        r"File (?P<path>.+?\.py\w?):(?P<line>\d{1,9})(?:, in (?P<function>[^\s(]+)|$)",  # IPython 8
        r"(?P<path>(?:\w:\\|[/~.]).*?\.py\w?|\S+\.py\w?)(?:, line (?P<line>\d{1,9}),)? in (?P<function>[^\s(]+)",
        r"(?P<path><ipython-input-[\w-]++>) in (?P<function>[^\s(]+)",
        r"(?:Cell|Input) (?P<path>In ?\[\d++\])(?:, line (?P<line>\d{1,9}))?",
        r"(?P<path>\S+\.py):(?P<line>\d{1,9}): in (?P<function>\S+)",  # pytest
    )
)
_MARKED_LINE = re.compile(r"-*+> *+(\d{1,9})\b|(\d{1,9})\.\s")  # IPython's arrow, or the old Django page's number
_JAVA_FRAME = re.compile(r"at (?:[^\s/(]*+/){0,2}([\w$.<>/-]++) ?\(([^():]*+)(?::(\d{1,9}))?\)")
_PLACE = re.compile(r":(\d{1,9})(?::\d{1,9})?$")
_BUNDLER = re.compile(r"webpack(?:-internal)?://[^/]*+/(?:\([\w-]++\)/)?|(?:https?|file|app)://[^/]*+")
_ERROR = re.compile(r"([A-Za-z_][\w.$<>]*+)(?: \[\w++\])?(?::\s(.*)|:?$)")
_ERROR_NAME = re.compile(r"(?:Error|Exception|Throwable|Failure)$")
_LEAD_IN = re.compile(r'Caused by: |\[cause\]: |Exception in thread "[^"]*+" |Uncaught (?:\(in promise\) )?|E {3,}')


class _Line(NamedTuple):
    indent: int
    text: str


def parse_trace(text: str) -> Trace:
    """Of a chain, Python's last exception and Java's root cause are the error. Both are printed last."""
    lines = [_line(line) for line in _COLOUR.sub("", shortened(text)).splitlines()]
    lines = [line for line in lines if line.text]
    trace = max(_python(lines), _java_or_javascript(lines), key=lambda trace: len(trace.frames))
    if not trace.error_type:
        errors = [error for line in lines if (error := _error(line.text)) and _ERROR_NAME.search(error[0])]
        error_type, message = errors[-1] if errors else ("", trace.message or (lines[0].text if lines else ""))
        trace = Trace(error_type, message, trace.frames)
    return trace._replace(frames=trace.frames[:MAX_FRAMES])


def shortened(text: str) -> str:
    return text if len(text) <= MAX_CHARS else f"{text[: MAX_CHARS // 2]}\n{text[-MAX_CHARS // 2 :]}"


def _line(line: str) -> _Line:
    text = line.lstrip(" \t\xa0|")  # bars frame an exception group
    return _Line(len(line) - len(text), text[:MAX_LINE].rstrip())


def _error(text: str) -> tuple[str, str] | None:
    lead_in = _LEAD_IN.match(text)
    found = _ERROR.match(text, lead_in.end() if lead_in else 0)
    if found and (found[1].rpartition(".")[2].lstrip("_")[:1].isupper() or ("." in found[1] and found[2])):
        return found[1], (found[2] or "").strip()
    return None


def _python(lines: list[_Line]) -> Trace:
    frames: list[Frame] = []
    error, frame_indent = None, -1
    for indent, text in lines:
        if frame := _python_frame(text):
            frames.append(frame)
            error, frame_indent = None, indent
        elif frames and frames[-1].line is None and (marked := _MARKED_LINE.match(text)):
            frames[-1] = frames[-1]._replace(line=int(marked[1] or marked[2]))
        elif text.startswith("Exception Type:"):
            error = text.removeprefix("Exception Type:").strip().partition(" ")[0], ""
        elif text.startswith("Exception Value:") and error:
            error = error[0], text.removeprefix("Exception Value:").strip()
        elif not error and indent <= frame_indent:  # what stands further in is source code
            error = _error(text)
    return Trace(*(error or ("", "")), frames[::-1])


@lru_cache(KEPT_FRAMES)
def _python_frame(text: str) -> Frame | None:
    if not (found := next(filter(None, (pattern.match(text) for pattern in _PYTHON_FRAMES)), None)):
        return None
    parts = found.groupdict()
    line = int(parts["line"]) if parts.get("line") else None
    return Frame(parts["path"].replace("\\", "/"), parts.get("function") or "", line)


def _java_or_javascript(lines: list[_Line]) -> Trace:
    stacks: list[Trace] = []
    heading: list[str] = []
    suppressed_at = None
    for indent, text in lines:
        if suppressed_at is not None and indent >= suppressed_at:
            continue
        # What failed while cleaning up is not the error.
        suppressed_at = indent if indent and text.startswith("Suppressed: ") else None
        if frame := _frame_at(text):
            errors = [error for line in heading if (error := _error(line))]
            named = [error for error in errors if _ERROR_NAME.search(error[0])]
            if errors or not stacks:
                stacks.append(Trace(*(named or errors or [("", heading[-1] if heading else "")])[-1], []))
            stacks[-1].frames.append(frame)
            heading = []
        elif suppressed_at is None:
            heading.append(text)
    if not stacks:
        return Trace("", "", [])
    frames = [frame for stack in reversed(stacks) for frame in stack.frames]
    causes = [error for line in heading if line.startswith("Caused by: ") and (error := _error(line))]
    return Trace(*causes[-1], frames) if causes else stacks[-1]._replace(frames=frames)  # a cause may have no frames


@lru_cache(KEPT_FRAMES)
def _frame_at(text: str) -> Frame | None:
    return _java_frame(text) or _javascript_frame(text)


def _java_frame(text: str) -> Frame | None:
    found = _JAVA_FRAME.match(text)
    if not found or "." not in found[1] or re.search(r"[/\\<]|\.[cm]?[jt]sx?$|^index \d|^native$", found[2]):
        return None
    owner, _, method = found[1].rpartition(".")
    package, _, name = owner.partition("/")[0].rpartition(".")
    name = name.partition("$")[0] or name
    file = found[2] if "." in found[2] else f"{name}.java"
    if method.startswith("lambda$"):  # its number changes with every lambda added to the class
        method = method.split("$")[1]
    path = "/".join([*filter(None, package.split(".")), file])
    return Frame(path, method, int(found[3]) if found[3] else None, f"{package}.{name}".lstrip("."))


def _javascript_frame(text: str) -> Frame | None:
    if text.startswith("at "):  # V8
        text = text.removeprefix("at ").removeprefix("async ").removesuffix(" {")
        function, _, place = text[:-1].partition(" (") if text.endswith(")") else ("", "", text)
        if place.startswith("eval at "):
            place = place.rpartition(" (")[2].partition(")")[0]
    else:  # Firefox and Safari
        function, _, place = text.partition("@")
        if "/" not in place or " " in place:
            return None
    if not (found := _PLACE.search(place)) or not re.search(r"[./\\]|^node:", place):
        return None
    path = place[: found.start()].replace("\\", "/")
    if prefix := _BUNDLER.match(path):
        path = unquote(path[prefix.end() :].partition("?")[0])
    function = function.removeprefix("new ").removeprefix("async*").partition(" [as ")[0].rstrip("/<")
    return Frame(path.removeprefix("./"), function, int(found[1]))
