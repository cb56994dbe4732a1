from governance.models.audit import AuditHead, AuditRecord
from governance.models.grants import Grant
from governance.models.pace import Pace
from governance.models.users import ApiToken, Role, User

__all__ = ["ApiToken", "AuditHead", "AuditRecord", "Grant", "Pace", "Role", "User"]
