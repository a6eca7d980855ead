from django.urls import path

from trials.review import views

urlpatterns = [
    path("", views.queue, name="review"),
    path("<slug:trial_id>/", views.case, name="case"),
]
