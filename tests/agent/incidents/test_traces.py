import tomllib

import pytest

from agent.incidents.code.syntax import parses
from agent.incidents.code.traces import MAX_FRAMES, parse_trace
from tests.support.paths import FIXTURES

CASES = tomllib.loads((FIXTURES / "incidents/traces.toml").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", CASES)
def test_a_trace_gives_its_error_and_frames(name):
    trace = parse_trace(CASES[name]["text"])
    assert [trace.error_type, trace.message] == CASES[name]["error"]
    assert [f"{frame.path} {frame.function} {frame.line or 0}" for frame in trace.frames] == CASES[name]["frames"]


def test_a_huge_trace_keeps_the_raising_frame():
    text = '  File "a.py", line 1, in f\n' * 9000 + '  File "b.py", line 2, in g\nRecursionError: deep'
    trace = parse_trace(text)
    assert (trace.error_type, trace.frames[0].path, len(trace.frames)) == ("RecursionError", "b.py", MAX_FRAMES)


@pytest.mark.parametrize("piece", ["at ", "a.py", "/", "at a/(", ":1", 'File "', "\x1b[1", "-", "\0"])
def test_repetitive_text_has_no_frames(piece):
    assert parse_trace((piece * 1000 + "\n") * 20).frames == []


@pytest.mark.parametrize(
    ("path", "good", "bad"),
    [
        ("a.py", "\ufeffif a:\r\n    b = '\\d'\r\n", "if a:\nb = 1\n"),
        ("A.java", "record A(int b) {}", "class A { int b = 1 }"),
        ("a.jsx", "const a = <b>{c}</b>;", "function a( {"),
        ("a.ts", "let a: number = 1;", "let a: = 1;"),
        ("a.json", "{}", "{,}"),
        ("a.yml", "a: !Ref b", "a: [b"),
    ],
)
def test_broken_syntax_is_told_from_good(path, good, bad):
    assert (parses(path, good), parses(path, bad), parses("notes.txt", bad)) == (True, False, None)
