from catalog.search.index import Hit, Index

__all__ = ["Hit", "Index"]
