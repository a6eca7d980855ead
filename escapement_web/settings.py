"""Settings. Everything that an installation may change comes from the environment: see docs/reference/settings.md."""

from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from escapement_web.config.assets import find_assets, find_ninja_static
from escapement_web.config.database import database_settings
from escapement_web.config.environment import (
    backend_name,
    env,
    json_object,
    origin,
    path_list,
    positive_int,
    rule_package_names,
    service_url,
)
from escapement_web.config.home import find_home, load_secrets
from sandbox.sink.upstream.hosts import host_map, package_hosts

ASSETS = find_assets()
IMPORT_ROOT = Path(__file__).resolve().parents[1]  # The folder from which a child process can import this package.
HOME = find_home()
SECRETS_FILE: Path = env("ESCAPEMENT_SECRETS_FILE", Path, HOME / "secrets.json")
_secrets = load_secrets(SECRETS_FILE)
SECRET_KEY = _secrets["session_key"]
ENCRYPTION_KEY = _secrets["encryption_key"]
SIGNING_KEY = _secrets["signing_key"]

PUBLIC_URL: str = env("ESCAPEMENT_URL", origin, "")
SCENARIO_FOLDERS: list[Path] = env("ESCAPEMENT_SCENARIOS", path_list, [])
SANDBOX: str = env("ESCAPEMENT_SANDBOX", backend_name, "")
RULE_PACKAGES: list[str] = env("ESCAPEMENT_RULES", rule_package_names, [])
REDIS_URL = service_url("REDIS_URL", "redis", "rediss")
WORKERS: int = env("ESCAPEMENT_WORKERS", positive_int, 8)
LEASE_SECONDS: int = env("ESCAPEMENT_LEASE_SECONDS", positive_int, 15)
STORAGE_TIMEOUT: int = env("ESCAPEMENT_STORAGE_PATIENCE_SECONDS", positive_int, 60)
REQUESTS_PER_MINUTE: int = env("ESCAPEMENT_REQUESTS_PER_MINUTE", positive_int, 12_000)

# The sink reads these two itself. They are read here so that a bad value is reported at start.
env("ESCAPEMENT_PACKAGE_HOSTS", package_hosts, ())
env("ESCAPEMENT_HOST_MAP", host_map, {})

DEBUG = False
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
if _public_host := urlsplit(PUBLIC_URL).hostname:
    ALLOWED_HOSTS.append(_public_host)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if PUBLIC_URL.startswith("https:"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_HSTS_SECONDS = 365 * 86_400
    SILENCED_SYSTEM_CHECKS = [
        # The proxy redirects to HTTPS. A redirect here would loop behind one that sends no X-Forwarded-Proto.
        "security.W008",
        # HSTS for subdomains, and its preloading, bind hosts that are not this server's.
        "security.W005",
        "security.W021",
    ]

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.forms",
    "axes",
    "django_htmx",
    "escapement_web",
    "trials.accounts",
    "trials.runs",
    "trials.review",
    "trials.results",
    "trials.register",
    "trials.exchange",
]
MIDDLEWARE = [
    "escapement_web.http.backpressure.paced_responses",
    "django.middleware.security.SecurityMiddleware",
    "escapement_web.http.csp.content_security_policy",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "escapement_web.http.rate_limit.note_caller",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "escapement_web.urls"
FORM_RENDERER = "trials.lib.forms.Renderer"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "django.templatetags.static",
                "trials.exchange.template_tags",
                "trials.lib.filters",
                "trials.lib.glossary",
                "trials.lib.plots",
                "trials.lib.trial_links",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

DATABASES = {"default": database_settings(HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

CHANNEL_LAYERS: dict[str, Any] = {
    "default": {"BACKEND": "channels.layers.InMemoryChannelLayer", "CONFIG": {"capacity": 2000}}
}
if REDIS_URL:
    # `RedisChannelLayer`, the usual choice, drops idle sockets under redis-py 8.
    _layer = "channels_redis.pubsub.RedisPubSubChannelLayer"
    CHANNEL_LAYERS = {"default": {"BACKEND": _layer, "CONFIG": {"hosts": [REDIS_URL], "prefix": "escapement"}}}

_storage = env.str("ESCAPEMENT_STORAGE", "")
_storage_options = env("ESCAPEMENT_STORAGE_OPTIONS", json_object, {})
STORAGES = {
    "default": {
        "BACKEND": _storage or "trials.lib.storage.AtomicFileStorage",
        "OPTIONS": ({} if _storage else {"location": HOME / "blobs"}) | _storage_options,
    },
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static", find_ninja_static()]
STATICFILES_FINDERS = [
    "django.contrib.staticfiles.finders.FileSystemFinder",
    "django.contrib.staticfiles.finders.AppDirectoriesFinder",
    "escapement_web.config.static_finders.PlotlyFinder",
]
WHITENOISE_USE_FINDERS = True  # So that `collectstatic` is never needed.
WHITENOISE_MAX_AGE = 0

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"} for name in ("MinimumLength", "CommonPassword")
]
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
# Lock out by name and address together: users behind a proxy share an address, and must not lock each other out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True
AXES_LOCKOUT_TEMPLATE = "accounts/locked.html"
LOGIN_URL = LOGOUT_REDIRECT_URL = "/login/"
LOGIN_REDIRECT_URL = "/"

TIME_ZONE = "UTC"
USE_TZ = True
USE_I18N = False

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {
            "class": "escapement_web.config.log_redaction.Formatter",
            "format": "{asctime} {levelname} {name}: {message}",
            "style": "{",
        }
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}, "django.security.DisallowedHost": {"level": "CRITICAL"}},
}
