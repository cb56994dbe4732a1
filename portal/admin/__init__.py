"""The admin site. Django imports this package at start-up, and each module registers its pages."""

from portal.admin import (  # noqa: F401
    approvals,
    chat_models,
    deliveries,
    evaluation,
    examples,
    grants,
    inbox,
    knowledge,
    metrics,
    operations,
    oversight,
    people,
    personal_data,
    quality,
    schema,
    scope,
    services,
    sources,
    trail,
)
