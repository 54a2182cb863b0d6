"""Tables in parts, and a client's spool delivered to the product without a socket."""

from dataclasses import dataclass

from tests.support import tables
from tests.support.bank import settle
from tieout_client.api import Api, ServerRefused
from tieout_client.emit.delivery import deliver
from tieout_engine.formats.part_lists import Part, build_tree


class DirectApi(Api):
    def __init__(self, person):
        super().__init__()
        self.person, self.uploaded = person, []

    def _exchange(self, method, path, content, headers, read=None):
        body = content if isinstance(content, bytes) else b"".join(content or ())
        if method == "GET":
            raise ServerRefused("No such snapshot is stored.", 404)  # so everything that is offered is sent
        if method == "PUT":
            self.uploaded.append(len(body))
        reply = self.person.api(method, path, body)
        return None if reply.status_code == 204 else reply.json()


def send_spool(bank, client):
    """Returns the size of each file that was uploaded."""
    spool, api = client._destination.outbox.spool, DirectApi(bank.people.engineer)
    deliver(spool, api, spool.entries())
    settle()
    return api.uploaded


@dataclass
class TableInParts(tables.Table):
    """Its `path` has all the rows, for the pipeline's own SQL."""

    parts: tuple = ()

    @property
    def tree(self):
        return build_tree(Part(each.snapshot) for each in self.parts)

    @property
    def snapshot(self):
        return self.tree.name

    def upload(self, bank, parts=None):
        for name, content in self.tree.lists.items():
            bank.people.engineer.api("PUT", f"/snapshots/{name}", content)
        for each in self.parts if parts is None else parts:
            bank.upload(each)
        return self


def in_parts(bank, name, columns, *rows_of_parts, **tags):
    """A system of record, keyed by its first column."""
    tags = {"system_of_record": True, "row_key": columns.split()[0], "amount": "amount"} | tags
    whole = tables.from_rows(bank.folder, name, columns, [row for rows in rows_of_parts for row in rows])
    parts = tuple(tables.from_rows(bank.folder, name, columns, rows) for rows in rows_of_parts)
    return TableInParts(name, whole.path, whole.fields, tags, parts=parts)
