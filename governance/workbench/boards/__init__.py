"""Boards, and the sharing of answers. docs/boards.md describes them."""

from governance.workbench.boards.lineage import register

__all__ = ["register"]
