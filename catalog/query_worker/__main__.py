"""The program of a process that runs queries on DuckDB and SQLite files, one at a time. See `engines/workers.py`."""

import importlib.util
import os
import resource
import shutil
import sys
import threading
import traceback
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from functools import lru_cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.utils import translation

from catalog.errors import StewardError

RESERVED_BYTES = 512 * 2**20  # for Python, the engines' libraries, and stacks and arenas that are mapped but not used
MAX_MESSAGE_CHARS = 4000  # an engine's complaint may quote a value of any size


def main() -> None:
    pipe = Connection(int(sys.argv[1]))
    settings.configure(**pipe.recv())
    apps.populate([])
    # The package's own code loads every adapter, sqlglot and the ORM, which would triple the time and memory to start.
    spec = importlib.util.find_spec("catalog.engines")
    sys.modules["catalog.engines"] = importlib.util.module_from_spec(spec)  # type: ignore[arg-type]
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _confine()
    engine = lru_cache(maxsize=4)(lambda kind, url: kind(url))
    pipe.send(None)
    while True:
        kind, url, method, arguments, language = pipe.recv()
        with translation.override(language):
            _answer(pipe, getattr(engine(kind, url), method), arguments)


def _answer(pipe: Connection, method: Callable[..., Generator[Any, None, None]], arguments: tuple[Any, ...]) -> None:
    """Send each item and wait to be asked for another. The last thing sent is None, or an error."""
    try:
        with closing(method(*arguments)) as items:
            for item in items:
                pipe.send(item)
                if not pipe.recv():
                    break
    except StewardError as error:
        error.message = error.message[:MAX_MESSAGE_CHARS]
        error.args = (error.message,)
        pipe.send(error)
    except MemoryError:
        pipe.send(MemoryError())
    except Exception:  # for the parent to log, which leaves out personal data
        pipe.send(RuntimeError(traceback.format_exc()[-MAX_MESSAGE_CHARS:]))
    else:
        pipe.send(None)


def _confine() -> None:
    """The parent measures this process only now and then. These hold in between."""
    for kind, most in (
        (resource.RLIMIT_DATA, settings.STEWARD_QUERY_MEMORY_MB * 2**20 + RESERVED_BYTES),
        (resource.RLIMIT_FSIZE, settings.STEWARD_QUERY_DISK_MB * 2**20),
        (resource.RLIMIT_CORE, 0),  # a dump would hold rows
    ):
        with suppress(ValueError):  # a lower limit is in force already
            resource.setrlimit(kind, (most, most))
    with suppress(OSError):  # if the machine runs out first, Linux is to end this process and not the server
        Path("/proc/self/oom_score_adj").write_text("1000")


def _end_with_parent() -> None:
    """Standard input ends when the parent does, however that dies."""
    os.read(0, 1)
    if settings.configured:  # the parent may end before it has sent the settings
        shutil.rmtree(settings.QUERY_FOLDER, ignore_errors=True)  # type: ignore[misc]
    os._exit(0)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        main()
    _end_with_parent()
