"""A parent called "bank", its subsidiaries, and the runs that consolidate them."""

from tests.support.bank import PERIOD


class Group:
    def __init__(self, desk):
        self.desk, self.bank, self.people = desk, desk.bank, desk.people

    def add(self, *codes, expect=None, **details):
        return [self.people.preparer.api("PUT", f"/entities/{code}", details, expect=expect).json() for code in codes]

    def propose(self, entity, parent, as_of="2026-01-01", expect=201):
        body = {"entity": entity, "parent": parent, "as_of": as_of, "reason": "Bought."}
        reply = self.people.preparer.api("POST", "/parents", body, expect=expect).json()
        return reply.get("id") or reply["detail"]

    def set_parent(self, *arguments):
        self.desk.decide(proposal := self.propose(*arguments))
        return proposal

    def of(self, **parents):
        """Adds the entities, and returns the ids of the approved proposals by subsidiary."""
        self.add(*dict.fromkeys([*parents, *parents.values()]))
        return {entity: self.set_parent(entity, parent) for entity, parent in parents.items()}

    def run(self, entity, name, sql, *inputs, period=PERIOD):
        parameters = {"reporting_date": period} | ({"entity": entity} if entity else {})
        return self.bank.sql(name, sql, *inputs, parameters=parameters)

    def books(self, entity, *amounts, period=PERIOD):
        """Runs an entity's own job, which writes a table that has its name. Its last entry is an intercompany one."""
        kinds = ["credit"] * (len(amounts) - 1) + ["intercompany"]
        rows = [
            (f"{entity}{n}", "a", kind, amount) for n, (kind, amount) in enumerate(zip(kinds, amounts, strict=True))
        ]
        source = self.bank.source(f"{entity}_entries", rows=rows)
        return self.run(entity, entity, f"SELECT id, kind, amount FROM {entity}_entries", source, period=period)

    def consolidate(self, *tables, entity="bank", name="report", period=PERIOD):
        rows = " UNION ALL ".join(f"SELECT amount FROM {table.name}" for table in tables)
        sql = f"SELECT sum(amount) AS {'value' if name == 'report' else 'amount'} FROM ({rows})"
        return self.run(entity, name, sql, *{table.name: table for table in tables}.values(), period=period)
