"""One set of settings for both ways to run. docs/settings.md lists the environment variables."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import django_stubs_ext
from csp.constants import NONE, SELF
from django.core.exceptions import ImproperlyConfigured

from lineage_app.accounts.provider_settings import read_provider
from lineage_app.config.databases import databases
from lineage_app.config.environment import LiteralEnv, get_or_create_secret, home_folder, is_web_address
from lineage_app.core.addresses import read_address
from tieout_engine.errors import BadInput

django_stubs_ext.monkeypatch()  # lets Django's classes take type arguments
env = LiteralEnv()

TIEOUT_HOME = home_folder()
TIEOUT_SECRET_KEY = env.str("TIEOUT_SECRET_KEY", "")
TIEOUT_OLD_SECRET_KEY = env.str("TIEOUT_OLD_SECRET_KEY", "")
try:
    TIEOUT_HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
    SECRET_KEY = TIEOUT_SECRET_KEY or get_or_create_secret(TIEOUT_HOME / "secret-key")
except OSError as error:
    raise ImproperlyConfigured(f"TIEOUT_HOME: cannot write to {TIEOUT_HOME}: {error.strerror}.") from error

TIEOUT_MAX_SNAPSHOT_MB = env.positive("TIEOUT_MAX_SNAPSHOT_MB", 2048)
TIEOUT_REPLAY_MEMORY_MB = env.positive("TIEOUT_REPLAY_MEMORY_MB", 1024)
TIEOUT_REPLAY_SECONDS = env.positive("TIEOUT_REPLAY_SECONDS", 900)
TIEOUT_RUN_PATIENCE = timedelta(hours=min(env.positive("TIEOUT_RUN_PATIENCE_HOURS", 24), 876_000))
TIEOUT_LEASE = timedelta(seconds=min(env.positive("TIEOUT_LEASE_SECONDS", 30), 86_400))
TIEOUT_REPLAY_EVERY = timedelta(days=min(env.positive("TIEOUT_REPLAY_EVERY_DAYS", 91), 36_500))

TIEOUT_STORE = env.str("TIEOUT_STORE", "")
try:
    if TIEOUT_STORE and read_address(TIEOUT_STORE).scheme != "s3":
        raise BadInput("It is not in S3.")
except BadInput as problem:
    raise ImproperlyConfigured("TIEOUT_STORE must be like s3://bucket/folder. Unset it to use a folder.") from problem
TIEOUT_JOURNAL_KEY = env.str("TIEOUT_JOURNAL_KEY", "")
TIEOUT_CHECKPOINTS = env.str("TIEOUT_CHECKPOINTS", "")
if TIEOUT_CHECKPOINTS and not TIEOUT_CHECKPOINTS.startswith(("/", "s3://")):
    raise ImproperlyConfigured("TIEOUT_CHECKPOINTS must be a folder's whole path, or like s3://bucket/folder.")
TIEOUT_S3_ENDPOINT = env.str("TIEOUT_S3_ENDPOINT", "")
TIEOUT_S3_REGION = env.str("TIEOUT_S3_REGION", "")
TIEOUT_S3_ACCESS_KEY = env.str("TIEOUT_S3_ACCESS_KEY", "")
TIEOUT_S3_SECRET_KEY = env.str("TIEOUT_S3_SECRET_KEY", "")
if TIEOUT_S3_ENDPOINT and not TIEOUT_S3_ENDPOINT.startswith(("https://", "http://")):
    raise ImproperlyConfigured("TIEOUT_S3_ENDPOINT must start with https:// or http://.")
if bool(TIEOUT_S3_ACCESS_KEY) != bool(TIEOUT_S3_SECRET_KEY):
    raise ImproperlyConfigured("Set both TIEOUT_S3_ACCESS_KEY and TIEOUT_S3_SECRET_KEY, or neither.")

DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.list("TIEOUT_ALLOWED_HOSTS", default=[])]
ROOT_URLCONF = "lineage_app.config.urls"
FLOW_MODULE = "reviews.flow"
APPEND_SLASH = False  # the stock Python emitter follows a redirect as a GET, and reports success
USE_I18N = False
TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
    "simple_history",
    "lineage_app.core.web",
    "lineage_app.core.work",
    "lineage_app.journal",
    "lineage_app.accounts",
    "lineage_app.findings.notifications",
    "lineage_app.snapshots",
    "lineage_app.journal.sealing",
    "lineage_app.graph",
    "lineage_app.graph.scope",
    "lineage_app.graph.quality",
    "lineage_app.catalog",
    "lineage_app.findings",
    "lineage_app.ingest",
    "lineage_app.ingest.gaps",
    "lineage_app.ingest.backfill",
    "lineage_app.marquez",
    "lineage_app.proofs.reconciliations",
    "lineage_app.proofs.replays",
    "lineage_app.proofs.items",
    "lineage_app.config",
    "lineage_app.config.operations",
    "reviews.proposals",
    "reviews.entities",
    "reviews.changes.corrections",
    "reviews.filings",
    "reviews.examination",
    "reviews.filings.edits",
    "reviews.filings.ledger",
    "reviews.filings.filed_files",
    "reviews.changes",
    "reviews.workbooks",
    "reviews.signoff",
    "reviews.owners",
    "reviews.incidents",
    "reviews.evidence.retention",
    "reviews.evidence.integrity",
    "reviews.evidence.audit",
    "reviews.evidence",
    "reviews.pages",
    "reviews.demo",
]

MIDDLEWARE = [
    "lineage_app.config.operations.logs.RequestLogMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "lineage_app.config.operations.load_limits.LoadSheddingMiddleware",
    "lineage_app.config.operations.shortcut.ShortcutMiddleware",
    "csp.middleware.CSPMiddleware",
    "lineage_app.core.web.idempotency.IdempotencyMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "lineage_app.accounts.sessions.SessionRulesMiddleware",
    "lineage_app.graph.middleware.MaskedNamesMiddleware",
    "lineage_app.core.web.kept_forms.KeptFormMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "lineage_app.core.web.middleware.RefusalMiddleware",
    "lineage_app.accounts.limited_routes.LimitMiddleware",
    "lineage_app.accounts.sso.held_forms.HeldFormMiddleware",
]

# Database

DATABASES = databases(
    env.str("DATABASE_URL", ""),
    env.str("TIEOUT_REPLICA_URL", ""),
    home=TIEOUT_HOME,
    pool_size=env.positive("TIEOUT_DATABASE_CONNECTIONS", 24),
)
DATABASE_ROUTERS = ["lineage_app.core.database.replica.Router"] if "replica" in DATABASES else []

# Background work

CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any]
if _redis_url := env.str("REDIS_URL", ""):
    if not _redis_url.startswith(("redis://", "rediss://", "redis+socket://")):
        raise ImproperlyConfigured("REDIS_URL must start with redis://, rediss:// or redis+socket://, or be unset.")
    CELERY_BROKER_URL = _redis_url
    if _redis_url.startswith("rediss://"):
        CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": "required"}  # kombu's default checks no certificate
    CELERY_BROKER_TRANSPORT_OPTIONS = {"socket_connect_timeout": 2, "socket_timeout": 30, "socket_keepalive": True}
else:
    _broker = TIEOUT_HOME / "broker"
    _broker.mkdir(exist_ok=True)
    CELERY_BROKER_URL = "filesystem://localhost"
    CELERY_BROKER_TRANSPORT = "lineage_app.config.broker:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "data_folder_in": str(_broker),
        "data_folder_out": str(_broker),
        "control_folder": str(_broker / "control"),
        "polling_interval": 0.05,
    }
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
# Celery closes the connection after each task. PostgreSQL's goes back to a pool, but SQLite's is slow to open again.
CELERY_DB_REUSE_MAX = 1000 if DATABASES["default"]["ENGINE"].endswith("sqlite3") else None
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_TASK_ROUTES = {
    "ingest.build_graph": {"queue": "ingest"},
    "journal.seal": {"queue": "seal"},
    "work.do_pending": {"queue": "replay"},
}
# The sweep: whatever a lost message or a crash left behind is picked up within seconds.
CELERY_BEAT_SCHEDULE = {name: {"task": name, "schedule": 5, "options": {"expires": 5}} for name in CELERY_TASK_ROUTES}
TIEOUT_PULSE_FILE = env.str("TIEOUT_PULSE_FILE", "")

# Notifications: silent until one of the first two is set

TIEOUT_WEBHOOK_URL = env.str("TIEOUT_WEBHOOK_URL", "")
TIEOUT_EMAIL_URL = env.str("TIEOUT_EMAIL_URL", "")
TIEOUT_WEBHOOK_SECRET = env.str("TIEOUT_WEBHOOK_SECRET", "")
TIEOUT_PUBLIC_URL = env.str("TIEOUT_PUBLIC_URL", "http://127.0.0.1:8000").rstrip("/")
DEFAULT_FROM_EMAIL = env.str("TIEOUT_EMAIL_FROM", "tieout@localhost")
EMAIL_TIMEOUT = 10
if TIEOUT_WEBHOOK_URL and not is_web_address(TIEOUT_WEBHOOK_URL):
    raise ImproperlyConfigured(
        "TIEOUT_WEBHOOK_URL must start with https:// or http://, and name a host. "
        "In a password, write / ? # [ ] as %2F %3F %23 %5B %5D."
    )
if TIEOUT_EMAIL_URL:
    if not TIEOUT_EMAIL_URL.startswith(("smtp://", "smtp+tls://", "smtp+ssl://")):
        raise ImproperlyConfigured("TIEOUT_EMAIL_URL must start with smtp://, smtp+tls:// or smtp+ssl://.")
    EMAIL_PORT = 465 if TIEOUT_EMAIL_URL.startswith("smtp+ssl://") else 25  # unless the address names one
    globals().update({name: value for name, value in env.email_url_config(TIEOUT_EMAIL_URL).items() if value})

# People

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["lineage_app.accounts.sessions.Backend"]
TIEOUT_OIDC = read_provider(env.ENVIRON)
TIEOUT_OIDC_LAPSE = timedelta(days=min(env.positive("TIEOUT_OIDC_LAPSE_DAYS", 30), 36_500))
TIEOUT_REQUIRE_TOTP = env.bool("TIEOUT_REQUIRE_TOTP", False)
TIEOUT_LOCKOUT_ATTEMPTS = env.positive("TIEOUT_LOCKOUT_ATTEMPTS", 5)
TIEOUT_LOCKOUT = timedelta(minutes=min(env.positive("TIEOUT_LOCKOUT_MINUTES", 30), 52_560_000))
TIEOUT_IDLE_MINUTES = env.positive("TIEOUT_IDLE_MINUTES", 30)
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
SESSION_COOKIE_NAME = "tieout_session"
SESSION_COOKIE_AGE = 12 * 60 * 60
CSRF_COOKIE_NAME = "tieout_csrf"
CSRF_FAILURE_VIEW = "lineage_app.core.web.kept_forms.csrf_failure"
_is_behind_https = env.bool("TIEOUT_BEHIND_HTTPS", False)
TIEOUT_PROXIES = int(env.one_of("TIEOUT_PROXIES", *("1023" if _is_behind_https else "0123")))
if _is_behind_https:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_REDIRECT = SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
    SECURE_HSTS_SECONDS = 365 * 24 * 60 * 60
    SECURE_REDIRECT_EXEMPT = [r"^healthz", r"^api/v1/"]  # an emitter would take a redirect for success

# Pages

_package = Path(__file__).resolve().parent.parent
# The wheel carries templates/ and static/ inside this package; a checkout has them beside it.
_assets = _package if (_package / "templates").is_dir() else _package.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "lineage_app.accounts.templatetags.abilities",
                "lineage_app.core.web.templatetags.display",
                "lineage_app.core.web.templatetags.form_origin",
            ],
            "context_processors": [
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "django.template.context_processors.request",
                "reviews.pages.navigation.navigation",
                "reviews.pages.alarms.alarms",
            ],
        },
    }
]
FORM_RENDERER = "lineage_app.core.web.form_renderer.Renderer"
DATA_UPLOAD_MAX_NUMBER_FIELDS = 15_000  # the form for a report has 16 fields a line
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True  # so that an installation needs no collectstatic step
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [NONE],
        **{kind: [SELF] for kind in ("script-src", "style-src", "img-src", "connect-src")},
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
    }
}

# API

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "lineage_app.accounts.authentication.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "lineage_app.core.web.negotiation.SingleFormat",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "lineage_app.core.web.api_views.explain_refusal",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Tieout API",
    "DESCRIPTION": "Send lineage and snapshots, file reports, and follow a filed number to its source rows.",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "ENUM_NAME_OVERRIDES": {
        "EditKindEnum": "reviews.filings.definitions.EditKind.choices",
        "TableUnitEnum": "reviews.filings.ledger.serializers.TABLE_UNITS",
        "StatusEnum": "reviews.filings.models.proofs.STATUSES",
        "LineStatusEnum": "reviews.filings.models.proofs.LINE_STATUSES",
    },
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
}

# Logs

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"},
        "json": {
            "()": "pythonjsonlogger.json.JsonFormatter",
            "fmt": ["levelname", "name", "process", "message"],
            "rename_fields": {"levelname": "level", "name": "logger", "exc_info": "traceback"},
            "timestamp": "time",
        },
    },
    "filters": {"context": {"()": "lineage_app.config.operations.logs.RequestContextFilter"}},
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": env.one_of("TIEOUT_LOG_FORMAT", "plain", "json"),
            "filters": ["context"],
        }
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "tieout": {"level": env.one_of("TIEOUT_LOG_LEVEL", "warning", "info").upper()},
        "tieout.start": {"level": "INFO"},
        # What sqlglot cannot parse is reported on the run, and a 4xx to whoever asked.
        "sqlglot": {"level": "CRITICAL"},
        "django.request": {"level": "ERROR"},
    },
}
