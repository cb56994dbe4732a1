from django.db import models
from django.utils.translation import gettext_lazy as _


class Event(models.TextChoices):
    QUERY_RUN = "query_run", _("Query run")
    QUERY_REFUSED = "query_refused", _("Query refused")
    QUERY_FAILED = "query_failed", _("Query failed")
    RESULT_EXPORTED = "result_exported", _("Result exported")
    TRAIL_EXPORTED = "trail_exported", _("Audit trail exported")
    ACCESS_VIEWED = "access_viewed", _("Viewed as a user")
    TOOL_CALLED = "tool_called", _("Tool called")
    ACTION_DECIDED = "action_decided", _("Confirmation card closed")
    ANSWER_RATED = "answer_rated", _("Answer rated")
    REQUEST_REFUSED = "request_refused", _("Request refused")
    THREAD_DELETED = "thread_deleted", _("Thread deleted")

    OBJECT_CREATED = "object_created", _("Created")
    OBJECT_CHANGED = "object_changed", _("Changed")
    OBJECT_DELETED = "object_deleted", _("Deleted")
    SOURCE_TESTED = "source_tested", _("Connection tested")
    SOURCE_SYNCED = "source_synced", _("Source synced")
    SOURCE_SAMPLED = "source_sampled", _("Sampled for personal data")
    MODEL_TESTED = "model_tested", _("Model tested")

    APPROVAL_REQUESTED = "approval_requested", _("Approval requested")
    APPROVAL_GRANTED = "approval_granted", _("Request approved")
    APPROVAL_REJECTED = "approval_rejected", _("Request rejected")
    APPROVAL_WITHDRAWN = "approval_withdrawn", _("Request withdrawn")

    ADMIN_SET_UP = "admin_set_up", _("First admin set up")
    USER_INVITED = "user_invited", _("Set-password link made")
    PASSWORD_SET = "password_set", _("Password set")
    USER_LOGGED_IN = "user_logged_in", _("Logged in")
    USER_LOGGED_OUT = "user_logged_out", _("Logged out")
    LOGIN_FAILED = "login_failed", _("Login failed")
    LOGIN_THROTTLED = "login_throttled", _("Logins throttled")
    TOKEN_CREATED = "token_created", _("API token created")
    TOKEN_REVOKED = "token_revoked", _("API token revoked")
