"""Loans that are pasted into a workbook, whose two named cells are filed."""

import uuid
from decimal import Decimal

import xlsxwriter

from tests.support.bank import Line, settle
from tests.support.tables import Table

COLUMNS = "id VARCHAR, holder VARCHAR, class VARCHAR, amount DECIMAL(18,2)"
LOANS = [("l1", "Holder 1", "corp", "100.25"), ("l2", "Holder 2", "retail", "20"), ("l3", "Holder 3", "corp", "3")]
MORE_LOANS = [*LOANS, ("l4", "Holder 4", "corp", "4000"), ("l5", "Holder 5", "retail", "500")]
JOB = {"namespace": "jobs", "name": "make_report"}


def total(rows, kind):
    return sum(Decimal(amount) for _, _, own, amount in rows if own == kind)


class Books:
    def __init__(self, desk):
        self.desk, self.bank, self.people = desk, desk.bank, desk.people

    def workbook(self, rows=LOANS, *, kind="corp", rate=2, plus=0, note="Checked", cells=None):
        """`value` is one class of loans times a typed rate, and `retail` another. `cells` go over all that.

        A formula among them comes with the value that is saved for it.
        """
        classes, amounts = (f"loans!${letter}$2:${letter}${len(rows) + 1}" for letter in "CD")
        value = f'=SUMIFS({amounts},{classes},"{kind}")*E1' + (f"+{plus}" if plus else "")
        every = {
            "form!B1": (value, total(rows, kind) * rate + plus),
            "form!B4": (f'=SUMIF({classes},"retail",{amounts})', total(rows, "retail")),
            "form!E1": rate,
            "form!G1": note,
            "form!G2": self.bank.parameters["reporting_date"],
        }
        with xlsxwriter.Workbook(path := self.bank.folder / f"{uuid.uuid4().hex}.xlsx") as workbook:
            sheets = {name: workbook.add_worksheet(name) for name in ("loans", "form")}
            sheets["loans"].write_row(0, 0, ["id", "holder", "class", "amount"])
            for number, (*texts, amount) in enumerate(rows, 1):
                sheets["loans"].write_row(number, 0, [*texts, float(amount)])
            for address, content in (every | (cells or {})).items():
                sheet, cell = address.split("!")
                if isinstance(content, tuple):
                    sheets[sheet].write_formula(cell, content[0], value=float(content[1]))
                else:
                    sheets[sheet].write(cell, content)
            workbook.define_name("value", "=form!$B$1")
            workbook.define_name("retail", "=form!$B$4")
        return Table("report", path, dict.fromkeys(["value", "retail"], "DECIMAL(18,2)"))

    def source(self, rows=LOANS, **tags):
        return self.bank.source("loans", COLUMNS, rows, **tags)

    def run(self, rows=LOANS, *, source=None, **changes):
        """Uploads a workbook, and sends the run that wrote it, which declares no version."""
        self.last = self.bank.upload(self.workbook(rows, **changes))
        self.bank.send(*self.bank.events(self.last, source or self.source(rows), version=""))
        return self.bank.last_run

    def file(self):
        """Files both cells as the last workbook has them, and returns the line of `value`."""
        dataset = {"namespace": "warehouse", "name": "report"}
        lines = [{"code": name, "title": name, "dataset": dataset, "column": name} for name in ("value", "retail")]
        self.people.preparer.api("PUT", "/reports/form", {"title": "Form", "lines": lines})
        period = self.bank.parameters["reporting_date"]
        body = {"entity": "bank", "period": period, "rounding": "0.01", "from_pipeline": True}
        filing = self.people.preparer.api("POST", "/reports/form/filings", body).json()["id"]
        settle()
        return Line(self.bank, filing, "value")

    def approved_line(self):
        self.run(source=self.source(pii="holder"))
        line = self.file()
        self.desk.baseline()
        return line

    def effects(self, change):
        return {
            each["code"]: (Decimal(each["before"]), Decimal(each["after"]))
            for each in self.desk.change(change)["impact"]
        }
