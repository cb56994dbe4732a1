from fewshot.models.cache import CachedSql

__all__ = ["CachedSql"]
