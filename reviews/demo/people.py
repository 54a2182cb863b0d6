"""The demo bank's users, as clients of the API."""

import http.client
import json
import time
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Self

from django.core.management import CommandError

from lineage_app.accounts.actions.tokens import add_token
from lineage_app.accounts.actions.users import add_user, save_user
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Role
from lineage_app.config.server import Server


@dataclass
class Person:
    """Someone at the demo bank, who talks to the server through its API."""

    server: Server
    token: str
    password: str

    @classmethod
    def get_or_create(cls, server: Server, name: str, role: Role, password: str) -> Self:
        if (user := User.objects.filter(username=name).first()) is None:
            user = add_user(name, roles=[role], password=password, actor=None)
            if role in (Role.RISK_OFFICER, Role.AUDITOR):  # so that their evidence packs have every snapshot
                user.is_cleared = True
                save_user(user, "user_changed", actor=None)
        return cls(server, add_token(user, label="Demo loader", actor=None), password)

    def send(self, method: str, path: str, body: object = None) -> Any:
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        with closing(http.client.HTTPConnection(self.server.host, self.server.port, timeout=60)) as connection:
            connection.request(method, f"/api/v1{path}", content, {"Authorization": f"Bearer {self.token}"})
            response = connection.getresponse()
            reply = response.read()
        if response.status >= 300:
            raise CommandError(f"{method} {path} answered {response.status}: {reply.decode()}")
        return json.loads(reply) if reply else None

    def get_list(self, path: str) -> list[Any]:
        return list(self.send("GET", path)["results"])

    def approve(self, proposal: int, comment: str) -> None:
        decision = {"decision": "approve", "comment": comment, "password": self.password}
        self.send("POST", f"/proposals/{proposal}/decisions", decision)

    def sign(self, address: str, meaning: str) -> None:
        self.send("POST", address, {"meaning": meaning, "password": self.password})

    def pause(self) -> None:
        self.server.check()
        time.sleep(0.15)

    def wait_until_idle(self) -> None:
        while self.send("GET", "/status")["pending"]:
            self.pause()
