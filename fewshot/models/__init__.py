from fewshot.models import evaluation  # noqa: F401
from fewshot.models.cache import CachedSql
from fewshot.models.examples import Example, ExampleSettings

__all__ = ["CachedSql", "Example", "ExampleSettings"]
