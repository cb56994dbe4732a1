"""How long things are kept. Each app registers what it keeps in `AppConfig.ready`."""

from governance.retention.applying import apply_rules
from governance.retention.rules import MAX_DAYS, Policy, list_policies, preview, rule_added, set_rule
from governance.retention.targets import Target, register

__all__ = [
    "MAX_DAYS",
    "Policy",
    "Target",
    "apply_rules",
    "list_policies",
    "preview",
    "register",
    "rule_added",
    "set_rule",
]
