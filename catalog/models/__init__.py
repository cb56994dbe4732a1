from catalog.models.caches import Revision, Vector
from catalog.models.entities import Entity, EntityKind, EntityTable
from catalog.models.holds import Hold
from catalog.models.knowledge import AnalyticPath, Document, Instructions, Term
from catalog.models.metrics import Calendar, Dimension, Metric, ValueName
from catalog.models.schema import Column, Join, PersonalColumn, Source, Table

__all__ = [
    "AnalyticPath",
    "Calendar",
    "Column",
    "Dimension",
    "Document",
    "Entity",
    "EntityKind",
    "EntityTable",
    "Hold",
    "Instructions",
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
