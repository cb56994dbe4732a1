"""A repository's files at one commit, read from a bare mirror through git's plumbing.

Nothing is checked out, so no hook, filter or submodule ever runs.
"""

import hashlib
import io
import os
import re
import shutil
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.utils.translation import gettext as _
from filelock import FileLock, Timeout

from catalog.errors import Invalid, NotFound, TimedOut, Unavailable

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


SECONDS = 120  # for one git command, and for the wait on another process's fetch
_URL = re.compile(r"(?:https?|ssh|git)://[\w\[%]\S*|file:///.+|/.*|(?:\w[\w.-]*@)?\w[\w.-]*:(?![:-]|//)\S+")
_NOT_A_BRANCH = re.compile(r"[\s~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$|\.lock(?:/|$)")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_SETTINGS = {"core.hooksPath": os.devnull, "gc.autoDetach": "false", "maintenance.autoDetach": "false"}
# Git's other variables could point it at another repository, or trace a token into its output.
_INHERITED = ("GIT_SSH", "GIT_SSL", "GIT_PROXY", "GIT_EXEC_PATH", "GIT_CONFIG_")
_HELPER = """!f() { printf 'username=%s\\npassword=%s\\n' "$STEWARD_GIT_USER" "$STEWARD_GIT_PASSWORD"; }; f"""


class Commit(Tree):
    def __init__(self, cache: Path, commit: str) -> None:
        entries = {}
        for row in _git(cache, "ls-tree", "-r", "-z", "--long", commit).split(b"\0")[:-1]:
            facts, _tab, path = row.decode(errors="surrogateescape").partition("\t")
            mode, _kind, blob, size = facts.split()
            if mode in (REGULAR, EXECUTABLE) and {"", ".", "..", ".git"}.isdisjoint(path.lower().split("/")):
                entries[path] = Entry(blob, mode, int(size))
        super().__init__(cache, commit, entries)

    def _contents(self, paths: Sequence[str]) -> Iterator[bytes]:
        wanted = "".join(f"{self.entries[path].blob}\n" for path in paths)
        output = io.BytesIO(_git(self.cache, "cat-file", "--batch", "--buffer", feed=wanted.encode()))
        for path in paths:
            if output.readline().endswith(b"missing\n"):
                raise _unreadable(path)
            yield output.read(self.entries[path].size + 1)[:-1]


def open_repository(url: str, branch: str, token: str = "") -> Tree:
    """Fetch a branch, or the default one if `branch` is empty, and return its head."""
    url, login = _split_login(url, token)
    if not branch.isprintable() or _NOT_A_BRANCH.search(branch):
        raise Invalid(_("That is not the name of a git branch. Give one such as main."), code="invalid_branch")
    cache = cache_of(url)
    try:
        with FileLock(cache / "fetching", timeout=SECONDS):
            commit = _fetch(cache, url, branch, login)
    except Timeout:
        raise _too_slow() from None
    return Commit(cache, commit)


def _fetch(cache: Path, url: str, branch: str, login: tuple[str, str] | None) -> str:
    for stale in list(cache.glob("mirror/**/*.lock")):  # of a git that was killed: it is our turn now
        stale.unlink()
    _git(cache, "init", "--quiet", "--bare", "--template=")
    settings, secrets = [], {}
    if login:
        # A helper answers for this host alone, where a header would follow a redirect. The empty one
        # drops the machine's own helpers, which might store the token.
        host = urlsplit(url)._replace(path="", query="", fragment="").geturl()
        settings = [("credential.helper", ""), (f"credential.{host}.helper", _HELPER)]
        secrets = {"STEWARD_GIT_USER": login[0], "STEWARD_GIT_PASSWORD": login[1]}
    ref = f"refs/steward/{digest(branch)}"
    refspec = f"+refs/heads/{branch}:{ref}" if branch else f"+HEAD:{ref}"
    options = ("--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
    try:
        _git(cache, "fetch", *options, "--", url, refspec, settings=settings, secrets=secrets)
    except Unavailable as error:
        if "couldn't find remote ref" not in error.message:
            raise
        message = _("The repository has no branch %(branch)s. Check the name, and that it has a commit.")
        raise NotFound(message % {"branch": branch or "HEAD"}, code="unknown_branch") from None
    return _git(cache, "rev-parse", "--verify", f"{ref}^{{commit}}").decode().strip()


def _split_login(url: str, token: str) -> tuple[str, tuple[str, str] | None]:
    """Return the URL without a user and password, and those to use. A token never crosses a network in the clear."""
    message = _("That is not a git repository's address. Give an https or ssh URL, or an absolute path.")
    invalid = Invalid(message, code="invalid_repository")
    if not url.isprintable() or not _URL.fullmatch(url):
        raise invalid
    try:
        parts = urlsplit(url)
    except ValueError:
        raise invalid from None
    if parts.scheme not in ("http", "https"):
        if parts.password:
            raise invalid
        return url, None
    login = None
    if parts.password or (parts.username and not token):
        login = unquote(parts.username or ""), unquote(parts.password or "")
    elif token and (parts.scheme == "https" or parts.hostname in _LOOPBACK):
        login = unquote(parts.username or "x-access-token"), token.strip()
    if login and not "".join(login).isprintable():
        raise Invalid(_("The repository's token has a control character in it. Enter it again."), code="invalid_token")
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(), login


def _git(
    cache: Path,
    *arguments: str,
    feed: bytes = b"",
    settings: Sequence[tuple[str, str]] = (),
    secrets: Mapping[str, str] | None = None,
) -> bytes:
    environment = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_INHERITED) or not name.startswith(("GIT_", "STEWARD_"))
    }
    environment |= {
        "GIT_DIR": str(cache / "mirror"),
        "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
        "GIT_NO_LAZY_FETCH": "1",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_ASKPASS": "",
        "SSH_ASKPASS_REQUIRE": "never",
        "LC_ALL": "C",
        **(secrets or {}),
    }
    options = [word for name, value in (*_SETTINGS.items(), *settings) for word in ("-c", f"{name}={value}")]
    pipe = subprocess.PIPE
    try:
        # In a session of its own, ssh has no terminal to ask on, and it ends together with git.
        process = subprocess.Popen(
            ["git", *options, *arguments], env=environment, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
    except FileNotFoundError:
        raise Unavailable(_("git is not installed where Steward runs. Install it."), code="git_missing") from None
    with process:
        try:
            output, complaint = process.communicate(feed, timeout=SECONDS)
        except subprocess.TimeoutExpired:
            raise _too_slow() from None
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        reason = complaint.decode(errors="replace")
        if secrets:
            reason = reason.replace(secrets["STEWARD_GIT_PASSWORD"] or secrets["STEWARD_GIT_USER"], "***")
        raise _unreadable(" ".join(reason.split("\n\n")[0].split())[:400])
    return output


def _unreadable(reason: str) -> Unavailable:
    message = _("The repository could not be read (%(reason)s). Check its address and its token or key.")
    return Unavailable(message % {"reason": reason}, code="repository_unavailable")


def _too_slow() -> TimedOut:
    message = _("The repository did not answer within %(seconds)d seconds. Try again later.")
    return TimedOut(message % {"seconds": SECONDS}, code="repository_timeout")
