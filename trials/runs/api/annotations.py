"""The API's routes for a trial's tags and comments. They may name the checkpoint, so they are for operators."""

from django.http import HttpRequest, JsonResponse
from ninja import Query, Router

from trials.accounts.api import OPERATORS, caller
from trials.lib.api import In, Out, Page, Paging, page_of, responses, validated
from trials.record.events import Data
from trials.runs.api.trials import find_trial
from trials.runs.forms.annotations import CommentForm, TagsForm
from trials.runs.models import Comment

router = Router(auth=OPERATORS, tags=["trials"])


class TagsIn(In):
    tags: list[str]


class TagsOut(Out):
    tags: list[str]


class CommentIn(In):
    text: str


class CommentOut(Out):
    author: str
    text: str
    created_at: str


def _json(comment: Comment) -> Data:
    return {"author": comment.author.username, "text": comment.text, "created_at": comment.created_at.isoformat()}


@router.get("/trials/{trial_id}/tags", response=responses(200, TagsOut))
def get_tags(request: HttpRequest, trial_id: str) -> JsonResponse:
    return JsonResponse({"tags": [tag.name for tag in find_trial(trial_id).tags.all()]})


@router.put("/trials/{trial_id}/tags", response=responses(200, TagsOut))
def set_tags(request: HttpRequest, trial_id: str, given: TagsIn) -> JsonResponse:
    """Replaces the trial's tags. A tag is one word, and is kept in lower case."""
    validated(TagsForm({"tags": " ".join(given.tags)})).save(find_trial(trial_id))
    return get_tags(request, trial_id)


@router.get("/trials/{trial_id}/comments", response=responses(200, Page[CommentOut]))
def list_comments(request: HttpRequest, trial_id: str, paging: Query[Paging]) -> JsonResponse:
    comments = find_trial(trial_id).comments.select_related("author")
    return page_of(comments, ("id",), paging, lambda page: map(_json, page))


@router.post("/trials/{trial_id}/comments", response=responses(201, CommentOut))
def add_comment(request: HttpRequest, trial_id: str, given: CommentIn) -> JsonResponse:
    comment = validated(CommentForm(given.given())).save(find_trial(trial_id), caller(request))
    return JsonResponse(_json(comment), status=201)
