from django.urls import include, path, re_path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.routers import SimpleRouter

from portal.api import (
    account,
    approvals,
    catalog,
    changes,
    chat,
    curated,
    documents,
    editor,
    errors,
    evaluation,
    evidence,
    examples,
    exports,
    glossary,
    holds,
    inbox,
    incidents,
    jobs,
    lineage,
    marts,
    onboarding,
    oversight,
    personal_data,
    quality,
    view_as,
    webhooks,
)

agent = [
    path("chat", chat.chat),
    path("confirm", chat.confirm),
    path("tools", chat.Tools.as_view()),
    path("suggestions", chat.suggestions),
    path("turns/<uuid:turn_id>", chat.turn),
    path("turns/<uuid:turn_id>/cancel", chat.cancel),
    path("turns/<uuid:turn_id>/feedback", chat.rate),
    path("threads", chat.Threads.as_view()),
    path("threads/<uuid:thread_id>", chat.OneThread.as_view()),
    path("threads/<uuid:thread_id>/messages", chat.Messages.as_view()),
    path("results/<uuid:result_id>", chat.OneResult.as_view()),
    path("results/<uuid:result_id>/csv", chat.ResultCsv.as_view()),
]

for_everyone = SimpleRouter(trailing_slash=False)
for_everyone.register("approvals", approvals.Approvals, basename="approvals")
for_everyone.register("glossary", glossary.Glossary, basename="glossary")

for_stewards = SimpleRouter(trailing_slash=False)
for_stewards.register("audit", oversight.Records, basename="audit")
for_stewards.register("documents", documents.Documents, basename="documents")
for_stewards.register("holds", holds.Holds, basename="holds")
for_stewards.register("personal-data", personal_data.PersonalData, basename="personal-data")
for_stewards.register("examples", examples.Examples, basename="examples")

urlpatterns = [
    path("query", chat.query),
    path("ai/agent/", include(agent)),
    *catalog.urlpatterns,
    *changes.urlpatterns,
    *editor.urlpatterns,
    *exports.urlpatterns,
    *jobs.urlpatterns,
    *lineage.urlpatterns,
    *marts.urlpatterns,
    *oversight.urlpatterns,
    *quality.urlpatterns,
    *evaluation.urlpatterns,
    *evidence.urlpatterns,
    *inbox.urlpatterns,
    *incidents.urlpatterns,
    *onboarding.urlpatterns,
    *webhooks.urlpatterns,
    path("tokens", account.Tokens.as_view()),
    path("tokens/<int:token_id>", account.OneToken.as_view()),
    path("example-settings", examples.Settings.as_view()),
    path("schema", SpectacularAPIView.as_view(), name="schema"),
    path("docs", SpectacularSwaggerSplitView.as_view(url_name="schema"), name="api-docs"),
    path("", include(for_everyone.urls)),
    path("", include(for_stewards.urls)),
    path("sources/<int:source_id>/drafting", onboarding.Drafting.as_view()),
    path("users/<int:user_id>/view-as", view_as.ViewAs.as_view()),
    path("", include(curated.router.urls)),
    re_path("", errors.no_such_call),
]
