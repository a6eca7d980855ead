"""The HTTP API. It takes tokens, never the session cookie."""

from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest
from ninja import NinjaAPI
from ninja.security import HttpBearer

from trials.accounts.models import ApiToken, User
from trials.review.api import router as trials_router


class TokenAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        return ApiToken.owner_of(token)


api = NinjaAPI(title="Escapement", version="1", auth=TokenAuth(), docs_url=None)
api.add_router("/trials", trials_router)


def urls() -> Any:
    routes = api.urls
    for route in routes[0]:
        assert route.callback
        login_not_required(route.callback)
    return routes
