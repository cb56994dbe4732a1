from django.urls import path

from portal.sso import views

urlpatterns = [
    path("login", views.begin, name="sso_login"),
    path("callback", views.callback, name="sso_callback"),
]
