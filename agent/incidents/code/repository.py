"""A bare mirror, read through git's plumbing. Nothing is checked out, so no hook, filter or submodule ever runs."""

import io
import os
import re
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from django.utils.translation import gettext as _
from filelock import FileLock, Timeout

from agent.incidents.code.trees import EXECUTABLE, REGULAR, Entry, Tree, cache_of, digest
from catalog.errors import Invalid, NotFound, TimedOut, Unavailable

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
