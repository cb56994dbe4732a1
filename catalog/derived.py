"""Caches of what is derived from the catalog's snapshot. They are emptied with it, or they would keep it alive."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_clearers: list[Callable[[], None]] = []


def derived(maxsize: int) -> Callable[[Function], Function]:
    """`lru_cache`, for a function whose arguments belong to a snapshot."""

    def cache(function: Function) -> Function:
        cached = lru_cache(maxsize)(function)
        _clearers.append(cached.cache_clear)
        return cast(Function, cached)

    return cache


def forget() -> None:
    for clear in _clearers:
        clear()
