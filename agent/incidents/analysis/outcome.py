"""What an analysis leaves on its incident."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Outcome:
    """It is filled on the way, so that a model that fails loses neither its steps nor a cause that it gave."""

    cause: str = ""
    edits: list[dict[str, str]] = field(default_factory=list)
    diff: str = ""
    no_fix: str = ""
    judgement: dict[str, Any] = field(default_factory=dict)
    steps: list[dict[str, str]] = field(default_factory=list)
