from catalog.models.documents import Document
from catalog.models.entities import Entity, EntityKind, EntityTable, RoleMetric
from catalog.models.glossary import Term
from catalog.models.holds import Hold
from catalog.models.paths import AnalyticPath
from catalog.models.revision import Revision
from catalog.models.schema import Column, Join, PersonalColumn, Source, Table
from catalog.models.vectors import Vector
from catalog.models.vocabulary import Dimension, Metric, ValueName

__all__ = [
    "AnalyticPath",
    "Column",
    "Dimension",
    "Document",
    "Entity",
    "EntityKind",
    "EntityTable",
    "Hold",
    "Join",
    "Metric",
    "PersonalColumn",
    "Revision",
    "RoleMetric",
    "Source",
    "Table",
    "Term",
    "ValueName",
    "Vector",
]
