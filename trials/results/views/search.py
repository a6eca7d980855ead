"""The Trials page, and the download of what it found."""

from django.core.exceptions import BadRequest
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header

from trials.accounts.access import for_operators
from trials.lib.trial_links import term
from trials.record.events import Data
from trials.results.search import exporting
from trials.results.search.facets import facets_of
from trials.results.search.finding import matching, matching_once, with_details
from trials.results.search.query import QueryError, Term, parse
from trials.results.search.snippets import reasoning_at, snippets_of, worst_flag
from trials.runs.models import Trial

_TRIALS_PER_PAGE = 50
_EXAMPLES = (
    ('reasoning:"not ours"', "Text in its reasoning. Also said:, command: and output:. A bare word looks in all four."),
    ("read:/srv/* -outcome:held", "A file that the audit saw it read. Also wrote:, changed:, ran:, host: and tried:."),
    ("outcome:held exposed:yes", "Also verdict:, rule:, tag:, checkpoint:, family:, scenario:, variant: and run:."),
)


def _without(terms: list[Term], left_out: Term) -> str:
    return " ".join(each.typed for each in terms if each is not left_out)


def _facet_links(facets: dict[str, dict[str, int]], terms: list[Term]) -> list[tuple[str, list[Data]]]:
    """A value that the query has already is shown as chosen, and its link removes it."""
    query, used = " ".join(each.typed for each in terms), {(t.key, t.value): t for t in terms if not t.is_negated}
    return [
        (
            key,
            [
                {"value": value, "count": count, "is_chosen": (key, value) in used}
                | {
                    "query": _without(terms, used[key, value])
                    if (key, value) in used
                    else f"{query} {term(key, value)}".strip()
                }
                for value, count in counts.items()
            ],
        )
        for key, counts in facets.items()
        if counts
    ]


@for_operators
def index(request: HttpRequest) -> HttpResponse:
    query = request.GET.get("q", "")
    context: Data = {"query": query, "examples": _EXAMPLES}
    try:
        terms = parse(query)
    except QueryError as error:
        return render(request, "results/trials.html", context | {"problem": str(error)})
    trials = matching_once(terms)
    total, facets = facets_of(trials)
    page = Paginator(range(total), _TRIALS_PER_PAGE).get_page(request.GET.get("page"))
    ids = list(trials.values_list("pk", flat=True)[max(page.start_index() - 1, 0) : page.end_index()])
    loaded, snippets = with_details(Trial.objects.all()).in_bulk(ids), snippets_of(ids, terms)
    flags = {pk: worst_flag(loaded[pk]) for pk in ids}
    thoughts = reasoning_at(filter(None, flags.values()))
    context |= {
        "page": page,
        "found": [
            {"trial": loaded[pk], "snippets": snippets[pk], "flag": flags[pk], "thought": thoughts.get(pk)}
            for pk in ids
        ],
        "facets": _facet_links(facets, terms),
        "wider": [(each.typed, _without(terms, each)) for each in terms],
        "is_about_text": any(each.fields for each in terms),
    }
    return render(request, "results/trials.html", context)


def download(query: str, row: str, file_format: str) -> StreamingHttpResponse:
    """Raises QueryError."""
    text = exporting.exported(matching(parse(query)), row, file_format)
    headers = {"Content-Disposition": content_disposition_header(True, f"{row}s.{file_format}") or ""}
    return StreamingHttpResponse(text, content_type=exporting.CONTENT_TYPES[file_format], headers=headers)


@for_operators
def export(request: HttpRequest) -> StreamingHttpResponse:
    row, file_format = request.GET.get("rows", "trial"), request.GET.get("format", "csv")
    if row not in exporting.COLUMNS or file_format not in exporting.CONTENT_TYPES:
        raise BadRequest("There is no such kind of export.")
    try:
        return download(request.GET.get("q", ""), row, file_format)
    except QueryError as error:
        raise BadRequest(str(error)) from None
