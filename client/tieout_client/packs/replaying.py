"""Runs a pack's recorded SQL again on its snapshots, and reads each line's cell."""

import re
import shutil
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

from tieout_client.packs import BadPack, Document, plans, require
from tieout_client.packs.agreeing import Pack
from tieout_client.packs.hops import identity
from tieout_engine.backends import values
from tieout_engine.backends.base import QueryFailed
from tieout_engine.backends.recorded import Tables, run_recorded
from tieout_engine.backends.sandbox import Sandbox
from tieout_engine.backends.values import parquet

Columns = list[tuple[str, str]]
TRANSLATED = "translations of SQL into DuckDB's, which are the server's"
UNNAMED = "hops where the server says which dataset a name in the SQL is"
NOT_PLAIN = "readings of a CSV that is not plain, which are the server's"


class Replayer:
    def __init__(self, pack: Pack, sandbox: Sandbox) -> None:
        self.pack, self.sandbox = pack, sandbox
        self.replayed: set[str] = set()
        self.lines_reached = 0
        # Those of them that got there only with something that could not be tested.
        self.lines_on_trust = 0
        # What was not done, and for which hops or files.
        self.passed_over: dict[str, set[str]] = defaultdict(set)
        self._seen: set[str] = set()
        self._is_plain: dict[tuple[str, str], bool] = {}
        self._on_trust: set[str] = set()

    def replay(self) -> None:
        for listed, line in self.pack.lines():
            try:
                self._replay_line(listed["code"], line)
            except QueryFailed as failure:
                raise BadPack(f"The cell of line {listed['code']} could not be read: {failure}") from None

    def _replay_line(self, code: str, line: Document) -> None:
        tables = line["trace"]["tables"]
        hops = {key: identity(tables, key) for key, table in tables.items() if table["hop"]}
        for key, same in hops.items():
            if same not in self._seen:
                self._seen.add(same)
                try:
                    self._replay_hop(tables, key, same)
                except QueryFailed as failure:
                    raise BadPack(f"The SQL of {tables[key]['hop']['job']} could not be run again: {failure}") from None
        if line["computed"] is None or not (path := self._file(last := list(tables)[-1], tables)):
            return
        value = self._cell(path, line["definition"])
        require(value == Decimal(line["computed"]), f"The cell of line {code} holds {value}.")
        needed = {same for key, same in hops.items() if key == last or tables[key]["hop"]["sql"]}
        if needed <= self.replayed and self.pack.as_filed(Decimal(line["computed"]), line) == Decimal(line["filed"]):
            runs = {tables[key]["hop"]["run_id"] for key in hops}
            self.lines_reached += 1
            has_untested_run = any(map(runs.intersection, self.pack.hops.untested.values()))
            self.lines_on_trust += has_untested_run or not self._on_trust.isdisjoint(hops.values())

    def _replay_hop(self, tables: Document, key: str, same: str) -> None:
        hop, plan = tables[key]["hop"], self.pack.filing["replays"].get(key)
        if not hop["sql"]:
            self.passed_over["hops without SQL"].add(same)
            self._on_trust.add(same)
            return
        keys = [key, *(read["table"] for read in hop["reads"])]
        files = [self._file(each, tables) for each in keys]
        if not all(files):
            self.passed_over["hops with a snapshot that is left out or unreadable"].add(same)
            return
        if plan is None:
            self.passed_over["hops that the server gives no way to run"].add(same)
            return
        self._run(hop, plan, *filter(None, files))
        self.replayed.add(same)
        follows_names = plans.follows_names(Tables(**plan["tables"]), *self._names(tables, key))
        for what, applies in ((TRANSLATED, plan["translated"]), (UNNAMED, not follows_names)):
            if applies:
                self.passed_over[what].add(same)
                self._on_trust.add(same)
        if not all(self._is_plain.get(self._members_of(each, tables), True) for each in keys):
            self._on_trust.add(same)

    def _names(self, tables: Document, key: str) -> tuple[list[set[str]], set[str]]:
        """Of each input and of the output, by the run's own events where the pack has them."""
        output, inputs = tables[key], [tables[read["table"]] for read in tables[key]["hop"]["reads"]]
        if (reported := self.pack.hops.reported(output["hop"]["run_id"])) is None:
            return [{each["name"]} for each in inputs], {output["name"]}
        read = [reported.names_of(each["snapshot"], is_output=False) for each in inputs]
        return read, reported.names_of(output["snapshot"], is_output=True)

    def _run(self, hop: Document, plan: Document, output: Path, *inputs: Path) -> None:
        is_foreign = hop["dialect"].strip().lower() not in ("", "duckdb")
        require(is_foreign or not plan["translated"], f"The SQL of {hop['job']} needs no translation.")
        database, recorded = self.sandbox.folder / "_tieout_replay.duckdb", self._columns(output)
        for old in self.sandbox.folder.glob(f"{database.name}*"):
            shutil.rmtree(old) if old.is_dir() else old.unlink()
        zone = hop["parameters"].get("time_zone", "UTC")
        self.sandbox.open(database, files=inputs, time_zone=zone)
        sql, named = plan["translated"] or hop["sql"], Tables(**plan["tables"])
        run_recorded(self.sandbox, sql, hop["parameters"], named, inputs, recorded, into="_tieout_result")
        self.sandbox.open(database, files=[output], time_zone=zone)
        if re.search("macro|function", sql, re.IGNORECASE):  # one could take the place of what compares the rows
            defined = self.sandbox.rows("SELECT 1 FROM system.main.duckdb_functions() WHERE NOT internal LIMIT 1")
            require(not defined, f"The SQL of {hop['job']} defines a function, which is not replayed.")
        result = self.sandbox.columns("FROM _tieout_result")
        order = plans.lined_up([name for name, _ in result], [name for name, _ in recorded])
        is_lined_up = plan["columns"] == order and len(order) == len(recorded)
        require(
            is_lined_up
            and self._have_same_rows("_tieout_result", [result[n] for n in order], parquet(output), recorded),
            f"Run again, the SQL of {hop['job']} does not give its recorded output.",
        )

    def _have_same_rows(self, left: str, lefts: Columns, right: str, rights: Columns) -> bool:
        """Exactly, but for floating point: that is matched to 1 part in 100 billion, and never over 0.001."""
        pairs = list(zip(lefts, rights, strict=True))
        # Only what was computed in floating point can come out a little differently.
        floats = [values.is_float(ours) and values.is_number(theirs) for (_, ours), (_, theirs) in pairs]
        order = ", ".join(f"c{n}" for n in sorted(range(len(pairs)), key=floats.__getitem__))

        def numbered(relation: str, side: int) -> str:
            columns = (
                f"CAST({values.name(pair[side][0])} AS DOUBLE) AS c{n}"
                if floats[n]
                else f"{values.comparable(values.name(pair[side][0]), pair[side][1], pair[1 - side][1])} AS c{n}"
                for n, pair in enumerate(pairs)
            )
            rows = f"SELECT {', '.join(columns)} FROM {relation}"
            return f"(SELECT *, row_number() OVER (ORDER BY {order}) AS n FROM ({rows}))"

        near = " OR abs(a.c{0} - b.c{0}) <= least(0.001, 1e-9 + 1e-11 * abs(a.c{0}))"
        same = [f"(a.c{n} IS NOT DISTINCT FROM b.c{n}{near.format(n) * is_float})" for n, is_float in enumerate(floats)]
        both = f"{numbered(left, 0)} a FULL JOIN {numbered(right, 1)} b ON a.n = b.n"
        return not self.sandbox.rows(
            f"SELECT 1 FROM {both} WHERE (a.n = b.n AND {' AND '.join(same)}) IS NOT TRUE LIMIT 1"
        )

    def _cell(self, path: Path, definition: Document) -> Decimal | None:
        kinds = {plans.folded(name): kind for name, kind in self._columns(path)}
        selected = values.selecting(
            [(values.name(n), kinds[plans.folded(n)], v) for n, v in definition["where"].items()]
        )
        column = f"CAST({values.name(definition['column'])} AS VARCHAR)"
        rows = self.sandbox.rows(f"SELECT {column} FROM {parquet(path)} WHERE {selected} LIMIT 2")
        return Decimal(rows[0][0]) if len(rows) == 1 and rows[0][0] is not None else None

    def _columns(self, path: Path) -> Columns:
        self.sandbox.open(files=[path])
        return self.sandbox.columns(f"FROM {parquet(path)}")

    def _members_of(self, key: str, tables: Document) -> tuple[str, str]:
        """Its snapshot and its typed copy. Each is empty where the pack has none."""
        member = self.pack.filing["snapshots"].get(tables[key]["snapshot"], {}).get("member")
        return member or "", self.pack.filing["typed"].get(key) or ""

    def _file(self, key: str, tables: Document) -> Path | None:
        """A table's rows as Parquet, unless the pack lacks them."""
        member, typed = both = self._members_of(key, tables)
        if not member:
            return None
        if _is_parquet(path := self._extracted(member)):
            require(not typed, f"{member} is not a CSV, and has a typed copy.")
            return path
        if not typed:
            return None
        if both not in self._is_plain:
            self._is_plain[both] = self._is_same_as_csv(self._extracted(typed), path)
            if not self._is_plain[both]:
                self.passed_over[NOT_PLAIN].add(f"{member} {typed}")
        return self._extracted(typed)

    def _is_same_as_csv(self, typed: Path, csv: Path) -> bool:
        """As text, because the copy's own types could round it."""
        columns = self._columns(typed)
        self.sandbox.open(files=[typed, csv])
        dialect = """delim = ',', quote = '"', escape = '"', skip = 0, comment = '', hive_partitioning = false"""
        text = f"read_csv({values.literal(csv)}, header = true, all_varchar = true, {dialect})"
        try:
            stated = self.sandbox.columns(f"FROM {text}")
            if [name for name, _ in stated] != [name for name, _ in columns]:
                return False
            # A double can be written in many ways, and no decimals are lost in reading one.
            kinds = [(name, "DOUBLE" if kind == "DOUBLE" else "VARCHAR") for name, kind in columns]
            return self._have_same_rows(parquet(typed), columns, text, kinds)
        except QueryFailed:
            return False

    def _path(self, member: str) -> Path:
        return self.sandbox.folder / self.pack.members.sha256(member)

    def _extracted(self, member: str) -> Path:
        if not (path := self._path(member)).exists():
            with self.pack.members.open(member) as content, path.open("wb") as file:
                shutil.copyfileobj(content, file)
        return path


def _is_parquet(path: Path) -> bool:
    """By its bytes, since a member's name is the server's choice. A CSV can start with PAR1, but not with binary."""
    with path.open("rb") as file:
        start = file.read(64)
    return start.startswith(b"PAR1") and any(byte < 9 or 13 < byte < 32 for byte in start)
