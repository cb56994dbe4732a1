"""The admin site. Django imports this package at start-up, and each module registers its pages."""

from portal.admin import approvals, chat_models, glossary, grants, people, schema, sources, trail, vocabulary  # noqa: F401
