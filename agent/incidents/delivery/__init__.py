"""From an analysis to a decision: the approval queue, Slack, and the pull request or patch."""
