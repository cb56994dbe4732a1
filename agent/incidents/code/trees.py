"""The files of a repository at one moment, read as data."""

import hashlib
import os
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.utils.translation import gettext as _

from catalog.errors import Invalid, NotFound

MAX_FILE_BYTES = 1_000_000
MAX_FILES = 100_000
MAX_BYTES = 1_000_000_000  # of the files small enough to be read
KEPT_SECONDS = 30 * 24 * 3600  # after a repository's last use
BATCH_BYTES = 16_000_000  # held in memory at a time
REGULAR, EXECUTABLE = "100644", "100755"


class Entry(NamedTuple):
    blob: str  # changes when the content does
    mode: str
    size: int


class Tree(ABC):
    """Regular files only: a symbolic link or a submodule could lead out of the repository."""

    def __init__(self, cache: Path, commit: str, entries: Mapping[str, Entry]) -> None:
        size = sum(entry.size for entry in entries.values() if entry.size <= MAX_FILE_BYTES)
        if len(entries) > MAX_FILES or size > MAX_BYTES:
            message = _("The repository has more than %(files)d files or %(bytes)d bytes. Use a smaller one.")
            raise Invalid(message % {"files": MAX_FILES, "bytes": MAX_BYTES}, code="repository_too_large")
        self.cache, self.commit = cache, commit
        self.entries = {path: entries[path] for path in sorted(entries) if path.isprintable()}
        self.paths = tuple(self.entries)

    def read(self, path: str) -> str:
        """Return the exact text, with its line ends."""
        if self._entry(path).size > MAX_FILE_BYTES:
            message = _("%(path)s is larger than %(limit)d bytes and cannot be read. Choose another file.")
            raise Invalid(message % {"path": path, "limit": MAX_FILE_BYTES}, code="file_too_large")
        [content] = self._contents([path])
        try:
            if b"\0" not in content:
                return content.decode()
        except UnicodeDecodeError:
            pass
        raise Invalid(_("%(path)s is not UTF-8 text. Choose another file.") % {"path": path}, code="not_text")

    def mode(self, path: str) -> str:
        """As git writes it: 100644, or 100755 for an executable."""
        return self._entry(path).mode

    def texts(self, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Read many files to search them. Large and binary ones come as empty, and other encodings as best they can."""
        batch: list[str] = []
        size = 0
        for path in paths:
            if self.entries[path].size > MAX_FILE_BYTES:
                yield path, ""
                continue
            batch.append(path)
            size += self.entries[path].size
            if size > BATCH_BYTES:
                yield from self._decoded(batch)
                batch, size = [], 0
        if batch:
            yield from self._decoded(batch)

    def _decoded(self, paths: Sequence[str]) -> Iterator[tuple[str, str]]:
        for path, content in zip(paths, self._contents(paths), strict=True):
            yield path, "" if b"\0" in content else content.decode(errors="replace")

    def _entry(self, path: str) -> Entry:
        if path not in self.entries:
            message = _("The repository has no file %(path)s. Give the path from the repository's root.")
            raise NotFound(message % {"path": path[:200]}, code="unknown_file")
        return self.entries[path]

    @abstractmethod
    def _contents(self, paths: Sequence[str]) -> Iterable[bytes]: ...


class Folder(Tree):
    """Source that is not in git. Nothing says what is tracked, so hidden and installed files are left out."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        entries = {}
        for file in _regular_files(self._root):
            path, status = file.relative_to(self._root).as_posix(), file.stat()
            version = digest(f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")
            entries[path] = Entry(version, EXECUTABLE if status.st_mode & 0o100 else REGULAR, status.st_size)
            if len(entries) > MAX_FILES:
                break
        super().__init__(cache_of(str(self._root)), "", entries)

    def _contents(self, paths: Sequence[str]) -> Iterable[bytes]:
        return ((self._root / path).read_bytes() for path in paths)


def cache_of(location: str) -> Path:
    """Return the folder for a repository's mirror and index. Whatever is missing in it is made again."""
    cache = settings.STEWARD_HOME / "repositories" / digest(location)
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    cache.touch()
    for other in cache.parent.iterdir():
        with suppress(FileNotFoundError):  # another process may be removing it too
            if other.stat().st_mtime < time.time() - KEPT_SECONDS:
                shutil.rmtree(other, ignore_errors=True)
    return cache


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


def _regular_files(root: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not _is_installed_or_hidden(Path(parent, name))]
        for file in (Path(parent, name) for name in names if not name.startswith(".")):
            if os.access(file, os.R_OK) and file.is_file() and not file.is_symlink():
                yield file


def _is_installed_or_hidden(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in ("node_modules", "__pycache__"):
        return True
    return folder.suffix in (".dist-info", ".egg-info") or os.access(folder / "pyvenv.cfg", os.F_OK)
