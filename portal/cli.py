"""The `steward` command: Django's management commands under Steward's settings."""

import codecs
import gc
import io
import os
import sys
import textwrap
from importlib.metadata import version

from django.core.management import ManagementUtility, get_commands

from portal.ops.logs import log_what_python_prints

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


def use_utf8() -> None:
    """An ASCII locale is one that nobody chose, as under cron or in a container, so it is read as UTF-8."""
    if _is_ascii(sys.getfilesystemencoding()) and os.environ.get("PYTHONUTF8") != "1":
        # Python has decoded the arguments already, and fixes the encoding of paths and files only as it starts.
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A terminal keeps a legacy encoding of its own. What is piped, such as a workspace file, must stay whole.
            keeps = stream.isatty() and not _is_ascii(stream.encoding)
            errors = "surrogateescape" if stream is sys.stdin else "backslashreplace"
            stream.reconfigure(encoding=stream.encoding if keeps else "utf-8", errors=errors)


def _is_ascii(encoding: str) -> bool:
    return codecs.lookup(encoding).name == "ascii"


def main() -> None:
    use_utf8()
    if sys.argv[1:] in (["--version"], ["version"]):  # Django would give its own
        print(version("steward"))
        return
    gc.set_threshold(20_000)  # at Python's 700, collecting takes a fifth of the start-up
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
    log_what_python_prints()
    Utility(["steward", *sys.argv[1:]]).execute()
