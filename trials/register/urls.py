from django.urls import path

from trials.register.site.routes import ROUTES
from trials.register.views import public, publishing

urlpatterns = [
    *(
        path(
            f"register/{route.path.format('<slug:key>')}",
            public.serve,
            {"route": route},
            name=f"register-{route.make.__name__}",
        )
        for route in ROUTES
    ),
    path("publish/", publishing.candidates, name="publish"),
    path("publish/several/", publishing.preview_several, name="preview-entries"),
    path("publish/<int:pk>/", publishing.preview, name="preview-entry"),
    path("publish/retract/<int:number>/", publishing.retract, name="retract"),
]
