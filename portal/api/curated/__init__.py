"""REST endpoints for what admins and stewards curate."""

from rest_framework.routers import SimpleRouter

from portal.api.curated import views

router = SimpleRouter(trailing_slash=False)
for prefix, viewset in {
    "sources": views.Sources,
    "tables": views.Tables,
    "columns": views.Columns,
    "joins": views.Joins,
    "metrics": views.Metrics,
    "dimensions": views.Dimensions,
    "value-names": views.ValueNames,
    "instructions": views.StandingInstructions,
    "paths": views.AnalyticPaths,
    "entity-kinds": views.EntityKinds,
    "entities": views.Entities,
    "entity-tables": views.EntityTables,
    "role-metrics": views.RoleMetrics,
    "grants": views.Grants,
    "users": views.Users,
    "groups": views.Groups,
    "models": views.ChatModels,
}.items():
    router.register(prefix, viewset, basename=prefix)
