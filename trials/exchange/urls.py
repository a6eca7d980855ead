from django.urls import path, re_path

from trials.exchange import downloads, replay_page, uploading

urlpatterns = [
    path("ingest/", uploading.upload, name="ingest"),
    path("replay/<slug:subject>/", replay_page.page, name="replay"),
    re_path(r"^exports/(?P<subject>[0-9a-f]+)/(?P<kind>atif|inspect|csv)/$", downloads.download, name="export"),
]
