"""A small report with every kind of line, and a preparer who closes it."""

from tests.support.bank import PERIOD, SOME_ENTRIES, Line, settle

BALANCES = "SELECT account AS code, sum(amount) AS value FROM entries GROUP BY ALL"
FIGURES = (
    "SELECT sum(amount) AS total, count(*) AS entries, "
    "100 * sum(amount) FILTER (account = 'a') / sum(amount) AS share FROM entries"
)


def _line(code, schedule, dataset, column, **more):
    cell = {"dataset": {"namespace": "warehouse", "name": dataset}, "column": column}
    return {"code": code, "title": f"Item {code}", "schedule": schedule, **cell, **more}


LINES = [
    *(_line(code, "RC", "balances", "value", where={"code": code}, number=f"1.{code}") for code in "abc"),
    _line("all", "RC", "figures", "total", number="2"),
    _line("count", "RC-M", "figures", "entries", kind="count", number="1"),
    _line("share", "RC-M", "figures", "share", kind="ratio", unit="%", number="2"),
    {"code": "signer", "title": "Who signs", "schedule": "CI", "kind": "text"},
]


class Close:
    def __init__(self, bank):
        self.bank, self.people = bank, bank.people

    def ready(self, **definition):
        self.run()
        self.define(**definition)
        return self

    def post(self, path, body=None, expect=201, by=None):
        """Sends something about the draft, as its preparer, and waits for the work that follows."""
        reply = (by or self.people.preparer).api("POST", f"/filings/{self.filing}{path}", body or {}, expect=expect)
        settle()
        return reply.json()

    def run(self, rows=SOME_ENTRIES):
        entries = self.bank.source(rows=rows)
        self.bank.sql("balances", BALANCES, entries)
        self.bank.sql("figures", FIGURES, entries)

    def define(self, lines=LINES, expect=None, **more):
        body = {"title": "Form", "lines": lines, **more}
        return self.people.preparer.api("PUT", "/reports/form", body, expect=expect).json()

    def start(self, expect=201, **changes):
        """Returns the draft's first line, or the refusal. Without `values`, it takes the pipeline's."""
        body = {"entity": "bank", "period": self.bank.parameters.get("reporting_date", PERIOD), "rounding": "1"}
        reply = self.people.preparer.api("POST", "/reports/form/filings", body | changes, expect=expect).json()
        if expect != 201:
            return reply
        self.filing = reply["id"]
        settle()
        return Line(self.bank, self.filing, "a")

    def get(self, path=""):
        return self.people.auditor.get(f"/filings/{self.filing}{path}")

    @property
    def values(self):
        return {line["code"]: line["filed"] for line in self.get()["lines"]}

    @property
    def statuses(self):
        return {line["code"]: line["status"] for line in self.get()["lines"]}
