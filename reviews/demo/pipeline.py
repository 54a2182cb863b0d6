"""One quarter's pass of the demo bank's pipeline. It does the work, and says what it did in OpenLineage events."""

import copy
import csv
import textwrap
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb

from reviews.demo import capital, catalog, group, services
from reviews.demo.books import Books, Row, quarter_end_before
from reviews.demo.form import LINES
from reviews.demo.report import ENTITY, line_totals
from reviews.demo.warehouse import CHANGED, DISUSED, FIRST_VERSION, MODELS, Model
from tieout_engine.backends.values import literal
from tieout_engine.digests import file_sha256
from tieout_engine.tags import STATED_RULE
from tieout_engine.traces import LINK_GRACE

PRODUCER = "https://example.com/demo-bank"
MONEY = "DECIMAL(18,2)"
KAFKA = "kafka://broker.example.com:9092"
_TYPES = {
    "amount": MONEY,
    "balance": MONEY,
    "principal": MONEY,
    "posted_at": "TIMESTAMPTZ",
    "booked_at": "TIMESTAMPTZ",
    "booked_on": "DATE",
}
_TYPES |= {"offset": "BIGINT", "days_past_due": "INTEGER", "PRIN_BAL": MONEY, "BOOK_DT": "DATE"}
_TYPES |= {"value": MONEY, "accounts": "BIGINT"}
_OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "threads": 1}
# By dataset: each test's name, its column, what has to hold, and its severity.
_TESTS = {
    "staging.entries": [
        ("unique", "entry_id", "count(DISTINCT entry_id) = count(*)", "error"),
        ("not_null", "net_debit", "count(net_debit) = count(*)", "error"),
        ("booked_on_a_weekday", "booking_date", "bool_and(isodow(booking_date) < 6)", "warn"),
    ],
    "rc_deposits": [("not_null", "value", "count(value) = count(*)", "error")],
}
_GROWING = {"row_key": "entry_id", "append_only": "true"}
_STREAM_JOBS = ("ledger_service", "consume_entries")
RETIRED = "loanserv_retired"
LOANS, LOANS_EXPORT = "loans", "loans_export"
# From the retired system's names to its export's.
LOAN_COLUMNS = {"LN_NO": "loan_ref", "CUST": "borrower", "PRIN_BAL": "principal", "BOOK_DT": "booked_on", "ST": "state"}


@dataclass
class Extract:
    """A dataset's file, with what events say about it."""

    namespace: str
    name: str
    path: Path
    columns: dict[str, str]
    # Each tag's key, with its column or its value.
    tags: Mapping[str, str] = field(default_factory=dict)
    is_kept: bool = True

    @property
    def snapshot(self) -> str:
        return f"sha256:{file_sha256(self.path)}"

    @property
    def scan(self) -> str:
        if self.path.suffix == ".csv":
            return f"read_csv({literal(self.path)}, header = true, columns = {self.columns})"
        return f"read_parquet({literal(self.path)}, hive_partitioning = false)"

    def rows(self, database: duckdb.DuckDBPyConnection) -> list[Row]:
        return [dict(zip(self.columns, row, strict=True)) for row in database.execute(f"FROM {self.scan}").fetchall()]

    def as_event_dataset(self, **facets: Any) -> dict[str, Any]:
        tags = [
            {"key": key, "value": "true", "field": subject}
            if subject in self.columns
            else {"key": key, "value": subject}
            for key, subject in self.tags.items()
        ]
        fields = [
            {"name": name, "type": kind, "description": catalog.COLUMN_DEFINITIONS.get(name, "")}
            for name, kind in self.columns.items()
        ]
        stated: dict[str, Any] = {
            **({"version": {"datasetVersion": self.snapshot}} if self.is_kept else {}),
            "schema": {"fields": fields},
            **catalog.facets_of(self.namespace, self.name),
            "tags": {"tags": tags},
        }
        return {"namespace": self.namespace, "name": self.name, "facets": _facets(**stated, **facets)}


class Quarter:
    """Runs the pipeline for one period, and keeps the snapshots, events and report values that result."""

    def __init__(self, books: Books, period: date, folder: Path) -> None:
        self.period, self.folder = period, folder / str(period)
        self.folder.mkdir()
        self.is_current = period == books.calendar.current
        self.extracts: dict[str, Extract] = {}
        # What each run of the ledger service and of its consumer read and wrote.
        self.batches: list[Extract] = []
        self.events: list[dict[str, Any]] = []
        # The named cells of each workbook, as the one row of a table.
        self.cells: dict[str, list[Row]] = {}
        # Each job's version, as it is proposed.
        self.versions: dict[str, dict[str, Any]] = {}
        self.database = duckdb.connect(config=_OFFLINE)
        with self.database:
            self.database.execute("SET TimeZone = 'UTC'")
            for schema in ("landing", "raw", "staging", "marts"):
                self.database.execute(f"CREATE SCHEMA {schema}")
            self._validate(self._stream(self._extract_sources(books)))
            for model in MODELS:
                self._run_model(CHANGED if model.job == CHANGED.job and self.is_current else model)

    def values(self) -> dict[str, Decimal]:
        """Returns the value of each line that has one, as the bank's filing software reads them."""
        with duckdb.connect(config=_OFFLINE) as database:
            names = {line.dataset.name for line in LINES if line.dataset}
            tables = {name: self.cells.get(name) or self.extracts[name].rows(database) for name in names}
        cells = {
            line.code: [row[line.column] for row in tables[line.dataset.name] if line.where.items() <= row.items()]
            for line in LINES
            if line.dataset
        }
        return {code: Decimal(sum(values)) for code, values in cells.items() if values}

    def announcements(self) -> list[dict[str, Any]]:
        """Returns events that describe the pipeline before it has run, so that its versions can be approved first.

        A catalogue names each dataset's columns and tags. Code states its column lineage only when it runs, so each
        such job has a trial run that is stopped before it reads or writes a snapshot.
        """
        catalogue = [_dataset_event(extract.as_event_dataset()) for extract in self.extracts.values()]
        models = {model.job for model in MODELS}
        trials = [event for event in self.events if "job" in event and event["job"]["name"] not in models]
        last = {(event["job"]["name"], event["eventType"]): event for event in trials}
        events = copy.deepcopy([*last.values(), *catalogue])
        for event in events:
            if event.get("eventType") == "COMPLETE":
                event["eventType"] = "ABORT"
            for dataset in filter(None, [event.get("dataset"), *event.get("inputs", ()), *event.get("outputs", ())]):
                del dataset["facets"]["version"]
        return events

    def _extract_sources(self, books: Books) -> list[Row]:
        postings = [row for row in books.postings if row["posted_at"].date() <= _close_of(self.period).date()]
        of_record = {"system_of_record": "true"}
        posting_tags = {"row_key": "posting_id", "amount": "amount", "occurred_at": "posted_at"}
        self._write("core_banking", "postings", postings, of_record | posting_tags)
        self._write(
            "core_banking",
            "accounts",
            books.accounts_at(self.period),
            of_record | {"row_key": "account_id", "pii": "holder"},
        )
        mapping = of_record | {"reference": "true"}
        self._write("finance", "products", books.products_at(self.period), mapping | {"row_key": "code"})
        self._write("finance", "line_totals", line_totals(), mapping | {"row_key": "id"})
        balances = of_record | {"amount": "balance"}
        self._write("trust_system", "trust_accounts", group.TRUST_ACCOUNTS, balances | {"row_key": "account_id"})
        self._write("finance", "eliminations", group.ELIMINATIONS, balances | {"row_key": "id"})
        loan_tags = {"row_key": "loan_ref", "amount": "principal", "occurred_at": "booked_on", "pii": "borrower"}
        self._write(RETIRED, LOANS_EXPORT, books.legacy_loans, loan_tags | {"export_of": LOANS}, ".csv")
        if not self.is_current:
            self._snapshot_retired_loans(books)
            in_scope = {"tags": [{"key": "regulatory_scope", "value": "true"}]}
            self.events.append(_dataset_event({**DISUSED, "facets": _facets(tags=in_scope)}))
        return postings

    def _snapshot_retired_loans(self, books: Books) -> None:
        """Writes the retired system's last snapshot. No run reads it, so a dataset event names it."""
        rows = [{theirs: loan[ours] for theirs, ours in LOAN_COLUMNS.items()} for loan in reversed(books.legacy_loans)]
        original = self._write(RETIRED, LOANS, rows, {"system_of_record": "true", "row_key": "LN_NO", "pii": "CUST"})
        self.events.append(_dataset_event(original.as_event_dataset()))

    def _stream(self, postings: list[Row]) -> list[Row]:
        """Sends the new postings to a Kafka topic, consumes it up to the close, and returns the consumer's whole table.

        What was posted later that day is still on its way, and is consumed in the next quarter.
        """
        topic, close = services.as_messages(postings), _close_of(self.period)
        times, last_close = [row["posted_at"] for row in postings], _close_of(quarter_end_before(self.period))
        sent = sum(each.date() <= last_close.date() for each in times) if self.is_current else 0
        committed = sum(each <= last_close for each in times) if self.is_current else 0
        reached = sum(each <= close for each in times)
        of_record = self.extracts["postings"].tags
        for read, written in services.send(postings[sent:], topic[sent:], close):
            source = self._write_batch("core_banking", "postings", read, of_record)
            output = self._write_batch(KAFKA, "ledger_entries", written, _GROWING)
            self._record_code_job("ledger_service", source, output, {}, services.RENAMES)
        table = [row for _, written in services.consume(topic[:committed]) for row in written]
        for read, written in services.consume(topic[committed:reached]):
            source = self._write_batch(KAFKA, "ledger_entries", read, _GROWING)
            output = self._write_batch("warehouse", "landing.entries", written, _GROWING)
            self._record_code_job("consume_entries", source, output, {})
            table += written
        return table

    def _validate(self, entries: list[Row]) -> None:
        source = self._write("warehouse", "landing.entries", entries, _GROWING)
        self.validation = services.validate(entries, self._run_id("validate_entries"))
        output = self._write("warehouse", "raw.entries", self.validation.rows, {"row_key": "entry_id"})
        self._record_code_job("validate_entries", source, output, _parameters(self.period, ENTITY))

    def _run_id(self, job: str) -> str:
        """Returns the id of the job's next run, which is the same in every load."""
        number = sum(event.get("job", {}).get("name") == job for event in self.events)
        return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{PRODUCER}/{job}/{self.period}/{number}"))

    def _record_code_job(
        self, job: str, source: Extract, output: Extract, parameters: dict[str, str], renames: Mapping[str, str] = {}
    ) -> None:
        origin = {"namespace": source.namespace, "name": source.name}
        origin_of = {renames.get(column, column): origin | {"field": column} for column in source.columns}
        copied = {"transformations": [{"type": "DIRECT", "subtype": "IDENTITY"}]}
        fields = {
            column: {"inputFields": [each | copied]} for column, each in origin_of.items() if column in output.columns
        }
        self._emit_run_events(job, [source], output.as_event_dataset(columnLineage={"fields": fields}), {}, parameters)

    def _run_model(self, model: Model) -> None:
        sql, inputs = textwrap.dedent(model.sql).strip(), [self.extracts[name] for name in model.inputs]
        period = quarter_end_before(self.period) if model.is_for_prior_quarter else self.period
        logic: dict[str, Any] = {"sql": {"query": sql, "dialect": "duckdb"}} if sql else {}
        if model.is_workbook:
            output = self._save_workbook(model, inputs)
        elif model.code:
            rows = model.code(*(each.rows(self.database) for each in inputs))
            output = self._write(model.namespace, model.output, rows, {})
            logic["tags"] = {"tags": [{"key": STATED_RULE, "value": "true"}]}
        else:
            output = self._run_sql(model, sql, period)
        if model.is_for_prior_quarter and not self.is_current:  # that quarter closed before the bank kept snapshots
            inputs = [replace(each, is_kept=False) for each in inputs]
        written = output.as_event_dataset(**self._tests(output))
        self._emit_run_events(model.job, inputs, written, logic, _parameters(period, model.entity), model.version)
        self.versions[model.job] |= {"workbook": output.snapshot} if model.is_workbook else {}

    def _run_sql(self, model: Model, sql: str, period: date) -> Extract:
        path = self.folder / f"{model.output}.parquet"
        parameters = {"reporting_date": str(period)} if "$reporting_date" in sql else {}
        self.database.execute(f"CREATE OR REPLACE TABLE result AS {sql}", parameters)
        self.database.execute(f"COPY (FROM result ORDER BY ALL) TO {literal(path)}")
        columns = {name: kind for name, kind, *_ in self.database.execute("DESCRIBE result").fetchall()}
        return self._register(Extract(model.namespace, model.output, path, columns))

    def _save_workbook(self, model: Model, inputs: Sequence[Extract]) -> Extract:
        path = self.folder / f"{model.output}.xlsx"
        cells = capital.save_workbook(path, self.period, {each.name: each.rows(self.database) for each in inputs})
        self.cells[model.output] = [cells]
        self.extracts[model.output] = Extract(model.namespace, model.output, path, dict.fromkeys(cells, "DOUBLE"))
        return self.extracts[model.output]

    def _tests(self, output: Extract) -> dict[str, Any]:
        """Runs an output's tests, and returns the facet that has their results."""
        results = []
        for name, column, holds, severity in _TESTS.get(output.name, ()):
            [(success,)] = self.database.execute(f"SELECT {holds} FROM {output.name}").fetchall()
            results.append({"assertion": name, "column": column, "success": success, "severity": severity})
        return {"dataQualityAssertions": {"assertions": results}} if results else {}

    def _write(
        self, namespace: str, name: str, rows: list[Row], tags: Mapping[str, str], suffix: str = ".parquet"
    ) -> Extract:
        return self._register(self._save(namespace, name, rows, tags, self.folder / f"{name}{suffix}"))

    def _write_batch(self, namespace: str, name: str, rows: list[Row], tags: Mapping[str, str]) -> Extract:
        self.batches.append(self._save(namespace, name, rows, tags, self.folder / f"{len(self.batches)}.parquet"))
        return self.batches[-1]

    def _save(self, namespace: str, name: str, rows: list[Row], tags: Mapping[str, str], path: Path) -> Extract:
        columns = {column: _TYPES.get(column, "VARCHAR") for column in rows[0]}
        extract = Extract(namespace, name, path.with_suffix(".csv"), columns, tags)
        with extract.path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([list(columns), *(row.values() for row in rows)])
        if path.suffix == ".parquet":
            self.database.execute(f"COPY (FROM {extract.scan}) TO {literal(path)}")
        return replace(extract, path=path)

    def _register(self, extract: Extract) -> Extract:
        self.database.execute(f"CREATE VIEW {extract.name} AS FROM {extract.scan}")
        self.extracts[extract.name] = extract
        return extract

    def _emit_run_events(
        self,
        job: str,
        inputs: Sequence[Extract],
        output: dict[str, Any],
        logic: dict[str, Any],
        parameters: dict[str, str],
        version: str = FIRST_VERSION,
    ) -> None:
        pairs = [{"key": key, "value": value} for key, value in parameters.items()]
        run = {"runId": self._run_id(job), "facets": _facets(executionParameters={"parameters": pairs})}
        code = {"type": "git", "url": f"{PRODUCER}.git", "version": version}
        common = {
            "producer": PRODUCER,
            "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",
            "run": run,
            "job": {"namespace": ENTITY, "name": job, "facets": _facets(sourceCodeLocation=code, **logic)},
        }
        self.versions[job] = {
            "job": {"namespace": ENTITY, "name": job},
            "transform_version": version,
            "sql": logic.get("sql", {}).get("query", ""),
            "stated_rule": "tags" in logic,
            "dialect": "duckdb",
            "inputs": [{"namespace": each.namespace, "name": each.name} for each in inputs],
            "outputs": [{"namespace": output["namespace"], "name": output["name"]}],
            "parameters": parameters,
        }
        # The quarters load seconds apart. Dated as they ran, this one's batches would count as evidence for the last.
        ahead = LINK_GRACE if self.is_current and job in _STREAM_JOBS else timedelta()
        for kind, datasets in (
            ("START", {"inputs": [each.as_event_dataset() for each in inputs]}),
            ("COMPLETE", {"outputs": [output]}),
        ):
            moment = datetime.now(UTC) + ahead
            self.events.append({"eventType": kind, "eventTime": moment.isoformat(), **common, **datasets})


def _close_of(period: date) -> datetime:
    """Returns when the warehouse is read for a period."""
    return datetime.combine(period + timedelta(days=1), time(17), UTC)


def _parameters(period: date, entity: str) -> dict[str, str]:
    return {"reporting_date": str(period), "entity": entity, "session_time_zone": "UTC"}


def _dataset_event(dataset: dict[str, Any]) -> dict[str, Any]:
    schema = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/DatasetEvent"
    return {"eventTime": datetime.now(UTC).isoformat(), "producer": PRODUCER, "schemaURL": schema, "dataset": dataset}


def _facets(**facets: dict[str, Any]) -> dict[str, Any]:
    return {name: {"_producer": PRODUCER, "_schemaURL": PRODUCER, **facet} for name, facet in facets.items()}
