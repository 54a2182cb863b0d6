"""A list of parts is read as one table."""

import datetime
import hashlib
import random
from decimal import Decimal

import pyarrow
import pyarrow.parquet
import pytest

from tests.support.tables import from_query
from tieout_engine.backends.base import Limits
from tieout_engine.errors import BadInput
from tieout_engine.formats import part_lists
from tieout_engine.formats.csv_snapshots import simple_rows
from tieout_engine.formats.part_lists import Constant, Part, PartList, build_tree, decode
from tieout_engine.names import Field
from tieout_engine.store import FolderStore
from tieout_engine.tables import conversion, parquet_files, part_layouts, parts
from tieout_engine.tables.contents import open_content
from tieout_engine.traces import Table
from tieout_engine.verdicts import Status, Unproven
from tieout_engine.workspace import workspace

pytestmark = pytest.mark.many_cases


class Shelf:
    def __init__(self, space):
        self.space, self.store = space, space.store

    def file(self, content):
        (draft := self.store.folder / "draft").write_bytes(content)
        return self.store.add(draft)

    def part(self, sql, suffix="parquet", **described):
        return Part(self.store.add(from_query(self.store.folder, "part", sql, suffix=suffix).path), **described)

    def listed(self, entries, columns=()):
        tree = build_tree(entries, [Field(*each) for each in columns])
        for content in tree.lists.values():
            self.file(content)
        return tree.name

    def open(self, name, fields=(), **options):
        return open_content(Table(1, "key", "bank", "loans", name, True, list(fields), []), self.space, **options)

    def rows(self, content, time_zone="UTC"):
        self.space.open(files=[content.path], time_zone=time_zone)
        columns = [*map(content.value, range(len(content.names))), "file_row_number", parts.ENTRY]
        return list(map(tuple, self.space.rows(f"FROM {content.select(columns)}")))

    def refusal(self, name):
        with pytest.raises(Unproven) as raised:
            self.open(name)
        return raised.value.verdict


@pytest.fixture
def shelf(tmp_path):
    with workspace(FolderStore(tmp_path), Limits()) as space:
        yield Shelf(space)


@pytest.fixture(params=["in place", "joined"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(parts, "FEW_PARTS", 1000 if request.param == "in place" else 0)


def named(number):
    return Part(f"sha256:{hashlib.sha256(str(number).encode()).hexdigest()}")


def test_rows_are_numbered_through_the_parts_and_know_their_entry(shelf, either_way):
    first, other_order = (
        shelf.part("SELECT 1 id, 'a' AS t UNION ALL SELECT 2, 'b'"),
        shelf.part("SELECT 'c' AS T, 3 id"),
    )
    empty, inner = shelf.part("SELECT 0 id, '' AS t LIMIT 0"), Part(shelf.listed([other_order, first]))
    content = shelf.open(shelf.listed([first, empty, inner, first]))
    assert (content.names, content.starts) == (["id", "t"], [0, 2, 2, 5, 7])
    expected = [(1, "a", 0), (2, "b", 0), (3, "c", 2), (1, "a", 2), (2, "b", 2), (1, "a", 3), (2, "b", 3)]
    assert shelf.rows(content) == [(key, text, row, entry) for row, (key, text, entry) in enumerate(expected)]


def test_a_page_reads_only_the_parts_that_it_shows_and_no_copy_stays(shelf, monkeypatch):
    monkeypatch.setattr(parts, "FILES_AT_ONCE", 7)
    monkeypatch.setattr(parquet_files, "FILES_AT_ONCE", 7)
    entries = [shelf.part(f"SELECT range id FROM range({2 * n}, {2 * n + 2})") for n in range(40)]
    name = shelf.listed(entries)
    assert any(each.is_node for each in part_lists.read_list(shelf.store.path_of(name)).parts)
    stored = set(shelf.store.folder.iterdir())
    assert shelf.rows(shelf.open(name, verify=False, rows=range(61, 62))) == [(60, 60, 30), (61, 61, 30)]
    assert shelf.rows(shelf.open(name, verify=False, rows=range(0))) == []
    assert shelf.rows(shelf.open(name)) == [(n, n, n // 2) for n in range(80)]
    assert set(shelf.store.folder.iterdir()) == stored


def test_constants_deletions_new_names_and_stated_columns(shelf, either_way):
    old = shelf.part(
        "SELECT range::INT col1, 9 AS branch, 1 AS fee FROM range(4)",
        constants=(
            Constant("branch", "VARCHAR", "it's"),
            Constant("at", "TIMESTAMP WITH TIME ZONE", "2026-01-02 00:00"),
        ),
        renamed=(("col1", "id"),),
        deleted=shelf.part("SELECT unnest([2, 0, 2]) pos").name,
    )
    new = shelf.part("SELECT 7::BIGINT id, 1.5 fee, 0 dropped", constants=(Constant("branch", "VARCHAR", None),))
    columns = [("branch", "VARCHAR"), ("id", "BIGINT"), ("fee", "DECIMAL(9,2)"), ("at", ""), ("never", "")]
    content = shelf.open(shelf.listed([old, new], columns))
    shelf.space.open(files=[content.path], time_zone="Asia/Tokyo")
    assert shelf.space.rows(f"SELECT c0, c1, c2, c3::VARCHAR, c4, _row FROM {content.relation}") == [
        ["it's", 1, None, "2026-01-02 09:00:00+09", None, 0],
        ["it's", 3, None, "2026-01-02 09:00:00+09", None, 1],
        [None, 7, "1.50", None, None, 2],
    ]


@pytest.mark.parametrize(("dropped", "is_noticed"), [("_ssn", True), ("ssn", True), ("_row_id", False)])
def test_a_dropped_column_is_noticed_unless_the_lake_added_it(shelf, dropped, is_noticed):
    listed = shelf.listed([shelf.part(f"SELECT 1 id, 2 {dropped}")], [("id", "INTEGER")])
    assert shelf.open(listed).has_unread_columns == is_noticed


def test_types_are_widened_so_that_nothing_is_rounded(shelf, either_way):
    pyarrow.parquet.write_table(pyarrow.table({"amount": pyarrow.nulls(1)}), draft := shelf.store.folder / "nulls")
    entries = [shelf.part("SELECT 12.5 amount"), shelf.part("SELECT 0.125 amount"), Part(shelf.store.add(draft))]
    amounts = [row[0] for row in shelf.rows(shelf.open(shelf.listed(entries)))]
    assert [each and Decimal(each) for each in amounts] == [Decimal("12.5"), Decimal("0.125"), None]


def test_sparks_older_instants_stay_instants(shelf, either_way):
    table, draft = (
        pyarrow.table({"at": [datetime.datetime(2026, 1, 2, tzinfo=datetime.UTC)]}),
        shelf.store.folder / "old",
    )
    pyarrow.parquet.write_table(table, draft, use_deprecated_int96_timestamps=True)
    old, new = Part(shelf.store.add(draft)), shelf.part("SELECT TIMESTAMPTZ '2026-01-02 00:00:00+00' AS at")
    assert shelf.open(shelf.listed([old, old])).legacy_instants == {0}
    content = shelf.open(shelf.listed([old, new]))
    shelf.space.open(files=[content.path], time_zone="Asia/Tokyo")
    assert shelf.space.rows(f"SELECT DISTINCT c0::VARCHAR FROM {content.relation}") == [["2026-01-02 09:00:00+09"]]


def test_csv_parts_are_typed_by_the_tables_schema(shelf):
    entries = [Part(shelf.file(b"amount\n1.50\n")), Part(shelf.file("amount\n2\n".encode("utf-16")), encoding="utf-16")]
    content = shelf.open(shelf.listed(entries), [Field("amount", "DECIMAL(9,2)")])
    assert (content.is_csv, shelf.rows(content)) == (True, [("1.50", 0, 0), ("2.00", 1, 1)])


@pytest.mark.parametrize("odd_one", ["amount,note\n0,x\n", "note;amount\nx;1.234,50\n", "amount,note\n"])
def test_small_csv_parts_are_converted_together_as_each_would_be_alone(shelf, either_way, odd_one):
    texts = [f'amount,note\n{n}.5,""\n\n,"a\nb"\n' for n in range(12)]
    entries = [Part(shelf.file(each.encode()), encoding="utf-8") for each in (*texts[:10], odd_one, *texts[9:])]
    entries[2] = Part(shelf.listed([entries[2]], [("amount", "DECIMAL(9,2)"), ("note", "")]))
    name, fields = shelf.listed(entries), [Field("amount", "DECIMAL(9,2)"), Field("note", "VARCHAR")]
    together = shelf.rows(shelf.open(name, fields, verify=False))
    assert len(list(shelf.store.folder.glob("*-*.parquet"))) == (6 if ";" in odd_one else 0)
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(part_layouts, "FEWEST_TOGETHER", 100)
        assert shelf.rows(shelf.open(name, fields, verify=False)) == together
    assert together[:3] == [("0.50", "", 0, 0), (None, "a\nb", 1, 0), ("1.50", "", 2, 1)]


@pytest.mark.parametrize("count", [1, 6])
def test_a_column_named_line_leaves_the_rows_of_parts_in_their_order(shelf, count):
    entries = [Part(shelf.file(f"Line\nz{n}\na{n}\n".encode())) for n in range(count)]
    found = shelf.rows(shelf.open(shelf.listed(entries)))
    assert [row[:2] for row in found] == [(f"{'za'[n % 2]}{n // 2}", n) for n in range(2 * count)]
    assert len(list(shelf.store.folder.glob("*-*.parquet"))) == (count == 1)


def test_simple_csv_parts_are_copied_as_they_would_be_parsed(shelf, monkeypatch):
    chance, fields = random.Random(0), [Field("note", "VARCHAR"), Field("amount", "DECIMAL(9,2)"), Field("more", "")]
    texts = ["", '""', "a", '"a"', " ", '" "', ' "a"', '"a,b"', '","', '"a""b"', '"a\nb"', 'a"b', "é\u2028", "#", "\\"]

    def line():
        amount = chance.choice(["", '""', " ", "1.5", '"2"', " 3 "])
        return f"{chance.choice(texts)},{amount},{chance.choice(texts)}" + chance.choice(["\n", "\r\n"])

    headers = ["note,amount,more\n", '"note","amount","more"\r\n', "Note,amount,more\n"]
    files = [(chance.choice(headers) + line() + line()).encode() for _ in range(600)]
    assert 50 < sum(bool(simple_rows(each, ("note", "amount", "more"), frozenset(["amount"]))) for each in files) < 550
    name = shelf.listed([Part(shelf.file(each), encoding="utf-8") for each in files])
    copied = shelf.rows(shelf.open(name, fields, verify=False))
    monkeypatch.setattr(conversion, "simple_rows", lambda *_: None)
    assert copied == shelf.rows(shelf.open(name, fields, verify=False))


@pytest.mark.parametrize("text", ["1.250", "x", "1,2"])
def test_a_csv_part_that_is_in_doubt_is_named_among_many(shelf, text):
    good, bad = (Part(shelf.file(f"amount\n{each}\n".encode()), encoding="utf-8") for each in ("1.25", text))
    with pytest.raises(Unproven, match=f"in its part {bad.name}. (On l|L)ine 2"):
        shelf.open(shelf.listed([*[good] * 6, bad]), [Field("amount", "DECIMAL(9,2)")])


def test_a_page_finds_its_row_by_an_index_and_a_proof_never_does(shelf, monkeypatch):
    monkeypatch.setattr(part_layouts, "INDEXED_FROM", 1)
    first, last = shelf.part("SELECT range id FROM range(3)"), shelf.part("SELECT 7::BIGINT id")
    shelf.open(name := shelf.listed([first, Part(shelf.listed([last]))]))
    shelf.space.opened.clear()
    shelf.store.path_of(first.name).unlink()
    assert shelf.rows(shelf.open(name, verify=False, rows=range(3, 4))) == [(7, 3, 1)]
    assert shelf.refusal(name).status == Status.BROKEN


def test_a_column_named_as_duckdb_names_its_own_is_the_tables(shelf, either_way):
    entries = [shelf.part(f"SELECT {n} AS file_index, 'x' AS filename") for n in (1, 0)]
    assert shelf.rows(shelf.open(shelf.listed(entries))) == [(1, "x", 0, 0), (0, "x", 1, 1)]


def test_a_list_cannot_give_its_rows_the_number_of_another_entry(shelf):
    part = shelf.part("SELECT 1 id", constants=(Constant("_tieout_entry", "BIGINT", "9"),))
    assert "hides one of Tieout's own" in shelf.refusal(shelf.listed([part])).reason


def test_an_empty_table_needs_its_columns(shelf):
    content = shelf.open(shelf.listed([], [("id", "BIGINT")]))
    assert (content.types, shelf.rows(content)) == (["BIGINT"], [])
    assert "states no columns" in shelf.refusal(shelf.listed([])).reason


@pytest.mark.parametrize(
    ("second", "columns", "message"),
    [
        ("SELECT 1 id, 2.0 total", (), "lacks “amount” and has “total”, unlike part “a”"),
        ("SELECT 1 id, 2.0::DOUBLE amount", (), "“amount” is DECIMAL(3,2) in its part “a”"),
        ("SELECT 1 id, 2.005 amount", [("amount", "DECIMAL(9,2)")], "cannot be read as DECIMAL(9,2)"),
        ("SELECT 1 id, 2.0 amount, 0 file_row_number", (), "hides one of Tieout's own"),
    ],
)
def test_parts_that_differ_are_refused_with_the_difference(shelf, second, columns, message):
    entries = [shelf.part("SELECT 1 id, 2.25 amount", label="a"), shelf.part(second, label="b")]
    verdict = shelf.refusal(shelf.listed(entries, columns))
    assert verdict.status == Status.RECORDED
    assert message in verdict.reason
    assert f"“b” ({entries[1].name})" in verdict.reason


def test_a_part_that_cannot_be_read_is_named(shelf):
    good, cut_short = shelf.part("SELECT 1 id"), Part(shelf.file(b"PAR1\x00\x01"))
    assert f"{cut_short.name} is not a whole" in shelf.refusal(shelf.listed([good, cut_short, good])).reason
    beyond = good._replace(deleted=shelf.part("SELECT 1 pos").name)
    assert "not one of its rows" in shelf.refusal(shelf.listed([beyond])).reason


@pytest.mark.parametrize("lost", ["part", "deleted rows", "list"])
@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(b"id\n1\n")])
def test_a_missing_or_altered_file_is_broken_and_named(shelf, lost, damage):
    part = shelf.part("SELECT 1 id", deleted=shelf.part("SELECT 0 pos").name)
    inner = shelf.listed([part])
    damage(shelf.store.path_of(file := {"part": part.name, "deleted rows": part.deleted, "list": inner}[lost]))
    verdict = shelf.refusal(shelf.listed([Part(inner)]))
    assert (verdict.status, file in verdict.reason) == (Status.BROKEN, True)


def test_lists_that_multiply_or_nest_without_end_are_refused(shelf, monkeypatch):
    monkeypatch.setattr(part_lists, "MAX_PARTS", 1000)
    wide = deep = shelf.part("SELECT 1 id")
    for level in range(30):
        wide = Part(shelf.listed([wide] * 3)) if level < 20 else wide
        deep = Part(shelf.listed([deep]))
    assert "at most 1,000 parts" in shelf.refusal(wide.name).reason
    assert "24 deep" in shelf.refusal(deep.name).reason


def test_a_change_to_a_long_list_makes_few_new_nodes():
    entries = list(map(named, range(5000)))
    before = build_tree(entries)
    after = build_tree([*entries[:2000], named("new"), *entries[2000:], named("last")])
    new = [content for name, content in after.lists.items() if name not in before.lists]
    assert sum(map(len, new)) < sum(map(len, before.lists.values())) / 20


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"parts-1", b"parts-2", "later than Tieout"),
        (b"}]}", b"}]", "cut short"),
        (b'"parts":', b'"parts": ', "canonical"),
        (b'"label"', b'"rows"', "not as its format says"),
        (b'"x"', b"7", "not as its format says"),
        (b"sha256:", b"../", "64 hex digits"),
        (b"BIGINT", b"BIGINT) FROM t --", "cannot state"),
        (b'"b"', b'"A"', "twice"),
    ],
)
def test_a_list_that_is_not_valid_is_refused(old, new, message):
    listed = PartList((named(1)._replace(label="x"),), (Field("a", "BIGINT"), Field("b", "")))
    assert decode(listed.encoded()) == listed
    with pytest.raises(BadInput, match=message):
        decode(listed.encoded().replace(old, new))
