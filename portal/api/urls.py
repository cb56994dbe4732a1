from django.urls import include, path, re_path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.routers import SimpleRouter

from portal.api import (
    approvals,
    audit,
    catalog,
    changes,
    chat,
    compliance,
    cost,
    curated,
    documents,
    drafting,
    editor,
    errors,
    evaluation,
    evidence,
    examples,
    exports,
    fixes,
    glossary,
    holds,
    inbox,
    incidents,
    jobs,
    lineage,
    marts,
    personal_data,
    pipelines,
    quality,
    query,
    quickstart,
    retention,
    slack,
    status,
    suggestions,
    threads,
    tokens,
    view_as,
)

agent = [
    path("chat", chat.chat),
    path("confirm", chat.confirm),
    path("tools", chat.Tools.as_view()),
    path("suggestions", suggestions.suggestions),
    path("turns/<uuid:turn_id>", chat.turn),
    path("turns/<uuid:turn_id>/cancel", chat.cancel),
    path("turns/<uuid:turn_id>/feedback", chat.rate),
    path("threads", threads.Threads.as_view()),
    path("threads/<uuid:thread_id>", threads.OneThread.as_view()),
    path("threads/<uuid:thread_id>/messages", threads.Messages.as_view()),
    path("results/<uuid:result_id>", threads.OneResult.as_view()),
    path("results/<uuid:result_id>/csv", threads.ResultCsv.as_view()),
]

for_everyone = SimpleRouter(trailing_slash=False)
for_everyone.register("approvals", approvals.Approvals, basename="approvals")
for_everyone.register("glossary", glossary.Glossary, basename="glossary")

for_stewards = SimpleRouter(trailing_slash=False)
for_stewards.register("audit", audit.Records, basename="audit")
for_stewards.register("documents", documents.Documents, basename="documents")
for_stewards.register("holds", holds.Holds, basename="holds")
for_stewards.register("personal-data", personal_data.PersonalData, basename="personal-data")
for_stewards.register("examples", examples.Examples, basename="examples")

urlpatterns = [
    path("query", query.query),
    path("ai/agent/", include(agent)),
    *catalog.urlpatterns,
    *changes.urlpatterns,
    *editor.urlpatterns,
    *exports.urlpatterns,
    *jobs.urlpatterns,
    *lineage.urlpatterns,
    *marts.urlpatterns,
    *cost.urlpatterns,
    *retention.urlpatterns,
    *compliance.urlpatterns,
    *pipelines.urlpatterns,
    *quality.urlpatterns,
    *evaluation.urlpatterns,
    *evidence.urlpatterns,
    *inbox.urlpatterns,
    *incidents.urlpatterns,
    *fixes.urlpatterns,
    *quickstart.urlpatterns,
    *slack.urlpatterns,
    *status.urlpatterns,
    path("tokens", tokens.Tokens.as_view()),
    path("tokens/<int:token_id>", tokens.OneToken.as_view()),
    path("example-settings", examples.Settings.as_view()),
    path("schema", SpectacularAPIView.as_view(), name="schema"),
    path("docs", SpectacularSwaggerSplitView.as_view(url_name="schema"), name="api-docs"),
    path("", include(for_everyone.urls)),
    path("", include(for_stewards.urls)),
    path("sources/<int:source_id>/drafting", drafting.Drafting.as_view()),
    path("users/<int:user_id>/view-as", view_as.ViewAs.as_view()),
    path("", include(curated.router.urls)),
    re_path("", errors.no_such_call),
]
