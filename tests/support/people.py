import json
from functools import cached_property

from django.test import Client

from lineage_app.accounts.actions.tokens import add_token
from lineage_app.accounts.actions.users import add_user
from tests.support import PASSWORD


class Person:
    def __init__(self, name, roles):
        self.user = add_user(name, roles=roles, password=PASSWORD, actor=None)
        self.token = add_token(self.user, never_expires=True, actor=None)

    def api(self, method, path, body=b"", *, expect=None, **headers):
        content = body if isinstance(body, bytes) else json.dumps(body)
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        response = Client().generic(method, f"/api/v1{path}", content, "application/json", headers=headers)
        assert response.status_code in ([expect] if expect else [200, 201, 204]), response.getvalue()[:500]
        return response

    def get(self, path):
        return self.api("GET", path).json()

    @cached_property
    def browser(self):
        client = Client()
        client.force_login(self.user)
        return client

    def page(self, path, **query):
        response = self.browser.get(path, query)
        assert response.status_code == 200
        return response.getvalue().decode()


class People:
    """`people.auditor` is a user with that role, made on first use."""

    def add(self, name, *roles):
        return Person(name, roles)

    def __getattr__(self, role):
        setattr(self, role, Person(role, [role]))
        return getattr(self, role)
