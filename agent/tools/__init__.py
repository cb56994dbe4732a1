"""Importing this package registers every tool. Those listed first are kept when a model's context is small."""

from agent.tools import sql, catalog, metrics, scope, identity, glossary, documents, access, plans, pii, members, functions, examples, diagnostics  # noqa: F401, I001
