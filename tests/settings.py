"""Steward's settings, in a throwaway home and untouched by the developer's own variables."""

import atexit
import gc
import os
import shutil
import tempfile

gc.set_threshold(20_000)  # as the `steward` command does
for name in list(os.environ):
    if name.startswith(("STEWARD_", "ANTHROPIC_", "OPENAI_", "GOOGLE_", "GEMINI_", "OLLAMA_")) or name in {
        "DATABASE_URL",
        "REDIS_URL",
    }:
        del os.environ[name]
os.environ["STEWARD_HOME"] = tempfile.mkdtemp(prefix="steward-test-")
atexit.register(shutil.rmtree, os.environ["STEWARD_HOME"], ignore_errors=True)

from portal.settings import *  # noqa: E402, F403
from portal.settings import DATABASES, STEWARD_HOME  # noqa: E402

# A file rather than memory, so that threads share it as they do in a real installation.
DATABASES["default"]["TEST"] = {"NAME": STEWARD_HOME / "test.sqlite3"}
STEWARD_EMBEDDING_MODEL = "none"
STEWARD_RATE_LIMIT = 0  # tests of the limit set their own
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # otherwise each test client lists every static file
