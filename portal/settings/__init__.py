"""Django settings. Every variable read here is described in docs/configuration.md."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext

from portal.settings import sso
from portal.settings.admin_theme import UNFOLD  # noqa: F401
from portal.settings.variables import address, choice, env, mail_server, networks, number, secret_key, whole, zone

django_stubs_ext.monkeypatch()
PORTAL = Path(__file__).resolve().parents[1]

STEWARD_HOME = Path(env.str("STEWARD_HOME", "") or "~/.steward").expanduser().resolve()
STEWARD_HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
SECRET_KEY = os.environ.get("STEWARD_SECRET_KEY") or secret_key(STEWARD_HOME)
DEBUG = env.bool("STEWARD_DEBUG", False)

# Address

STEWARD_URL = address("STEWARD_URL", "https", "http").rstrip("/")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *filter(None, [urlsplit(STEWARD_URL).hostname])]
CSRF_TRUSTED_ORIGINS = [STEWARD_URL] if STEWARD_URL else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = STEWARD_URL.startswith("https://")
SESSION_COOKIE_NAME = "steward_session"
STEWARD_PROXY = networks("STEWARD_PROXY")
TRUSTED_PROXIES = STEWARD_PROXY or os.environ.get("FORWARDED_ALLOW_IPS", "127.0.0.1,::1")
SECURE_HSTS_SECONDS = whole("STEWARD_HSTS_SECONDS", 365 * 24 * 60 * 60, least=0) if SESSION_COOKIE_SECURE else 0
# An unnamed proxy on loopback may stand behind another that ended TLS. It would report every request as plain.
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE and bool(STEWARD_PROXY)
SECURE_SSL_HOST = urlsplit(STEWARD_URL).netloc
SILENCED_SYSTEM_CHECKS = [
    "security.W005",  # HSTS for subdomains, and
    "security.W021",  # its preloading, would speak for hosts that are not Steward's
]
STEWARD_METRICS_TOKEN = os.environ.get("STEWARD_METRICS_TOKEN", "")

# Limits

STEWARD_MAX_ROWS = whole("STEWARD_MAX_ROWS", 1000)
STEWARD_RESULT_BYTES = whole("STEWARD_RESULT_BYTES", 2 * 2**20)
STEWARD_QUERY_TIMEOUT = number("STEWARD_QUERY_TIMEOUT", 30)
STEWARD_QUERY_MEMORY_MB = whole("STEWARD_QUERY_MEMORY_MB", 1024, least=64)
STEWARD_QUERY_DISK_MB = whole("STEWARD_QUERY_DISK_MB", 2048)
STEWARD_SOURCE_QUERIES = whole("STEWARD_SOURCE_QUERIES", 24)
STEWARD_MAX_MESSAGE_CHARS = 4000
STEWARD_TURN_STEPS = whole("STEWARD_TURN_STEPS", 10)
STEWARD_TURN_TIMEOUT = number("STEWARD_TURN_TIMEOUT", 900)
STEWARD_TURN_TOKENS = whole("STEWARD_TURN_TOKENS", 200_000)
STEWARD_RATE_LIMIT = whole("STEWARD_RATE_LIMIT", 60, least=0)
STEWARD_LOGIN_ATTEMPTS = whole("STEWARD_LOGIN_ATTEMPTS", 5, least=0)
STEWARD_DAILY_TOKENS = whole("STEWARD_DAILY_TOKENS", None, least=0)
STEWARD_CONFIRM_MINUTES = number("STEWARD_CONFIRM_MINUTES", 30)
STEWARD_LEASE_SECONDS = number("STEWARD_LEASE_SECONDS", 15)
STEWARD_WORKER_THREADS = whole("STEWARD_WORKER_THREADS", 128)
STEWARD_JOB_THREADS = whole("STEWARD_JOB_THREADS", 4)
STEWARD_JOB_TIMEOUT = number("STEWARD_JOB_TIMEOUT", 1800)
STEWARD_EXPORT_ROWS = whole("STEWARD_EXPORT_ROWS", 5_000_000)
STEWARD_MART_ROWS = whole("STEWARD_MART_ROWS", 5_000_000)

# Model

STEWARD_MODEL = env.str("STEWARD_MODEL", "")
STEWARD_MODEL_URL = env.str("STEWARD_MODEL_URL", "")
STEWARD_MODEL_CONTEXT = whole("STEWARD_MODEL_CONTEXT", None)
STEWARD_MODEL_CEILING = env.str("STEWARD_MODEL_CEILING", "internal")
STEWARD_FALLBACK_MODEL = env.str("STEWARD_FALLBACK_MODEL", "")
STEWARD_FALLBACK_MODEL_URL = env.str("STEWARD_FALLBACK_MODEL_URL", "")
STEWARD_FALLBACK_MODEL_CONTEXT = whole("STEWARD_FALLBACK_MODEL_CONTEXT", None)
STEWARD_JUDGE = env.str("STEWARD_JUDGE", "")
STEWARD_JUDGE_URL = env.str("STEWARD_JUDGE_URL", "")
STEWARD_JUDGE_CEILING = env.str("STEWARD_JUDGE_CEILING", "internal")
STEWARD_MCP_CEILING = env.str("STEWARD_MCP_CEILING", "internal")
STEWARD_SEND_VALUES = env.bool("STEWARD_SEND_VALUES", True)
STEWARD_SIMILAR_QUESTIONS = number("STEWARD_SIMILAR_QUESTIONS", 0.95, above=-1)
STEWARD_MODEL_TIMEOUT = number("STEWARD_MODEL_TIMEOUT", 90)
STEWARD_EMBEDDING_MODEL = (
    env.str("STEWARD_EMBEDDING_MODEL", "") or "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
)
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime, which embeds, would report to Microsoft
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")

# Notifications

STEWARD_EMAIL_URL = address("STEWARD_EMAIL_URL", "smtp", "smtps", "smtp+tls")
vars().update(mail_server("STEWARD_EMAIL_URL", urlsplit(STEWARD_URL).hostname))
STEWARD_EMAIL_CEILING = env.str("STEWARD_EMAIL_CEILING", "internal")
STEWARD_SLACK_TOKEN = os.environ.get("STEWARD_SLACK_TOKEN", "")
STEWARD_SLACK_URL = address("STEWARD_SLACK_URL", "https", "http") or "https://slack.com/api/"
STEWARD_SLACK_CEILING = env.str("STEWARD_SLACK_CEILING", "internal")
if (STEWARD_EMAIL_URL or STEWARD_SLACK_TOKEN) and not STEWARD_URL:
    raise SystemExit("E-mail and Slack need STEWARD_URL too, for the links in their messages.")

# Storage and workers

DATABASES: dict[str, dict[str, Any]] = {
    "default": env.db_url_config(os.environ["DATABASE_URL"])
    if address("DATABASE_URL", "postgresql", "postgres", "psql", "pgsql", "sqlite")
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": STEWARD_HOME / "steward.sqlite3"}
}
if DATABASES["default"]["ENGINE"] == "django.db.backends.sqlite3":
    DATABASES["default"]["ENGINE"] = "portal.runtime.sqlite"
    DATABASES["default"]["CONN_MAX_AGE"] = None
    DATABASES["default"]["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
    }
else:
    DATABASES["default"]["CONN_HEALTH_CHECKS"] = True
    DATABASES["default"]["DISABLE_SERVER_SIDE_CURSORS"] = True  # they outlive a transaction, and PgBouncer loses them
    # Left to itself, the pool would double its pause between tries for five minutes. The scheduler starts it anew.
    DATABASES["default"].setdefault("OPTIONS", {})["pool"] = {"min_size": 1, "max_size": 16, "reconnect_timeout": 2}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

STEWARD_MART_URL = env.str("STEWARD_MART_URL", "")
REDIS_URL = address("REDIS_URL", "redis", "rediss")
CELERY_BROKER_URL = REDIS_URL or "memory://localhost"
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_TASK_ROUTES = {"workbench.job": {"queue": "jobs"}}
CELERY_BEAT_SCHEDULE = {"due": {"task": "workbench.start_due", "schedule": 15, "options": {"expires": 15}}}
CHANNEL_LAYERS: dict[str, dict[str, Any]]
if REDIS_URL:
    # A sender does not wait for a Redis that is down: its task is stored, and a sweep sends it again.
    CELERY_BROKER_TRANSPORT_OPTIONS = {"max_retries": 0, "socket_connect_timeout": 5, "socket_timeout": 30}
    CHANNEL_LAYERS = {
        "default": {"BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer", "CONFIG": {"hosts": [REDIS_URL]}}
    }
else:
    CELERY_BROKER_TRANSPORT = "portal.runtime.embedded:WakingTransport"
    CHANNEL_LAYERS = {"default": {"BACKEND": "portal.runtime.embedded.ThreadSafeChannelLayer"}}

# Django

INSTALLED_APPS = [
    "portal",
    "unfold",
    "unfold.contrib.filters",
    "unfold.contrib.forms",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "guardian",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "catalog",
    "governance",
    "governance.workbench",
    "fewshot",
    "agent",
    "agent.incidents",
]
MIDDLEWARE = [
    "portal.ops.health.answer_probes",
    "portal.http.csp.content_policy",
    "portal.ops.middleware.keep_method_in_redirect",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "portal.http.validation.refuse_null_in_address",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "portal.http.errors.record_refusals",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
STEWARD_OIDC = sso.read()
STEWARD_MANUAL = PORTAL / "manual" if (PORTAL / "manual").exists() else PORTAL.parent / "docs"  # wheel or checkout
ROOT_URLCONF = "portal.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [PORTAL.parent / "templates"],  # a wheel carries them in portal/templates instead
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "portal.pages.requests.waiting",
            ]
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # no collectstatic step: files are served from the installed packages

AUTH_USER_MODEL = "governance.User"
AUTHENTICATION_BACKENDS = ["django.contrib.auth.backends.ModelBackend", "guardian.backends.ObjectPermissionBackend"]
ANONYMOUS_USER_NAME = None
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "chat"

LANGUAGE_CODE = choice("STEWARD_LANGUAGE", "en", "ko")
LANGUAGES = [("en", "English"), ("ko", "한국어")]
LANGUAGE_COOKIE_AGE = 365 * 24 * 60 * 60
LOCALE_PATHS = [PORTAL / "locale"]
FORMAT_MODULE_PATH = "portal.formats"
TIME_ZONE = zone("STEWARD_TIME_ZONE")

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "portal.http.authentication.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["portal.http.validation.StorableJsonParser"],
    "DEFAULT_PAGINATION_CLASS": "portal.api.pagination.Pages",
    "DEFAULT_SCHEMA_CLASS": "portal.api.errors.Schema",
    "EXCEPTION_HANDLER": "portal.api.errors.handle",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Steward",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "SERVE_INCLUDE_SCHEMA": False,
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_NAME_OVERRIDES": {
        "MaskEnum": "catalog.models.Column.Mask",
        "LevelEnum": "portal.api.curated.base.LEVEL_NAMES",
        "JobStatusEnum": "governance.workbench.models.jobs.Job.Status",
        "QualityRuleKindEnum": "governance.workbench.models.quality.QualityRule.Kind",
        "QualityStatusEnum": "governance.workbench.models.quality.Status",
        "ConcernKindEnum": "agent.models.traces.InboxItem.Kind",
        "RatingReasonEnum": "agent.models.traces.Rating.Reason",
        "ApprovalStatusEnum": "governance.approvals.services.Status",
    },
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}

LOG_FORMAT = choice("STEWARD_LOG_FORMAT", "plain", "json")
LOG_LEVEL = choice("STEWARD_LOG_LEVEL", "warning", "debug", "info", "error", "critical").upper()
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"class": "portal.ops.logs.Plain"}, "json": {"class": "portal.ops.logs.Json"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": LOG_FORMAT}},
    "root": {"handlers": ["stderr"], "level": LOG_LEVEL},
    "loggers": {
        "django": {"handlers": []},
        "django.server": {"handlers": [], "propagate": True},
        "django.request": {"level": "ERROR"},
        "sqlglot": {"level": "ERROR"},  # its warnings quote users' SQL
    },
}
