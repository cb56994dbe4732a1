"""From an analysis to a decision: the approval queue, Slack, and the pull request or patch."""

from agent.incidents.delivery import pull_requests, slack
from agent.incidents.delivery.outbox import JOBS, resume_due
from agent.incidents.delivery.review import announce, current_fix, decision_of, register_kind, withdraw
from agent.incidents.models import Fix, SlackMessage
from governance.workbench import jobs

__all__ = ["announce", "current_fix", "decision_of", "resume_due", "withdraw"]


def register() -> None:
    register_kind()
    jobs.register(JOBS[Fix], pull_requests.deliver)
    jobs.register(JOBS[SlackMessage], slack.send)
    jobs.register(slack.REPLY, slack.reply)
