"""Each target reads bytes as the product does, and may raise nothing but a refusal."""

import gzip
import io
import json
import tempfile
import zipfile
import zlib
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path

from pyroaring import BitMap64

from lineage_app.formats import dbt
from lineage_app.formats.filed_files.definitions import read_definition
from lineage_app.formats.filed_files.statements import Options
from lineage_app.formats.filed_files.values import read_filed_values
from lineage_app.formats.formulas.equations import equations_in
from lineage_app.formats.formulas.lists import read_edit_list
from lineage_app.formats.formulas.syntax import parse
from lineage_app.formats.openlineage import read_event
from lineage_app.formats.run_log_sheets.rows import Namespaces
from lineage_app.formats.run_log_sheets.runs import has_headings, run_logs_in
from lineage_app.formats.run_logs import read_run_log
from lineage_app.formats.secrets.masker import Masker
from lineage_app.snapshots.lakes.deletion_vectors import MAGIC, vector_at
from tests.filings.filed_files import files
from tests.fuzz import seeds
from tieout_engine.formats import json_text, part_lists
from tieout_engine.formats.csv_snapshots import read_csv
from tieout_engine.formats.encodings import encoding_of
from tieout_engine.formats.event_files import events_in
from tieout_engine.formats.nodes import Node
from tieout_engine.formats.notations.conventions import DateParser, NumberParser, TimeParser
from tieout_engine.names import Field
from tieout_engine.workbooks import views
from tieout_engine.workbooks.analysis import analyse
from tieout_engine.workbooks.layout import layout_of
from tieout_engine.workbooks.logic import logic_of
from tieout_engine.workbooks.reading import read_book
from tieout_engine.workbooks.runs import Run

NOW = datetime(2026, 10, 1, tzinfo=UTC)


def events(content):
    document = json_text.read_object(content)
    json_text.canonical(document)
    (read_run_log if "run_id" in document else read_event)(document, received_at=NOW)


def masking(content):
    document = json_text.read_object(content)
    assert json_text.read_object(Masker(lambda: b"a key").stored(content)).keys() == document.keys()


def event_files(content):
    for name in ("events.jsonl", "scheduler.log"):
        list(events_in(io.BytesIO(content), name))
    list(json_text.array_items(content))


def dbt_artifacts(content):
    root = Node(json_text.read_object(content))
    parts = (Node(root[name].value) for name in ("manifest", "results", "catalog"))
    artifacts = dbt.Artifacts(*parts, "warehouse", "dbt", lambda name, script: [])
    artifacts.table_names()
    json.dumps(list(artifacts.events()))


def csv_snapshots(content):
    with tempfile.NamedTemporaryFile() as file:
        (path := Path(file.name)).write_bytes(content)
        with read_csv(path, ["id", "amount"] if len(content) % 2 else [], encoding_of(io.BytesIO(content))) as table:
            cells = [(line, text.strip()) for line, fields in table.rows for text in fields]
    for column in (NumberParser(2, is_comma_separated=True), DateParser(), TimeParser()):
        for line, text in cells:
            column.see(line, text)
        for _, text in () if column.doubt else cells:
            assert bool(column.respell(text)) == bool(column.readings(text))


def lists_of_parts(content):
    listed = part_lists.decode(content)
    tree = part_lists.build_tree(listed.parts, listed.columns)
    lists = {name: part_lists.decode(each) for name, each in tree.lists.items()}
    leaves = part_lists.expand(lists[tree.name], lambda part: lists.get(part.name)).leaves
    assert tuple(leaf.part for leaf in leaves if leaf.part.name) == listed.parts


def deletion_vectors(content):
    """The first byte is the count. The checksum is made right, since hardly any change would leave it so."""
    count, vector = int.from_bytes(content[:1]), content[1:]
    framed = len(vector).to_bytes(4) + vector + zlib.crc32(vector).to_bytes(4)
    with suppress(ValueError):  # its caller makes a refusal of that
        positions = list(vector_at(framed, 0, count))
        assert (positions, len(positions)) == (sorted(set(positions)), count)


def run_log_sheets(content):
    has_headings(content)
    for _, found in run_logs_in(content, Namespaces()):
        if not found.problem:
            events(found.content)


def filed_files(content):
    options = Options(period=date(2026, 9, 30), unit="thousands", filer="77001") if len(content) % 2 else Options()
    read_filed_values(content, files.LINES, options)


def definitions(content):
    read_definition(content)


def edit_lists(content):
    for listed in read_edit_list(content):
        list(equations_in(parse(listed.cells["formula"]).root))


def workbooks(content):
    """The bytes are a sheet's XML, since hardly any change to a zip leaves it whole."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, part in (seeds.WORKBOOK | {seeds.SHEET_PART: content}).items():
            archive.writestr(name, part)
    run_log_sheets(packed.getvalue())


def workbook_hops(content):
    """The first byte chooses a part of a report's workbook, and the rest is that part's XML."""
    changed = seeds.REPORT_PARTS[int.from_bytes(content[:1]) % len(seeds.REPORT_PARTS)]
    with tempfile.TemporaryDirectory() as folder:
        with zipfile.ZipFile(path := Path(folder, "report.xlsx"), "w") as archive:
            for name, part in (seeds.REPORT | {changed: content[1:]}).items():
                archive.writestr(name, part)
        book = read_book(path)
        views.preview(book, rows=30, columns=12)
        layout = layout_of(book, [["loans"]], {})
        logic_of(book, layout, [["loans"]], "2026-09-30")
        analyse(book, {}, Run([], [], weights_path=f"{folder}/weights.csv"))


_JSON = [json.dumps(each).encode() for each in (seeds.EVENT, seeds.RUN_LOG)]
_LINES = b"\n".join(_JSON)
_EVENT_FILES = [_LINES, b"INFO " + _LINES, gzip.compress(_LINES), _LINES.decode().encode("utf-16")]
_PART = part_lists.Part(f"sha256:{'0' * 64}", "a/0", (part_lists.Constant("a", "DATE", None),), renamed=(("b", "c"),))
_LIST = part_lists.PartList((_PART,) * 5, (Field("c", "DECIMAL(9,2)"),))
_VECTORS = [BitMap64([0, 2, 2**32 + 1]), BitMap64(range(5, 200))]
TARGETS = {
    events: _JSON,
    masking: _JSON,
    event_files: [*_EVENT_FILES, json.dumps([seeds.RUN_LOG] * 2, indent=1).encode()],
    dbt_artifacts: [json.dumps(seeds.DBT).encode()],
    csv_snapshots: [seeds.SNAPSHOT.encode(encoding) for encoding in ("utf-8", "utf-16", "cp1252")],
    lists_of_parts: [_LIST.encoded()],
    deletion_vectors: [bytes([len(each)]) + MAGIC + each.serialize() for each in _VECTORS],
    run_log_sheets: [seeds.SHEET.encode(), seeds.SHEET.encode("utf-16")],
    filed_files: [each.encode() for each in (files.TABLE, files.SDF, files.XBRL, files.BULK)],
    definitions: [seeds.DEFINITION.encode()],
    edit_lists: [
        b"Id,Kind,Formula\nV1,validity,\"If(Exists(cc:A[-P1Y/12-end]), Abs(cc:A - cc:B) <= 1e3, y:C = 'x')\"\n"
    ],
    workbooks: [seeds.WORKBOOK[seeds.SHEET_PART]],
    workbook_hops: [bytes([n]) + seeds.REPORT[name] for n, name in enumerate(seeds.REPORT_PARTS)],
}
