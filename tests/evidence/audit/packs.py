"""Downloading an audit pack, and reading its workbook with another library than wrote it."""

import io

import openpyxl

from tests.evidence.packs import Downloaded, members_of, zipped
from tests.support.bank import settle
from tieout_client import audit

ALWAYS = {"first": "2020-01-01", "last": "2099-12-31"}


def sheets_in(workbook):
    """Returns each sheet's rows by its name, and each row's values by their headings."""
    found = {}
    for sheet in openpyxl.load_workbook(io.BytesIO(workbook)):
        header, *rows = sheet.values
        found[sheet.title] = [dict(zip(header, row, strict=True)) for row in rows]
    return found


class DownloadedAudit(Downloaded):
    def __init__(self, reader, folder, **days):
        self.path = f"/audit/packs/{reader.api('POST', '/audit/packs', ALWAYS | days, expect=201).json()['id']}.zip"
        reader.api("GET", self.path, expect=202)
        settle()
        self.content = reader.api("GET", self.path, expect=200).getvalue()
        self.members, self.folder = members_of(self.content), folder
        self.sheets = sheets_in(self.members[audit.WORKBOOK])
        (folder / "key.txt").write_bytes(reader.api("GET", "/journal/key").content)

    def rows(self, sheet, *headings, **wanted):
        rows = (row for row in self.sheets[sheet] if wanted.items() <= row.items())
        return [tuple(row[each] for each in headings) if len(headings) > 1 else row[headings[0]] for row in rows]

    def with_lines(self, name, change):
        return {name: b"".join(change(self.members[name].splitlines(keepends=True)))}

    def with_part(self, name, change):
        parts = members_of(self.members[audit.WORKBOOK])
        changed = change(parts.get(name, b"").decode()).encode()
        assert changed != parts.get(name)
        return {audit.WORKBOOK: zipped(parts | {name: changed})}
