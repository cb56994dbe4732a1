"""Who sees what. `access_of` answers for one user."""

from governance.access.effective import Access, Fingerprint, access_of, granted_access, is_open, seeing

__all__ = ["Access", "Fingerprint", "access_of", "granted_access", "is_open", "seeing"]
