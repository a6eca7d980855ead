"""Every route needs a login unless its view is marked `login_not_required`."""

from django.urls import include, path

from escapement_web import api, views

urlpatterns = [
    path("", views.dashboard, name="dashboard"),
    path("healthz", views.health),
    path("api/v1/", api.urls()),
    path("", include("trials.review.urls")),
    path("", include("trials.results.urls")),
    path("", include("trials.register.urls")),
    path("", include("trials.exchange.urls")),
    path("", include("trials.accounts.urls")),
    path("", include("trials.runs.urls")),
]
