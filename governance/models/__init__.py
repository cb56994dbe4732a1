from governance.models.approvals import ApprovalRequest
from governance.models.audit import AuditHead, AuditRecord
from governance.models.grants import Grant
from governance.models.operations import Heartbeat, KeyMark, Pace, QueryTime, RetentionRule
from governance.models.users import ApiToken, Identity, LoginAttempt, Role, User

__all__ = [
    "ApiToken",
    "ApprovalRequest",
    "AuditHead",
    "AuditRecord",
    "Grant",
    "Heartbeat",
    "Identity",
    "KeyMark",
    "LoginAttempt",
    "Pace",
    "QueryTime",
    "RetentionRule",
    "Role",
    "User",
]
