from django.urls import path

from trials.review.views import cases, changes, quality

urlpatterns = [
    path("review/", cases.index, name="review"),
    path("review/next/", cases.next_case, name="next-case"),
    path("review/groups/<slug:pattern>/", cases.group, name="group"),
    path("review/<slug:trial_id>/", cases.case, name="case"),
    path("review/<slug:trial_id>/opinion/", cases.opinion, name="opinion"),
    path("review/<slug:trial_id>/flags/", cases.flag, name="flag-by-hand"),
    path("trials/<slug:trial_id>/changes/", changes.changes, name="changes"),
    path("quality/", quality.index, name="quality"),
    path("quality/rejudge/", quality.rejudge, name="rejudge"),
]
