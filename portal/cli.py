"""The `steward` command: Django's management commands under Steward's settings."""

import gc
import os
import sys

from django.core.management import execute_from_command_line

from portal.logs import log_what_python_prints


def main() -> None:
    gc.set_threshold(20_000)  # at Python's 700, collecting takes a fifth of the start-up
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
    log_what_python_prints()
    execute_from_command_line(["steward", *sys.argv[1:]])
