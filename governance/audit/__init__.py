from governance.audit.events import Event
from governance.audit.trail import record, record_refusal, recording_failure

__all__ = ["Event", "record", "record_refusal", "recording_failure"]
