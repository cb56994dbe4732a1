from django.urls import path
from django.views.generic import RedirectView
from django.views.i18n import JavaScriptCatalog, set_language

from portal.pages import (
    account,
    catalog,
    chat,
    documents,
    editor,
    entry,
    examples,
    fixes,
    incidents,
    lineage,
    marts,
    pipelines,
    quality,
    requests,
    schema_changes,
)

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="chat")),
    path("ai/chat", chat.chat, name="chat"),
    path("ai/panel", chat.panel, name="panel"),
    path("login", entry.Login.as_view(), name="login"),
    path("logout", entry.Logout.as_view(), name="logout"),
    path("invitation/<uidb64>/<token>", entry.Invitation.as_view(), name="invitation"),
    path("setup/<token>", entry.setup, name="setup"),
    path("account", account.account, name="account"),
    path("account/tokens/<int:token_id>/revoke", account.revoke_token, name="revoke_token"),
    path("requests", requests.my_requests, name="requests"),
    path("requests/<int:pk>/withdraw", requests.withdraw, name="withdraw_request"),
    path("examples/<int:pk>", examples.example, name="example"),
    path("docs", documents.documents, name="documents"),
    path("docs/images/<name>", documents.manual_image),
    path("docs/<slug>", documents.document, name="document"),
    *catalog.urlpatterns,
    *editor.urlpatterns,
    *lineage.urlpatterns,
    *marts.urlpatterns,
    *pipelines.urlpatterns,
    *quality.urlpatterns,
    *schema_changes.urlpatterns,
    *incidents.urlpatterns,
    *fixes.urlpatterns,
    path("language", set_language, name="set_language"),
    path("translations.js", JavaScriptCatalog.as_view(packages=["portal"]), name="translations"),
    # The admin's own pages for these three would leave no audit record.
    path("admin/login/", entry.admin_login),
    path("admin/logout/", entry.Logout.as_view()),
    path("admin/password_change/", RedirectView.as_view(pattern_name="account")),
]
