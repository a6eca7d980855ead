from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from trials.accounts.views import managing, own, welcome

urlpatterns = [
    path("login/", LoginView.as_view(template_name="accounts/login.html"), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("welcome/<slug:secret>/", welcome.welcome, name="welcome"),
    path("account/", own.account, name="account"),
    path("tokens/<int:pk>/revoke/", own.revoke, name="revoke-token"),
    path("people/", managing.index, name="people"),
    path("people/<int:pk>/", managing.change, name="person"),
    path("activity/", managing.activity, name="activity"),
]
