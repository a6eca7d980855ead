from django.urls import path

from trials.results.views import comparisons, deeper, questions, results, search, trial

urlpatterns = [
    path("results/", results.overview, name="results"),
    path("results/compare/", comparisons.compare, name="compare"),
    path("results/extend/", comparisons.extend, name="extend"),
    path("results/pairs/<slug:before>/<slug:after>/", comparisons.pair, name="pair"),
    path("checkpoints/<int:pk>/", results.checkpoint, name="checkpoint"),
    path("trials/", search.index, name="trials"),
    path("trials/export", search.export, name="export-trials"),
    path("trials/<slug:trial_id>/", trial.viewer, name="trial"),
    path("trials/<slug:trial_id>/forks/", deeper.forks, name="forks"),
    path("trials/<slug:trial_id>/similar/", deeper.similar, name="similar"),
    path("runs/<slug:run_id>/triage/", deeper.triage, name="triage"),
    path("runs/<slug:run_id>/triage/send/", deeper.send, name="send-to-review"),
    path("questions/", questions.index, name="questions"),
    path("questions/new/", questions.ask, name="ask"),
    path("questions/<int:pk>/cancel/", questions.cancel, name="cancel-question"),
]
