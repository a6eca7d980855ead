from django.urls import path, re_path

from trials.exchange import downloads, uploading

urlpatterns = [
    path("ingest/", uploading.upload, name="ingest"),
    re_path(r"^exports/(?P<subject>[0-9a-f]+)/(?P<kind>atif|inspect|csv)/$", downloads.download, name="export"),
]
