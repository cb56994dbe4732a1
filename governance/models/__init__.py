from governance.models.approvals import ApprovalRequest
from governance.models.audit import AuditHead, AuditRecord
from governance.models.grants import Grant
from governance.models.identities import Identity
from governance.models.logins import LoginAttempt
from governance.models.pace import Pace
from governance.models.processes import Heartbeat, KeyMark
from governance.models.retention import RetentionRule
from governance.models.usage import QueryTime
from governance.models.users import ApiToken, Role, User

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
