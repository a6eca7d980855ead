from django.urls import path

from trials.register import publish_views, views

urlpatterns = [
    path("register/", views.index, name="register"),
    path("register/index.json", views.index_json, name="register-json"),
    path("register/entries/<int:number>/", views.entry, name="entry"),
    path("register/entries/<int:number>.json", views.entry_json, name="entry-json"),
    path("publish/", publish_views.candidates, name="publish"),
    path("publish/<int:pk>/", publish_views.preview, name="preview-entry"),
]
