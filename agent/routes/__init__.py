"""The ways to answer a turn. `agent/runner.py` tries them in order."""
