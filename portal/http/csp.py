"""The content security policy. No page runs an inline script, or loads anything from another site."""

import secrets

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from portal.http.errors import Handler

SELF, NONE = "'self'", "'none'"
POLICY = {
    "default-src": SELF,
    "img-src": f"{SELF} data:",
    "object-src": NONE,
    "base-uri": NONE,
    "form-action": SELF,
}
# Unfold's Alpine evaluates its attributes, and its templates have style elements that take no nonce.
ADMIN = {"script-src": f"{SELF} 'unsafe-eval'", "style-src": f"{SELF} 'unsafe-inline'"}
# When highlighted text is typed over, the browser itself gives the new text a style attribute.
EDITOR = {"style-src-attr": "'unsafe-inline'"}


def content_policy(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        nonce = request.style_nonce = secrets.token_urlsafe(16)  # type: ignore[attr-defined]
        response = get_response(request)
        if settings.DEBUG and response.status_code in (404, 500):  # Django's debug pages are all inline
            return response
        policy = POLICY | (
            ADMIN if request.path_info.startswith("/admin/") else {"style-src": f"{SELF} 'nonce-{nonce}'"}
        )
        if request.resolver_match and request.resolver_match.view_name == "editor":
            policy |= EDITOR
        policy["frame-ancestors"] = SELF if response.get("X-Frame-Options") == "SAMEORIGIN" else NONE
        response.setdefault("Content-Security-Policy", "; ".join(map(" ".join, policy.items())))
        return response

    return middleware
