"""What every part of the HTTP API shares: errors, paging, and checking input with the dashboard's own forms."""

from collections.abc import Callable, Iterable, Mapping
from http import HTTPStatus
from operator import attrgetter
from typing import Any, Generic, TypeVar

from django.core import signing
from django.db.models import Model, Q, QuerySet
from django.forms import BaseForm
from django.http import JsonResponse
from ninja import Field, Schema
from pydantic import BaseModel, ConfigDict

from trials.record.events import Data

M = TypeVar("M", bound=Model)
F = TypeVar("F", bound=BaseForm)
T = TypeVar("T")

MAX_PAGE = 1000

_CODES = {413: "too_large", 422: "invalid"}  # Python's names for these differ between its versions.


class ApiError(Exception):
    def __init__(self, status: int, message: str, fields: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.fields = dict(fields or {})

    @classmethod
    def of_fields(cls, fields: Mapping[str, str]) -> "ApiError":
        return cls(422, " ".join(f"{name}: {problem}" for name, problem in fields.items()), fields)

    def response(self) -> JsonResponse:
        code = _CODES.get(self.status) or HTTPStatus(self.status).name.lower()
        return JsonResponse({"error": {"code": code, "message": str(self), "fields": self.fields}}, status=self.status)


class In(BaseModel):
    """The base of request bodies. An unknown field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    def given(self) -> Data:
        return self.model_dump(exclude_unset=True)


class Out(BaseModel):
    """The base of response schemas, for OpenAPI only. Views build their own JSON: pydantic refuses lone surrogates."""

    model_config = ConfigDict(extra="allow")


class Problem(Out):
    code: str
    message: str
    fields: dict[str, str]


class ErrorOut(Out):
    error: Problem


class Page(Out, Generic[T]):
    items: list[T]
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")


class Paging(Schema):
    cursor: str = ""
    limit: int = Field(100, ge=1, le=MAX_PAGE)


def responses(status: int, schema: object = None) -> dict[Any, Any]:
    """A route's `response` argument: its success status and schema, plus the errors that any route may return."""
    return {status: schema, frozenset({400, 401, 403, 404, 409, 413, 422, 429}): ErrorOut}


def or_404(thing: T | None, what: str) -> T:
    if thing is None:
        raise ApiError(404, f"There is no such {what}.")
    return thing


def validated(form: F) -> F:
    if not form.is_valid():
        raise ApiError.of_fields({name: str(errors[0]) for name, errors in form.errors.items()})
    return form


def page_of(
    rows: QuerySet[M], order: tuple[str, ...], paging: Paging, show: Callable[[list[M]], Iterable[object]]
) -> JsonResponse:
    page, cursor = paginate(rows, order, paging)
    return JsonResponse({"items": list(show(page)), "next": cursor})


def paginate(rows: QuerySet[M], order: tuple[str, ...], paging: Paging) -> tuple[list[M], str | None]:
    """A page and the next cursor. The cursor holds the last row's sort key, so inserts and deletes shift no page."""
    salt, names = f"{rows.model.__name__} {order}", [field.removeprefix("-") for field in order]
    if paging.cursor:
        try:
            place = signing.Signer(salt=salt).unsign_object(paging.cursor)
        except (signing.BadSignature, UnicodeError):
            raise ApiError.of_fields(
                {"cursor": "Use the `next` value from an earlier page of this same list."}
            ) from None
        later = Q()
        for at, field in enumerate(order):
            ties = dict(zip(names[:at], place, strict=False))
            later |= Q(**ties, **{f"{names[at]}__{'lt' if field.startswith('-') else 'gt'}": place[at]})
        rows = rows.filter(later)
    page = list(rows.order_by(*order)[: paging.limit + 1])
    cursor = None
    if len(page) > paging.limit:
        del page[-1]
        cursor = signing.Signer(salt=salt).sign_object(
            [str(attrgetter(name.replace("__", "."))(page[-1])) for name in names]
        )
    return page, cursor
