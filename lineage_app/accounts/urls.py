from django.contrib.auth.decorators import login_not_required
from django.urls import path

from lineage_app.accounts.views import access_requests, own_account, people, sign_in

urlpatterns = [
    path("sign-in", sign_in.sign_in, name="sign-in"),
    path("sign-in/code", sign_in.code, name="sign-in-code"),
    path("sign-in/activate", sign_in.activate, name="activate"),
    path("sign-in/sso", sign_in.sso_start, name="sso"),
    path("sign-in/sso/return", sign_in.sso_callback, name="sso-return"),
    path("sign-out", login_not_required(sign_in.SignOutView.as_view()), name="sign-out"),
    path("account/tokens", own_account.tokens, name="tokens"),
    path("account/tokens/<int:token_id>/revoke", own_account.revoke, name="revoke-token"),
    path("account/password", own_account.password, name="password"),
    path("account/authenticator", own_account.authenticator, name="authenticator"),
    path("people", people.people, name="people"),
    path("people/<int:user_id>", people.person, name="person"),
    path("people/<int:user_id>/limit", people.limit, name="limit-access"),
    path("people/<int:user_id>/unlock", people.unlock, name="unlock"),
    path("people/<int:user_id>/reset", people.reset, name="reset-person"),
    path("access-requests", access_requests.request_list, name="access-requests"),
    path("access-requests/<int:request_id>", access_requests.access_request, name="access-request"),
    path("access-requests/<int:request_id>/refuse", access_requests.refuse, name="refuse-access"),
]
