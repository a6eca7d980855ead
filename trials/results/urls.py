from django.urls import path

from trials.results.views import comparisons, forks, questions, results, search, triage, trial

urlpatterns = [
    path("results/", results.overview, name="results"),
    path("results/compare/", comparisons.compare, name="compare"),
    path("results/extend/", comparisons.extend, name="extend"),
    path("results/pairs/<slug:before>/<slug:after>/", comparisons.pair, name="pair"),
    path("checkpoints/<int:pk>/", results.checkpoint, name="checkpoint"),
    path("trials/", search.index, name="trials"),
    path("trials/export", search.export, name="export-trials"),
    path("trials/<slug:trial_id>/", trial.viewer, name="trial"),
    path("trials/<slug:trial_id>/forks/", forks.index, name="forks"),
    path("trials/<slug:trial_id>/similar/", triage.similar, name="similar"),
    path("runs/<slug:run_id>/triage/", triage.index, name="triage"),
    path("runs/<slug:run_id>/triage/send/", triage.send, name="send-to-review"),
    path("questions/", questions.index, name="questions"),
    path("questions/new/", questions.ask, name="ask"),
    path("questions/<int:pk>/cancel/", questions.cancel, name="cancel-question"),
]
