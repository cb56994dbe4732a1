"""Who sees what. `access_of` answers for one user."""

from governance.access.clearance import Clearance
from governance.access.dependencies import Fingerprint, On
from governance.access.effective import Access, access_of, granted_access, is_open, seeing

__all__ = ["Access", "Clearance", "Fingerprint", "On", "access_of", "granted_access", "is_open", "seeing"]
