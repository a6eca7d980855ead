"""The API's route for operators' own questions."""

from django.http import HttpRequest, JsonResponse
from ninja import Router
from pydantic import Field

from trials.accounts.api import OPERATORS, caller
from trials.lib.api import ApiError, In, Out, responses, validated
from trials.results.search.finding import matching
from trials.results.search.query import QueryError, parse
from trials.runs.forms.question import QuestionForm
from trials.runs.judging import questions

router = Router(auth=OPERATORS, tags=["review"])


class QuestionIn(In):
    text: str
    name: str
    judge: str = Field(description="A checkpoint's label.")
    trials: str = Field(description="A query, as for `GET trials`.")
    ask: bool = Field(False, description="Without it, only the estimate is returned.")


@router.post("/questions", response=responses(200, Out))
def ask_question(request: HttpRequest, given: QuestionIn) -> JsonResponse:
    """Returns the `estimate` of the cost. The answers appear in `GET trials?q=answer:NAME`, as `model_labelled`."""
    question = validated(QuestionForm(given.given())).question
    try:
        trials = matching(parse(given.trials))
    except QueryError as error:
        raise ApiError.of_fields({"trials": str(error)}) from None
    estimate = questions.estimate(question, trials)
    return JsonResponse(
        {"estimate": estimate, "queued": questions.ask(question, trials, caller(request)) if given.ask else 0}
    )
