"""The modules that declare tools. In a small context, the tools of those listed first are the last to go."""

MODULES = (
    *("sql", "catalog", "metrics", "scope", "identity", "glossary", "documents", "access"),
    *("changes", "queries", "explain", "marts", "quality", "lineage", "pipelines", "oversight", "incidents"),
    *("plans", "pii", "members", "functions", "examples", "diagnostics"),
)
