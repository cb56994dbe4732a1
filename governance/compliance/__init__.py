"""Who can see which personal data, who did, and what nobody has reviewed."""

from governance.compliance.report import (
    SECTIONS,
    Exposure,
    Reading,
    Report,
    Section,
    Unreviewed,
    count_exposed_users,
    export_report,
    unreviewed_columns,
    view_report,
)

__all__ = [
    "SECTIONS",
    "Exposure",
    "Reading",
    "Report",
    "Section",
    "Unreviewed",
    "count_exposed_users",
    "export_report",
    "unreviewed_columns",
    "view_report",
]
