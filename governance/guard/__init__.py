"""Rewrites a user's SQL so that it can see only what they may. docs/guard.md describes how."""

from governance.guard.filters import bound_row_filter, check_fragment
from governance.guard.guarded import Guarded, guard

__all__ = ["Guarded", "bound_row_filter", "check_fragment", "guard"]
