"""What is built on each table and column. docs/lineage.md describes it."""

from governance.workbench.lineage.dependents import register_kinds as register
from governance.workbench.lineage.graph import Edge, Lineage, Node, lineage_of
from governance.workbench.lineage.kinds import KINDS, Dependent, Kind, Suspension, register_curated, register_kind
from governance.workbench.lineage.traces import Place, Trace, trace_sql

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
