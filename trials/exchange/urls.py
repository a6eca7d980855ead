from django.urls import path

from trials.exchange import uploading

urlpatterns = [
    path("ingest/", uploading.upload, name="ingest"),
]
