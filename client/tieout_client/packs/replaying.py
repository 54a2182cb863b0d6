"""Runs a pack's recorded SQL again on its snapshots, and reads each line's cell."""

import shutil
from collections import Counter
from decimal import Decimal
from pathlib import Path

from tieout_client.packs import BadPack, require
from tieout_client.packs.agreeing import Document, Pack
from tieout_client.replay import QueryFailed, Sandbox, values
from tieout_client.replay.recorded import Tables, run_recorded
from tieout_client.replay.values import parquet

Columns = list[tuple[str, str]]


class Replayer:
    def __init__(self, pack: Pack, sandbox: Sandbox) -> None:
        self.pack, self.sandbox = pack, sandbox
        self.replayed: set[str] = set()
        self.lines_reached = 0
        # What was not done, and how often.
        self.passed_over: Counter[str] = Counter()
        self._seen: set[str] = set()

    def replay(self) -> None:
        for listed, line in self.pack.lines():
            tables = line["trace"]["tables"]
            for key in (key for key, table in tables.items() if table["hop"] and key not in self._seen):
                self._seen.add(key)
                try:
                    self._replay_hop(tables, key)
                except QueryFailed as failure:
                    raise BadPack(f"The SQL of {tables[key]['hop']['job']} could not be run again: {failure}") from None
            if line["computed"] is not None and (path := self._file(key := list(tables)[-1], tables)):
                value = self._cell(path, line["definition"])
                require(value == Decimal(line["computed"]), f"The cell of line {listed['code']} holds {value}.")
                sql_hops = {key for key, table in tables.items() if table["hop"] and table["hop"]["sql"]}
                ties = self.pack.as_filed(Decimal(line["computed"]), line) == Decimal(line["filed"])
                self.lines_reached += ties and key in self.replayed and sql_hops <= self.replayed

    def _replay_hop(self, tables: Document, key: str) -> None:
        hop, plan = tables[key]["hop"], self.pack.filing["replays"].get(key)
        if not hop["sql"] or plan is None:
            self.passed_over["hops that are not proven" if hop["sql"] else "hops without SQL"] += 1
            return
        files = [self._file(each, tables) for each in (key, *(read["table"] for read in hop["reads"]))]
        if not all(files):
            self.passed_over["hops with a snapshot that is left out"] += 1
            return
        output, *inputs = filter(None, files)
        if plan["translated"]:
            require(
                hop["dialect"].strip().lower() not in ("", "duckdb"), f"The SQL of {hop['job']} needs no translation."
            )
            self.passed_over["translations of SQL into DuckDB's, which are the server's"] += 1
        database, recorded = self.sandbox.folder / "_tieout_replay.duckdb", self._columns(output)
        for old in self.sandbox.folder.glob(f"{database.name}*"):
            shutil.rmtree(old) if old.is_dir() else old.unlink()
        zone = hop["parameters"].get("time_zone", "UTC")
        self.sandbox.open(database, files=inputs, time_zone=zone)
        sql, named = plan["translated"] or hop["sql"], Tables(**plan["tables"])
        run_recorded(self.sandbox, sql, hop["parameters"], named, inputs, recorded, into="_tieout_result")
        self.sandbox.open(database, files=[output], time_zone=zone)
        result = self.sandbox.columns("FROM _tieout_result")
        is_same = sorted(plan["columns"]) == list(range(len(result))) and self._have_same_rows(
            "_tieout_result", [result[number] for number in plan["columns"]], parquet(output), recorded
        )
        require(is_same, f"Run again, the SQL of {hop['job']} does not give its recorded output.")
        self.replayed.add(key)

    def _have_same_rows(self, left: str, lefts: Columns, right: str, rights: Columns) -> bool:
        """Exactly, but for floating point: that is matched to 1 part in 100 billion, and never over 0.001."""
        pairs = list(zip(lefts, rights, strict=True))
        floats = [
            all(values.is_number(k) for _, k in pair) and any(values.is_float(k) for _, k in pair) for pair in pairs
        ]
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
        kinds = {name.lower(): kind for name, kind in self._columns(path)}
        selected = values.selecting([(values.name(n), kinds[n.lower()], v) for n, v in definition["where"].items()])
        column = f"CAST({values.name(definition['column'])} AS VARCHAR)"
        rows = self.sandbox.rows(f"SELECT {column} FROM {parquet(path)} WHERE {selected} LIMIT 2")
        return Decimal(rows[0][0]) if len(rows) == 1 and rows[0][0] is not None else None

    def _columns(self, path: Path) -> Columns:
        self.sandbox.open(files=[path])
        return self.sandbox.columns(f"FROM {parquet(path)}")

    def _file(self, key: str, tables: Document) -> Path | None:
        """A table's rows as Parquet, unless the pack lacks them."""
        member = self.pack.filing["snapshots"].get(tables[key]["snapshot"], {}).get("member")
        typed = self.pack.filing["typed"].get(key)
        if not member or not (typed or member.endswith(".parquet")):
            return None
        is_new = not self._path(typed or member).exists()
        path = self._extracted(typed or member)
        if typed and is_new and not self._is_same_as_csv(path, self._extracted(member)):
            self.passed_over["readings of a CSV that is not plain, which are the server's"] += 1
        return path

    def _is_same_as_csv(self, typed: Path, csv: Path) -> bool:
        columns = self._columns(typed)
        self.sandbox.open(files=[typed, csv])
        types = ", ".join(f"{values.literal(name)}: {values.literal(kind)}" for name, kind in columns)
        plain = f"read_csv({values.literal(csv)}, header = true, auto_detect = false, columns = {{{types}}})"
        try:
            return self._have_same_rows(parquet(typed), columns, plain, columns)
        except QueryFailed:
            return False

    def _path(self, member: str) -> Path:
        return self.sandbox.folder / self.pack.members.sha256(member)

    def _extracted(self, member: str) -> Path:
        if not (path := self._path(member)).exists():
            with self.pack.members.open(member) as content, path.open("wb") as file:
                shutil.copyfileobj(content, file)
        return path
