"""The functions of a source: those that its engine has, and of these, those that the guard allows."""

from governance.functions.allowing import check_allowed_functions
from governance.functions.lookup import Function, find_function, near_names, suggesting

__all__ = ["Function", "check_allowed_functions", "find_function", "near_names", "suggesting"]
