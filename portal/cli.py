"""The `steward` command: Django's management commands under Steward's settings."""

import gc
import os
import sys
import textwrap
from importlib.metadata import version

from django.core.management import ManagementUtility, get_commands

from portal.logs import log_what_python_prints

FIRST = ("demo", "serve", "worker")


class Utility(ManagementUtility):
    def main_help_text(self, commands_only: bool = False) -> str:
        if commands_only or self.settings_exception:
            return super().main_help_text(commands_only)
        commands = get_commands()
        ours = dict.fromkeys([*FIRST, *sorted(name for name in commands if commands[name] == "portal")])
        lines = ["Usage: steward COMMAND. `steward help COMMAND` lists its options.", ""]
        for name in ours:
            purpose = str(self.fetch_command(name).help)
            lines += textwrap.wrap(purpose, 100, initial_indent=f"  {name:15}", subsequent_indent=" " * 17)
        lines += ["", "Django's own commands work too:"]
        others = ", ".join(sorted(commands.keys() - ours.keys()))
        return "\n".join(lines + textwrap.wrap(others, 100, initial_indent="  ", subsequent_indent="  "))


def main() -> None:
    if sys.argv[1:] in (["--version"], ["version"]):  # Django would give its own
        print(version("steward"))
        return
    gc.set_threshold(20_000)  # at Python's 700, collecting takes a fifth of the start-up
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
    log_what_python_prints()
    Utility(["steward", *sys.argv[1:]]).execute()
