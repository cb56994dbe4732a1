"""What is built on each table and column. docs/catalog.md describes it."""

from governance.workbench.lineage.dependents import register_kinds as register
from governance.workbench.lineage.graph import Edge, Lineage, Node, lineage_of
from governance.workbench.lineage.nodes import (
    KINDS,
    Dependent,
    Kind,
    Place,
    Suspension,
    Trace,
    register_curated,
    register_kind,
    trace_sql,
)

__all__ = [
    "KINDS",
    "Dependent",
    "Edge",
    "Kind",
    "Lineage",
    "Node",
    "Place",
    "Suspension",
    "Trace",
    "lineage_of",
    "register",
    "register_curated",
    "register_kind",
    "trace_sql",
]
