"""Finds the repository's file behind a stack frame or an import, wherever the code was deployed."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from agent.incidents.code.syntax import language_of, parse, select
from agent.incidents.code.traces import Frame

if TYPE_CHECKING:
    from tree_sitter import Node

_INSTALLED = re.compile(
    r"(?:.*/)?(?:(?:site|dist)-packages|lib(?:64)?/python[\d.]+|python\d+/lib)/(?:[^/]+\.egg/)?", re.I
)
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_PYTHON_IMPORTS = "[(import_statement) (import_from_statement)] @import"
_JAVA_IMPORTS = (
    "(import_declaration (scoped_identifier) @import) (type_identifier) @type (_ object: (identifier) @type)"
)
_SCRIPT_IMPORTS = """
(_ source: (string (string_fragment) @import))
(call_expression function: _ @call arguments: (arguments . (string (string_fragment) @import))
  (#any-of? @call "require" "import"))
"""


class Layout:
    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = set(paths)
        self._named: dict[str, list[str]] = defaultdict(list)
        for path in sorted(self._paths):
            self._named[_parts(path)[-1]].append(path)

    def files_of(self, frame: Frame) -> list[str]:
        """Return the files that the frame may be in: none for a library's, and several if its path cannot tell."""
        if installed := _INSTALLED.match(frame.path):
            return self._modules(frame.path[installed.end() :])
        if frame.path.endswith((".java", ".kt", ".scala", ".groovy")) and frame.module:
            return self._ending_in(frame.path)
        if "node_modules/" in frame.path or frame.path.startswith(("node:", "internal/")):
            return []
        parts = _parts(posixpath.normpath(frame.path))
        # Of equal ends, the file whose whole path matches; then the source before what was compiled from it.
        fits = {
            path: (shared := _shared_end(parts, _parts(path)), shared > path.count("/"), ".ts" in path[-4:])
            for path in self._named.get(parts[-1], ())
        }
        best = max(fits.values(), default=None)
        files = [path for path, fit in fits.items() if fit == best]
        if best and best[:2] == (1, False) and len(parts) > 1:
            # Only the name agrees. A deployment may rename a top folder, but not one inside a Python package.
            return [path for path in files if parts[-1] != "__init__.py" and not self._is_in_subpackage(path)]
        return files

    def imported_by(self, path: str, text: str) -> set[str]:
        if not (language := language_of(path)):
            return set()
        root = parse(language, text)
        if language == "python":
            return set(self._python_imports(path, root)) - {path}
        if language == "java":
            return set(self._java_imports(path, root)) - {path}
        names = [_text(found["import"][0]) for found in select(language, root, _SCRIPT_IMPORTS)]
        return {file for name in names for file in self._scripts(path, name)} - {path}

    def _python_imports(self, path: str, root: "Node") -> Iterator[str]:
        for found in select("python", root, _PYTHON_IMPORTS):
            [statement] = found["import"]
            origin = _text(statement.child_by_field_name("module_name"))
            names = [
                _text(name.child_by_field_name("name") or name) for name in statement.children_by_field_name("name")
            ]
            dots = len(origin) - len(origin.lstrip("."))
            for name in names or [""]:
                # What is imported is a module of the origin, or else a name in it.
                modules = ["/".join(f"{origin} {last}".replace(".", " ").split()) for last in (name, "")]
                files = [posixpath.normpath(f"{module or '.'}/__init__.py") for module in modules]
                files = [f"{modules[0]}.py", files[0], f"{modules[1]}.py", files[1]]
                if dots:
                    relative = (posixpath.normpath(posixpath.join(path, "../" * dots, file)) for file in files)
                    yield from [file for file in relative if file in self._paths][:1]
                elif name or origin:
                    yield from next(filter(None, map(self._modules, files if origin else files[:2])), [])

    def _java_imports(self, path: str, root: "Node") -> Iterator[str]:
        for found in select("java", root, _JAVA_IMPORTS):
            if "type" in found:  # a class of the same package needs no import
                file = posixpath.join(posixpath.dirname(path), f"{_text(found['type'][0])}.java")
                yield from self._paths.intersection([file])
                continue
            names = _text(found["import"][0]).split(".")
            for end in range(len(names), 1, -1):  # it may name a member or an inner class
                yield from self._ending_in("/".join(names[:end]) + ".java")

    def _scripts(self, path: str, name: str) -> list[str]:
        if name.startswith(("@/", "~/")):  # the customary aliases of the source folder
            return self._ending_in(f"{name[2:]}.js") or self._ending_in(f"{name[2:]}/index.js")
        if not name.startswith("."):
            return []
        target = _SCRIPT.sub("", posixpath.normpath(posixpath.join(path, "..", name)))
        options = (_parts(f"{target}.js"), _parts(posixpath.normpath(f"{target}/index.js")))
        return [file for parts in options for file in self._named.get(parts[-1], ()) if _parts(file) == parts]

    def _modules(self, file: str) -> list[str]:
        """The files that Python would import by this path: those under a folder that is not itself a package."""
        return [
            path
            for path in self._ending_in(file)
            if f"{path[: -len(file)]}__init__.py" not in self._paths or path == file
        ]

    def _is_in_subpackage(self, path: str) -> bool:
        return all(posixpath.normpath(f"{path}/{up}/__init__.py") in self._paths for up in ("..", "../.."))

    def _ending_in(self, file: str) -> list[str]:
        parts = _parts(file)
        return [path for path in self._named.get(parts[-1], ()) if _parts(path)[-len(parts) :] == parts]


def _parts(path: str) -> list[str]:
    """A frame in compiled JavaScript stands for the TypeScript of the same name."""
    return _SCRIPT.sub(".js", path).split("/")


def _shared_end(one: list[str], other: list[str]) -> int:
    return len(posixpath.commonprefix([one[::-1], other[::-1]]))


def _text(node: "Node | None") -> str:
    return (node.text or b"").decode(errors="replace") if node else ""
