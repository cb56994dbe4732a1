from catalog.models.glossary import Term
from catalog.models.revision import Revision
from catalog.models.schema import Column, Join, PersonalColumn, Source, Table
from catalog.models.vectors import Vector
from catalog.models.vocabulary import Dimension, Metric, ValueName

__all__ = [
    "Column",
    "Dimension",
    "Join",
    "Metric",
    "PersonalColumn",
    "Revision",
    "Source",
    "Table",
    "Term",
    "ValueName",
    "Vector",
]
