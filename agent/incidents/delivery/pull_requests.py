"""The job that makes an accepted fix one commit, one branch and one pull request, however often it runs.

Text from an error or a model is escaped, so that it cannot mention anyone, close an issue or become markup.
"""

import re
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from django.utils.translation import gettext as _

from agent.incidents import edits
from agent.incidents.code.repository import Tree, open_repository
from agent.incidents.delivery import outbox
from agent.incidents.delivery.outbox import incident_url
from agent.incidents.intake import scrubbing
from agent.incidents.models import Fix, Service
from catalog.errors import Cancelled, Conflict, Invalid, NotFound, Refused, StewardError, TimedOut, TooMany, Unavailable
from governance import audit
from governance.runtime.db import DATABASE_DOWN
from governance.workbench.delivery.outbox import next_try
from governance.workbench.jobs import Work

QUOTE_CHARS = 4000
_ERROR_TYPE = re.compile(r"(?:\w+\.)*([A-Za-z]\w{0,60}(?:Error|Exception))\b", re.ASCII)
# A code block is not enough: a squashed merge can copy the body into a commit message, where no block holds.
_LIVE = re.compile(r"[@#\[]|GH-|/(?=issues/|pull/)|-(?=by:|checks:)", re.IGNORECASE)


def title(fix: Fix) -> str:
    """It is the commit's message too, so it takes nothing from the error but a class's name."""
    if found := _ERROR_TYPE.match(scrubbing.scrub(fix.request.after["error"])):
        return _("Fix %(error)s (incident %(id)d)") % {"error": found[1], "id": fix.incident_id}
    return _("Fix incident %(id)d") % {"id": fix.incident_id}


def body(fix: Fix) -> str:
    shown = fix.request.after
    sections = {
        _("Error"): shown["error"],
        _("Cause"): shown["cause"],
        _("Judge's score"): f"{shown['judgement']}\n{shown['judge_reason']}",
        _("Accepted by"): fix.request.reviewer,
    }
    intro = _("A model wrote this change, and a person accepted it in Steward. Steward has not run or tested it.")
    parts = [
        intro,
        incident_url(fix.incident_id),
        *(f"### {name}\n\n{_quoted(text)}" for name, text in sections.items()),
    ]
    return "\n\n".join(filter(None, parts))


def _quoted(text: str) -> str:
    text = _LIVE.sub("\\g<0>\u200b", scrubbing.scrub(text).strip()[:QUOTE_CHARS])
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


if TYPE_CHECKING:
    from github import GithubException
    from github.Repository import Repository

MAX_TRIES = 6
TIMEOUT = 30  # seconds for one call


def stale_message(branch: str) -> str:
    return _("The branch %(branch)s has changed, and the fix no longer fits it. Analyse again.") % {"branch": branch}


def head_of(service: Service) -> Tree:
    try:
        return open_repository(service.repository, service.branch, service.git_token)
    except Unavailable as error:  # git's own words can hold the repository's address, which only admins see
        message = _("The repository could not be read. An admin can test it on the service's page.")
        raise Unavailable(message, code=error.code) from None


def deliver(work: Work) -> None:
    opening = Fix.objects.filter(pk=int(work.job.key), state=Fix.State.OPENING)
    fix = opening.select_related("request", "incident__service").first()
    if fix is None:
        return
    fix.tries += 1
    opening.update(tries=fix.tries, due_at=next_try(fix.tries))
    try:
        url = _open(work, fix)
    except (Cancelled, *DATABASE_DOWN):
        raise
    except StewardError as error:
        _fail(work, fix, error)
        raise
    except Exception:
        _fail(work, fix, StewardError(_("Steward failed unexpectedly. Its log has the cause.")))
        raise
    with work.committing():
        Fix.objects.filter(pk=fix.pk).update(state=Fix.State.OPENED, pull_url=url, due_at=None, error="")
        outbox.refresh_message(work.actor, fix.incident)
        work.finish()
        details: dict[str, Any] = {"url": url, "branch": fix.branch, "accepted_by": fix.request.reviewer}
        audit.record(work.actor, audit.Event.PULL_REQUEST_OPENED, fix.incident, **details)


def _fail(work: Work, fix: Fix, error: StewardError) -> None:
    outcome: dict[str, Any]
    if isinstance(error, TooMany | Unavailable | TimedOut) and fix.tries < MAX_TRIES:
        outcome = {"due_at": next_try(fix.tries, error.retry_after if isinstance(error, TooMany) else 0)}
    else:
        outcome = {"due_at": None, "state": Fix.State.STALE if error.code == "stale_fix" else Fix.State.FAILED}
    with work.committing():
        Fix.objects.filter(pk=fix.pk, state=Fix.State.OPENING).update(error=scrubbing.scrub(error.message), **outcome)
        outbox.refresh_message(work.actor, fix.incident)


def _open(work: Work, fix: Fix) -> str:
    from github import Auth, Github, GithubException
    from requests import RequestException

    if fix.tries > MAX_TRIES:  # each of them ended without a word
        raise StewardError(_("The job's worker died %(count)d times while running it.") % {"count": MAX_TRIES})
    service = fix.incident.service
    if not (service.github_repository and service.github_token):
        raise Refused(_("The service has no GitHub repository or token. Add them, and try again."), code="no_github")
    # The library would sleep through a limit, holding a worker, and send a write again without looking first.
    with Github(
        auth=Auth.Token(service.github_token),
        base_url=service.github_url.rstrip("/"),
        timeout=TIMEOUT,
        retry=None,
        seconds_between_requests=None,
        seconds_between_writes=None,
        lazy=True,
    ) as client:
        try:
            repository = client.get_repo(service.github_repository)
            if url := _our_pull(repository, fix):
                return url
            _make_branch(work, repository, fix)
            return _make_pull(repository, fix)
        except GithubException as error:
            raise _explained(error) from None
        except RequestException:
            raise Unavailable(_("GitHub could not be reached."), code="github_unavailable") from None


def _our_pull(repository: "Repository", fix: Fix) -> str:
    """Closed ones count: it may have been merged, and its branch deleted, since an earlier try."""
    if not fix.commits:
        return ""
    owner = fix.incident.service.github_repository.partition("/")[0]
    pulls = repository.get_pulls(state="all", head=f"{owner}:{fix.branch}")
    return next((_link(pull.html_url) for pull in pulls if pull.head.sha in fix.commits), "")


def _has_branch(repository: "Repository", fix: Fix) -> bool:
    from github import UnknownObjectException

    try:
        tip = repository.get_git_ref(f"heads/{fix.branch}").object.sha
    except UnknownObjectException:
        return False
    fix.refresh_from_db(fields=["commits"])
    if tip not in fix.commits:
        message = _("A branch %(branch)s exists already, with other work. Rename or delete it, and try again.")
        raise Conflict(message % {"branch": fix.branch}, code="branch_taken")
    return True


def _make_branch(work: Work, repository: "Repository", fix: Fix) -> None:
    from github import GithubException

    if _has_branch(repository, fix):
        return
    commit = _make_commit(repository, fix)
    # Stored before the branch exists, so that the next try knows it for ours whatever happens to this one.
    with work.committing():
        if not Fix.objects.filter(pk=fix.pk, state=Fix.State.OPENING).update(commits=[*fix.commits, commit]):
            raise Conflict(_("This fix was withdrawn."), code="fix_withdrawn")
    fix.commits.append(commit)
    try:
        repository.create_git_ref(f"refs/heads/{fix.branch}", commit)
    except GithubException as error:
        if not (error.status == 422 and _has_branch(repository, fix)):
            raise


def _make_commit(repository: "Repository", fix: Fix) -> str:
    from github import InputGitTreeElement

    service = fix.incident.service
    head = repository.get_git_ref(f"heads/{service.branch}").object.sha
    tree = head_of(service)
    if tree.commit != head:  # whole files are written, so edits to another version would undo somebody's work
        message = _("The branch %(branch)s is at one commit in the service's repository and at another on GitHub.")
        raise Unavailable(message % {"branch": service.branch}, code="heads_differ")
    try:
        texts = edits.apply_edits(tree, fix.edits)
    except (Invalid, NotFound) as error:
        raise Conflict(stale_message(service.branch), code="stale_fix") from error
    parent = repository.get_git_commit(head)
    entries = [InputGitTreeElement(path, tree.mode(path), "blob", content=text) for path, text in texts.items()]
    changed = repository.create_git_tree(entries, base_tree=parent.tree)
    return repository.create_git_commit(title(fix), changed, [parent]).sha


def _make_pull(repository: "Repository", fix: Fix) -> str:
    from github import GithubException

    base = fix.incident.service.branch
    try:
        pull = repository.create_pull(base, fix.branch, title=title(fix), body=body(fix))
    except GithubException as error:
        if error.status == 422 and (url := _our_pull(repository, fix)):
            return url
        raise
    return _link(pull.html_url)


def _link(url: str) -> str:
    if not url.startswith(("https://", "http://")):
        raise Invalid(_("GitHub's answer held no address for the pull request."), code="github_refused")
    return url


def _explained(error: "GithubException") -> StewardError:
    data = error.data if isinstance(error.data, dict) else {}
    faults = [data, *(fault for fault in data.get("errors") or [] if isinstance(fault, dict))]
    said = " ".join(str(fault["message"]) for fault in faults if fault.get("message"))[:300]
    wait = _wait(error.headers or {})
    if error.status == 429 or (error.status == 403 and (wait is not None or "rate limit" in said.lower())):
        return TooMany(_("GitHub's rate limit has been reached."), retry_after=wait or 0, code="github_rate_limited")
    if error.status >= 500:
        return Unavailable(_("GitHub could not be reached."), code="github_unavailable")
    sentences = {
        401: _("GitHub does not accept the token. Replace it, and try again."),
        403: _("GitHub's token needs write access to contents and pull requests. Grant it, and try again."),
        404: _("GitHub does not show this repository or branch to the token. Check all three, and try again."),
        409: _("The repository on GitHub is empty. Push the service's branch, and try again."),
    }
    other = _("GitHub refused (%(status)d): %(reason)s") % {"status": error.status, "reason": said}
    return Refused(sentences.get(error.status, other), code="github_refused")


def _wait(headers: Mapping[str, str]) -> int | None:
    """The seconds that a limit asks for, if the answer tells of one."""
    if headers.get("retry-after", "").isdecimal():
        return int(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return int(headers["x-ratelimit-reset"]) - int(time.time()) + 1
    return None
