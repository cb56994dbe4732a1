"""Whatever may be the successor of something protected, or shows its data, is as protected until a steward rules."""
