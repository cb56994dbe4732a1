from django.urls import include, path, re_path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.routers import SimpleRouter

from portal.api import (
    account,
    approvals,
    boards,
    builder,
    catalog,
    changes,
    charts,
    chat,
    curated,
    editor,
    errors,
    evaluation,
    evidence,
    examples,
    exports,
    inbox,
    incidents,
    jobs,
    knowledge,
    lineage,
    marts,
    metrics,
    notifications,
    onboarding,
    oversight,
    personal_data,
    quality,
    view_as,
    webhooks,
)

router = SimpleRouter(trailing_slash=False)
router.register("approvals", approvals.Approvals, basename="approvals")
router.register("audit", oversight.Records, basename="audit")
router.register("documents", knowledge.Documents, basename="documents")
router.register("evaluation-cases", evaluation.Cases, basename="evaluation-cases")
router.register("evaluation-runs", evaluation.Runs, basename="evaluation-runs")
router.register("evaluation-sets", evaluation.Sets, basename="evaluation-sets")
router.register("examples", examples.Examples, basename="examples")
router.register("fixes", incidents.Fixes, basename="fixes")
router.register("glossary", knowledge.Glossary, basename="glossary")
router.register("holds", personal_data.Holds, basename="holds")
router.register("incidents", incidents.Incidents, basename="incidents-api")
router.register("personal-data", personal_data.PersonalData, basename="personal-data")
router.register("quality-rules", quality.QualityRules, basename="quality-rules")
router.register("services", incidents.Services, basename="services")

urlpatterns = [
    path("ai/agent/", include([*chat.api.urls, *chat.thread_api.urls])),
    *account.api.urls,
    *boards.api.urls,
    *catalog.api.urls,
    *changes.api.urls,
    *charts.api.urls,
    *editor.api.urls,
    *evidence.api.urls,
    *exports.api.urls,
    *inbox.api.urls,
    *jobs.api.urls,
    *lineage.api.urls,
    *marts.api.urls,
    *metrics.api.urls,
    *builder.api.urls,
    *notifications.api.urls,
    *onboarding.api.urls,
    *oversight.api.urls,
    *quality.api.urls,
    *view_as.api.urls,
    *webhooks.urlpatterns,
    *router.urls,
    *curated.router.urls,
    path("calendar", curated.views.WorkspaceCalendar.as_view()),
    path("example-settings", examples.Settings.as_view()),
    path("schema", SpectacularAPIView.as_view(), name="schema"),
    path("docs", SpectacularSwaggerSplitView.as_view(url_name="schema"), name="api-docs"),
    re_path("", errors.no_such_call),
]
