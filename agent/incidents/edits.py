"""Checks a fix's edits and writes them as a git diff. It parses the repository's code, and never runs it.

It also decides which files a model or a reviewer may be shown, and which a fix may change.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher, unified_diff
from fnmatch import fnmatchcase
from itertools import islice, pairwise
from typing import NamedTuple

from django.utils.text import Truncator
from django.utils.translation import gettext as _

from agent.incidents.code import repository, syntax
from agent.incidents.intake import scrubbing
from catalog.errors import Invalid, StewardError
from governance.pii.detector import PersonalKind

BOM = "\ufeff"
# Each pattern is tried, in lower case, on every folder of a path and on the file's name.
SECRET = """
    .env .env.* .env-* .env_* *.env .envrc .netrc _netrc .npmrc .pypirc .pgpass .my.cnf .htpasswd .dockercfg .s3cfg
    .git-credentials .vault-token .ssh .aws .gnupg .kube .docker kubeconfig id_rsa* id_dsa* id_ecdsa* id_ed25519*
    *.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.keytab *.kdbx *.gpg *.asc *.tfstate *.tfstate.* *.tfvars
    *.tfvars.json *.secret *.secrets
"""
NAMED_SECRET = re.compile(r"secrets?\b|secrets?_|credentials?|service[-_]?account")
SOURCE = re.compile(r"\.(?:py|java|kt|scala|[cm]?[jt]sx?|go|rb|rs|cs|php)\Z")
AUTOMATION = """
    .git* .circleci .buildkite .teamcity .tekton .semaphore .woodpecker* .forgejo .ci .husky .harness .azuredevops
    .azure-pipelines .pipelines .jenkins .travis.y*ml .drone.* .cirrus.* .pre-commit-config.y*ml *jenkinsfile*
    *.gitlab-ci.y*ml *azure-pipeline* bitbucket-pipelines.y*ml *appveyor.y*ml buildspec*.y*ml cloudbuild*.y*ml
    cloudbuild*.json codemagic.y*ml bitrise.y*ml bamboo-specs action.y*ml
"""


def _matches(path: str, patterns: str) -> bool:
    return any(fnmatchcase(part, pattern) for part in path.casefold().split("/") for pattern in patterns.split())


def holds_secrets(path: str) -> bool:
    """`secrets.yaml` holds them; `secrets.py` is code about them, and is filtered like any other."""
    return _matches(path, SECRET) or bool(NAMED_SECRET.search(path.casefold()) and not SOURCE.search(path))


def require_readable(tree: repository.Tree, path: str) -> None:
    if path not in tree.entries:
        message = _("%(path)s is not a tracked file of the repository. Give a path from the repository's root.")
        raise Invalid(message % {"path": path}, code="unknown_file")
    if holds_secrets(path):
        message = _("%(path)s may hold secrets, so it is neither read nor changed.")
        raise Invalid(message % {"path": path}, code="secret_file")


def require_editable(tree: repository.Tree, path: str) -> None:
    if _matches(path, AUTOMATION):
        message = _("%(path)s sets up CI or git, which a fix may not change.")
        raise Invalid(message % {"path": path}, code="protected_file")
    require_readable(tree, path)


def lines_of(text: str) -> list[str]:
    """With their ends, as git sees them: `splitlines` would also break at a form feed."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def filtered(path: str, text: str) -> str:
    """Filter a whole file, since part of a secret does not look like one. Every line keeps its number."""
    real, shown = (lines_of(each.replace("\r\n", "\n")) for each in (text, scrubbing.scrub_source(path, text)))
    if len(real) != len(shown):
        blocks = SequenceMatcher(None, real, shown).get_opcodes()
        shown = [line for _tag, a, b, c, d in blocks for line in shown[c:d] + ["\n"] * (b - a - (d - c))]
    return "".join(shown).removeprefix(BOM)


CONTEXT = 3  # lines


def file_diff(path: str, old: str, new: str, context: int = CONTEXT) -> str:
    source, target = _quoted_path(f"a/{path}"), _quoted_path(f"b/{path}")
    hunks = islice(unified_diff(lines_of(old), lines_of(new), n=context), 2, None)
    body = "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in hunks)
    return f"diff --git {source} {target}\n--- {source}\n+++ {target}\n{body}"


def _quoted_path(name: str) -> str:
    escaped = re.sub(r'[\x00-\x1f\x7f"\\]', lambda match: f"\\{ord(match[0]):03o}", name)
    return f'"{escaped}"' if escaped != name or " " in name else name


Edit = Mapping[str, str]  # path, before, after

MAX_EDITS, MAX_FILES, MAX_CHARS = 20, 5, 20_000
PLACEHOLDER = re.compile(r"\[([a-z_]+)\]")
FILLERS = "\u115f\u1160\u3164\uffa0"  # letters that show as nothing


class Change(NamedTuple):
    """One file before and after: as it is, and as it may be shown."""

    path: str
    old: str
    new: str
    old_shown: str
    new_shown: str


def apply_edits(tree: repository.Tree, edits: Sequence[Edit]) -> dict[str, str]:
    """Return the new text of each file, or raise `Invalid` with a reason that a model can act on."""
    return {change.path: change.new for change in _changes(tree, edits)}


def patch(tree: repository.Tree, edits: Sequence[Edit]) -> str:
    """For `git apply`, so its context lines are not filtered. What is stored, sent or judged is `shown_diff`."""
    return "".join(file_diff(change.path, change.old, change.new) for change in _changes(tree, edits))


def shown_diff(tree: repository.Tree, edits: Sequence[Edit], *, context: int = CONTEXT) -> str:
    """The same change to the filtered files, with the invisible characters that they hold spelled out."""
    diff = "".join(
        file_diff(change.path, change.old_shown, change.new_shown, context) for change in _changes(tree, edits)
    )
    return "".join(f"<U+{ord(each):04X}>" if _invisible(each) else each for each in diff)


def unchecked(tree: repository.Tree, edits: Sequence[Edit]) -> list[str]:
    """The files whose syntax says nothing: there is no parser for them, or they did not parse to begin with."""
    return [path for path in dict.fromkeys(edit["path"] for edit in edits) if not syntax.parses(path, tree.read(path))]


def _changes(tree: repository.Tree, edits: Sequence[Edit]) -> list[Change]:
    paths = dict.fromkeys(edit["path"] for edit in edits)
    size = sum(len(edit["before"]) + len(edit["after"]) for edit in edits)
    if not edits:
        raise Invalid(_("The fix has no edits."), code="no_edits")
    if len(edits) > MAX_EDITS or len(paths) > MAX_FILES or size > MAX_CHARS:
        message = _(
            "A fix may have %(edits)d edits to %(files)d files, of %(size)d characters in all. Make it smaller."
        )
        raise Invalid(message % {"edits": MAX_EDITS, "files": MAX_FILES, "size": MAX_CHARS}, code="fix_too_large")
    return [_change(tree, path, [edit for edit in edits if edit["path"] == path]) for path in paths]


def _change(tree: repository.Tree, path: str, edits: Sequence[Edit]) -> Change:
    require_editable(tree, path)
    try:
        old = tree.read(path)
    except StewardError as error:
        raise Invalid(error.message, code="unreadable_file") from error
    pairs = [(_plain(edit["before"]), _plain(edit["after"])) for edit in edits]
    for before, after in pairs:
        _check_text(path, before, after)
    # The filtered text goes first, so that a refusal cannot confirm a guess at what was filtered.
    old_shown = filtered(path, old)
    new_shown, lines_shown = _replace(path, old_shown, pairs)
    _check_placeholders(path, old, old_shown, new_shown, pairs)
    new, lines = _replace(path, old, pairs)
    if lines != lines_shown:
        raise _placeholder(path)
    if new == old:
        raise _no_change(path)
    if (line := syntax.faulty_line(path, new)) and syntax.parses(path, old):
        message = _("%(path)s no longer parses after the edits. The fault is at line %(line)d of the edited file.")
        raise Invalid(message % {"path": path, "line": line}, code="syntax_error")
    # By itself, the code after `password =` looks like a secret. In its file, a parser can tell.
    if any(scrubbing.scrub(after) != after and after not in filtered(path, new) for _before, after in pairs):
        message = _("An edit to %(path)s holds what looks like a secret or personal data.")
        raise _refusal(message, path, "secret_in_fix")
    return Change(path, old, new, old_shown, new_shown)


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n").removeprefix(BOM)


def _invisible(character: str) -> bool:
    unseen = unicodedata.category(character) in {"Cc", "Cf", "Cs", "Zl", "Zp"} or character in FILLERS
    return unseen and character not in "\n\t"


def _check_text(path: str, before: str, after: str) -> None:
    if not before:
        raise _refusal(_("An edit to %(path)s has no “before” text. Quote the code to replace."), path, "empty_before")
    if before == after:
        raise _no_change(path)
    if any(map(_invisible, after)):
        message = _("An edit to %(path)s holds an invisible character, which a reviewer could not see.")
        raise _refusal(message, path, "invisible_character")


def _replace(path: str, text: str, pairs: Sequence[tuple[str, str]]) -> tuple[str, list[int]]:
    """Every edit is placed in the original, so their order is free. Return the new text and each edit's line."""
    placed = sorted((*_place(path, text, before), after) for before, after in pairs)
    if any(first[1] > second[0] for first, second in pairwise(placed)):
        raise _refusal(_("Two edits to %(path)s overlap. Make them one."), path, "edits_overlap")
    new = text
    for start, end, after in reversed(placed):
        line_end = text.find("\n", start)
        crlf = text.endswith("\r", 0, line_end if line_end >= 0 else max(text.rfind("\n"), 0))
        new = new[:start] + (after.replace("\n", "\r\n") if crlf else after) + new[end:]
    return new, [text.count("\n", 0, start) for start, _end, _after in placed]


def _place(path: str, text: str, before: str) -> tuple[int, int]:
    pattern = re.compile(r"(?:\r\n|(?<!\r)\n)".join(map(re.escape, before.split("\n"))))
    found = pattern.search(text)
    named = {"path": path, "text": Truncator(" ".join(before.split())).chars(60)}
    if not found:
        message = _("The text “%(text)s” is not in %(path)s. Copy it exactly, with its spaces and no line numbers.")
        raise Invalid(message % named, code="before_missing")
    if pattern.search(text, found.start() + 1):
        message = _("The text “%(text)s” occurs more than once in %(path)s. Add the lines around it.")
        raise Invalid(message % named, code="before_ambiguous")
    return found.span()


def _check_placeholders(path: str, old: str, shown: str, new: str, pairs: Sequence[tuple[str, str]]) -> None:
    """`[email]` is a placeholder, unless it reads as code: outside quotes, and a name that the file uses."""
    for before, after in pairs:
        for name in set(PLACEHOLDER.findall(before + after)) & set(PersonalKind.values):
            mark = f"[{name}]"
            if mark in before and before not in _plain(old):
                raise _placeholder(path)
            if after.count(mark) > before.count(mark):
                stands_in = shown.count(mark) > old.count(mark)
                known = re.search(rf"\b{name}\b", old + after.replace(mark, ""))
                if stands_in or not known or _quoted(mark, new) > _quoted(mark, shown):
                    raise _placeholder(path)


def _quoted(mark: str, text: str) -> int:
    lines = (line for line in text.split("\n") if mark in line)
    return sum(string[0].count(mark) for line in lines for string in re.finditer(r"""(["'`]).*?\1""", line))


def _placeholder(path: str) -> Invalid:
    message = _("An edit to %(path)s holds a placeholder for a filtered value. Edit only the text around it.")
    return _refusal(message, path, "placeholder_in_fix")


def _no_change(path: str) -> Invalid:
    return _refusal(_("An edit to %(path)s changes nothing."), path, "no_change")


def _refusal(message: str, path: str, reason: str) -> Invalid:
    return Invalid(message % {"path": path}, code=reason)
