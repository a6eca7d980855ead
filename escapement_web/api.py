"""Assembles the HTTP API from the apps' routers, and turns every error into the same JSON shape."""

import functools
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import BadRequest, RequestDataTooBig, SuspiciousOperation, TooManyFilesSent
from django.http import Http404, HttpRequest, HttpResponse
from django.http.multipartparser import MultiPartParserError
from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt
from ninja import Swagger, errors

from escapement_web.api_parameters import StrictAPI
from trials.accounts import api as accounts
from trials.exchange import api as exchange
from trials.lib.api import ApiError
from trials.register import api as register
from trials.results.api import comparisons, forks, questions, search, triage
from trials.review import api as review
from trials.runs.api import annotations, checkpoints, harnesses, runs, scenarios, trials


class _Documentation(Swagger):
    """Ninja uses `template_cdn` when it is not an installed app. Our template loads no script from a CDN."""

    template_cdn = str(settings.ASSETS / "templates" / Swagger.template)


api = StrictAPI(
    title="Escapement",
    version="1",
    description=(
        "Make a token on your account page, and send it as `Authorization: Bearer <token>`.\n\n"
        "A query parameter, field or body that a route does not list is refused with 422, and so is a repeated one. "
        "Only a verdict accepts unknown fields, and its answer then names them in `warnings`."
    ),
    docs=_Documentation({"validatorUrl": None}),
)
# `search` is before `trials`, so that /trials/export is not read as a trial's id.
for part in (
    accounts,
    checkpoints,
    scenarios,
    runs,
    harnesses,
    search,
    comparisons,
    forks,
    questions,
    triage,
    trials,
    annotations,
    review,
    register,
    exchange,
):
    api.add_router("", part.router)


def _field_of(problem: dict[str, Any]) -> str:
    """The field's path, without Ninja's wrapper names. An unknown field keeps its name, even if that is a wrapper's."""
    if problem["type"] == "extra_forbidden":
        return str(problem["loc"][-1])
    return ".".join(str(part) for part in problem["loc"] if part not in _WRAPPERS) or "body"


def _as_api_error(error: Exception) -> ApiError:
    if isinstance(error, errors.ValidationError):
        return ApiError.of_fields({_field_of(problem): problem["msg"] for problem in error.errors})
    if isinstance(error, errors.AuthenticationError):
        return ApiError(401, "Send a valid token as `Authorization: Bearer <token>`.")
    if isinstance(error, errors.HttpError):
        return ApiError(error.status_code, "The body is not JSON." if error.status_code == 400 else str(error))
    if isinstance(error, Http404):
        return ApiError(404, "The requested object does not exist.")
    if isinstance(error, RequestDataTooBig):
        return ApiError(400, f"The body is over {settings.DATA_UPLOAD_MAX_MEMORY_SIZE / 2**20:g} MiB.")
    if isinstance(error, TooManyFilesSent):
        return ApiError(400, f"One upload has at most {settings.DATA_UPLOAD_MAX_NUMBER_FILES} files.")
    return error if isinstance(error, ApiError) else ApiError(400, f"The request cannot be read: {error}")


_WRAPPERS = ("body", "query", "path", "header", "form", "file", "given", "paging", "filters")

for kind in (
    *(ApiError, errors.ValidationError, errors.AuthenticationError, errors.HttpError),
    *(Http404, BadRequest, SuspiciousOperation, MultiPartParserError),
):
    api.add_exception_handler(kind, lambda _request, error: _as_api_error(error).response())  # type: ignore[arg-type]


def _guarded(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Exempts an API view from the session login, refuses a NUL in the URL, and answers a wrong method in JSON."""

    @login_not_required
    @functools.wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if "%00" in request.get_full_path() or "\0" in request.META.get("QUERY_STRING", ""):
            return ApiError(400, "The URL contains a NUL character.").response()
        response = view(request, *args, **kwargs)
        if response.status_code != 405:
            return response
        refusal = ApiError(405, f"This route takes {response['Allow']}.").response()
        refusal["Allow"] = response["Allow"]
        return refusal

    return guarded


@csrf_exempt  # This view changes nothing, and a POST would otherwise get Django's CSRF page instead of JSON.
def _unknown_route(request: HttpRequest) -> HttpResponse:
    return ApiError(404, "There is no such route. /api/v1/docs lists them.").response()


def urls() -> Any:
    routes, *names = api.urls
    routes = [path("", _unknown_route, name="api-root"), *routes, re_path("", _unknown_route)]
    for route in routes:
        assert route.callback
        route.callback = _guarded(route.callback)
    return routes, *names
