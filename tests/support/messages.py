"""`make messages`: gathers the strings to translate, and compiles the translations.

Unfold ships no Korean, so its strings are translated here too.
"""

import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import django
import polib
import unfold
from django.core.management import call_command
from django.test import override_settings

from tests.support.paths import ROOT

KOREAN = Path("portal/locale/ko/LC_MESSAGES")
SOURCES = ["portal", "agent", "fewshot", "governance", "catalog", "templates"]


def tool_texts():
    """The "/" menu shows docstrings and argument descriptions, which xgettext would not find."""
    from agent.tool_registry import TOOLS

    for tool in TOOLS.values():
        yield tool.description
        yield from (field["description"] for field in tool.schema["properties"].values() if "description" in field)


def extract(folder):
    """Return each domain's catalog, merged with the strings that the code has now. The checkout is not touched."""
    for name in SOURCES:
        if (ROOT / name).exists():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("vendor", "__pycache__"))
    theme = Path(unfold.__file__).parent
    shutil.copytree(theme, folder / "unfold", ignore=shutil.ignore_patterns("contrib", "static", "__pycache__"))
    shutil.copytree(theme / "contrib/filters", folder / "unfold/filters", ignore=shutil.ignore_patterns("static"))
    (folder / "tools.py").write_text("".join(f"gettext({text!r})\n" for text in tool_texts()), encoding="utf-8")
    with chdir(folder), override_settings(LOCALE_PATHS=[folder / "portal/locale"]):
        for domain in ("django", "djangojs"):
            call_command("makemessages", locale=["ko"], domain=domain, no_location=True, no_obsolete=True, verbosity=0)
    return {path.name: polib.pofile(str(path), wrapwidth=0) for path in (folder / KOREAN).glob("*.po")}


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    with tempfile.TemporaryDirectory() as scratch:
        for name, catalog in extract(Path(scratch)).items():
            catalog.metadata.pop("POT-Creation-Date", None)
            catalog.save(str(ROOT / KOREAN / name))
            catalog.save_as_mofile(str((ROOT / KOREAN / name).with_suffix(".mo")))
            print(f"{name}: {len(catalog.untranslated_entries()) + len(catalog.fuzzy_entries())} to translate")
