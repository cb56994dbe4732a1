from django.urls import path
from django.views.generic import RedirectView
from django.views.i18n import JavaScriptCatalog

from portal.pages import (
    account,
    catalog,
    chat,
    editor,
    incidents,
    knowledge,
    lineage,
    login,
    marts,
    notifications,
    pipelines,
    quality,
    requests,
    uploads,
)

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="chat")),
    path("ai/chat", chat.chat, name="chat"),
    path("explore", chat.chat, {"template": "pages/explore.html"}, name="explore"),
    path("ai/panel", chat.panel, name="panel"),
    path("login", login.Login.as_view(), name="login"),
    path("logout", login.Logout.as_view(), name="logout"),
    path("invitation/<uidb64>/<token>", login.Invitation.as_view(), name="invitation"),
    path("setup/<token>", login.setup, name="setup"),
    path("account", account.account, name="account"),
    path("account/tokens/<int:token_id>/revoke", account.revoke_token, name="revoke_token"),
    path("requests", requests.my_requests, name="requests"),
    path("requests/<int:pk>/withdraw", requests.withdraw, name="withdraw_request"),
    path("examples/<int:pk>", knowledge.example, name="example"),
    path("docs", knowledge.documents, name="documents"),
    path("docs/images/<name>", knowledge.manual_image),
    path("docs/<slug>", knowledge.document, name="document"),
    *catalog.urlpatterns,
    *editor.urlpatterns,
    *lineage.urlpatterns,
    *uploads.urlpatterns,
    *marts.urlpatterns,
    *notifications.urlpatterns,
    *pipelines.urlpatterns,
    *quality.urlpatterns,
    *incidents.urlpatterns,
    path("language", login.set_language, name="set_language"),
    path("translations.js", JavaScriptCatalog.as_view(packages=["portal"]), name="translations"),
    # The admin's own pages for these three would leave no audit record.
    path("admin/login/", login.admin_login),
    path("admin/logout/", login.Logout.as_view()),
    path("admin/password_change/", RedirectView.as_view(pattern_name="account")),
]
