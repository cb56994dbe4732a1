"""Subscriptions and alerts, the inbox, and delivery by e-mail and Slack."""


def register() -> None:
    from governance.workbench.delivery import alerts, inbox, lineage, notices, outbox, subscriptions

    for module in (alerts, inbox, lineage, notices, outbox, subscriptions):
        module.register()
