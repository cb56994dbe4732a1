"""The admin site. Django imports this package at start-up, and each module registers its pages."""

from portal.admin import (  # noqa: F401
    approvals,
    chat_models,
    documents,
    evaluation,
    examples,
    glossary,
    grants,
    inbox,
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
