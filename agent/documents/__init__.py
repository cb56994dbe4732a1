"""Steward's manual and the stewards' documents: what each user may search, fetch and read."""
