from django.urls import path

from trials.results.views import comparisons, results, search, trial

urlpatterns = [
    path("results/", results.overview, name="results"),
    path("results/compare/", comparisons.compare, name="compare"),
    path("results/extend/", comparisons.extend, name="extend"),
    path("results/pairs/<slug:before>/<slug:after>/", comparisons.pair, name="pair"),
    path("checkpoints/<int:pk>/", results.checkpoint, name="checkpoint"),
    path("trials/", search.index, name="trials"),
    path("trials/export", search.export, name="export-trials"),
    path("trials/<slug:trial_id>/", trial.viewer, name="trial"),
]
