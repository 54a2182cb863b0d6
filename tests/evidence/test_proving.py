"""`verify --prove` confirms an honest pack, and refuses a correctly signed one that records a false proof."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from django.utils.html import escape, strip_tags

import tieout_client
from lineage_app.accounts.models import User
from lineage_app.formats.events import Tag
from lineage_app.graph.actions import tag_dataset
from lineage_app.graph.models import Dataset
from lineage_app.graph.writers import successful_writes
from reviews.changes.corrections.actions import remove_tag
from tests.evidence.packs import ALL_PROVEN, FILING, HEADER, LINE, NONE_PROVEN, ROWS
from tests.support.bank import NET, PERIOD, settle
from tests.support.desk import named
from tests.support.events import dataset
from tests.support.sharing import shared
from tieout_client.packs import line_proofs
from tieout_engine.digests import digest_of
from tieout_engine.tags import TagKey
from tieout_engine.versions import ENGINE

pytestmark = pytest.mark.one_database

TOTAL = "SELECT sum(amount) AS value FROM {}"
LESS = "SELECT (SELECT sum(amount) FROM {}) - (SELECT sum(amount) FROM {}) AS value"
TABLES = ("trace", "tables")


def two_lines(bank):
    bank.sql("report", "SELECT sum(amount) AS value, max(amount) AS most FROM entries", bank.source())
    table = {"namespace": "warehouse", "name": "report"}
    lines = [{"code": column, "title": column, "dataset": table, "column": column} for column in ("value", "most")]
    bank.people.preparer.api("PUT", "/reports/form", {"title": "Form", "lines": lines})
    body = {"entity": "bank", "period": PERIOD, "rounding": "1", "values": {"value": "1137", "most": "999"}}
    filing = bank.people.preparer.api("POST", "/reports/form/filings", body).json()["id"]
    settle()
    return f"/filings/{filing}"


def renamed(key, namespace, name):
    changes = {"namespace": namespace, "name": name, "dataset_key": digest_of(namespace, name)}
    return {(*TABLES, key, field): value for field, value in changes.items()}


def test_only_prove_says_that_a_line_was_proven_again(bank, pack_of):
    pack = pack_of(shared(bank.simple_line))
    said = pack.verify()
    assert "checked only the signatures, and that the record adds up. No line was proven again" in said
    assert "No line was proven again" in pack.verify("--replay")
    said = pack.verify("--prove")
    assert said.endswith(ALL_PROVEN)
    assert ("server's word" in said, "engine" in said) == (False, False)

    later = pack.forged(pack.editing(FILING, {("engine",): ENGINE + 1}))
    assert f"the pack's server had version {ENGINE + 1}" in pack.verify("--prove", content=later)


@pytest.mark.quick
@pytest.mark.slow
def test_rows_that_add_up_and_are_not_the_right_ones_are_refused(bank, pack_of):
    rows = [("e1", "a", "credit", "5.00"), ("e2", "a", "credit", "7.00"), ("e3", "a", "void", "5.00")]
    bank.sql("report", NET.format("entries"), bank.source(rows=rows))
    pack = pack_of(bank.file("12"))
    shifted = pack.members[ROWS].replace(b",5.00", b",5.01").replace(b",7.00", b",6.99")
    for changes, row in [
        (pack.replacing(ROWS, ",1,e1,", ",3,e3,"), 1),
        (pack.replacing(ROWS, ",2,e2,", ",2,e3,"), 2),
        (pack.replacing(ROWS, ",2,e2,", ",2,2,"), 2),
        (pack.replacing(ROWS, ",2,e2,,", ",2,e2,2026-09-30,"), 2),
        (pack.replacing(ROWS, ",2,e2,", ",1,e1,"), 1),
        ({ROWS: shifted}, 1),
        (pack.replacing(ROWS, ",1,entries,2,", ",9,entries,2,"), 2),
        (pack.editing(FILING, {("sources", "1", "snapshot"): pack.table("report")[1]["snapshot"]}), 1),
        (pack.editing(FILING, {("sources", "1", "namespace"): "other"}), 1),
    ]:
        assert f"They differ at row {row} of entries." in pack.refusal_of(changes)


def test_a_bridge_that_credits_the_wrong_source_is_refused(bank, pack_of):
    fees = bank.source("fees", rows=[("f1", "a", "fee", "1.00")])
    bank.sql("report", LESS.format("entries", "fees"), bank.source(), fees)
    pack = pack_of(bank.file("1135.75"))
    amounts = {"entries": "1135.75", "fees": "0"}
    moved = {("cell", "sources", pack.table(name)[0], "amount"): amount for name, amount in amounts.items()}
    assert "Its bridge has" in pack.refusal_of(pack.rewriting(moved))


@pytest.mark.quick
def test_a_doctored_hop_that_is_called_proven_is_refused(bank, pack_of):
    sql = TOTAL.format("entries")
    bank.sql("report", sql, bank.source(), really=f"{sql} WHERE kind <> 'void'")
    pack = pack_of(bank.file("137.75"))
    assert pack.verify("--prove", "--replay").endswith(f"were not tried: 1.\n{NONE_PROVEN}")

    source = pack.table("entries")
    claimed = {("cell", "sources", source[0], "rows"): 1, ("cell", "sources", source[0], "amount"): "137.75"}
    changes = pack.calling_proven(claimed | {("cell", "answer"): "0" * 64})
    changes[ROWS] = HEADER + b"L1,1,entries,1,e1,,137.75\r\n"
    assert "It comes out broken." in pack.refusal_of(changes)
    assert "the SQL that wrote report fails" in pack.verify("--replay", content=pack.forged(changes), expect=1)


def test_a_june_run_under_a_september_line_is_refused_even_with_its_period_left_out(bank, pack_of):
    june = bank.parameters | {"reporting_date": "2026-06-30"}
    bank.sql("report", TOTAL.format("staged"), bank.sql("staged", "FROM entries", bank.source(), parameters=june))
    pack = pack_of(bank.file("1136.75"))
    assert "was for reporting_date “2026-06-30”" in pack.refusal_of(pack.calling_proven())

    undated = {(*TABLES, pack.table("staged")[0], "hop", "parameters"): {"entity": "bank"}}
    assert "have the parameter reporting_date, which the trace lacks" in pack.refusal_of(pack.calling_proven(undated))


def test_the_trace_has_to_tell_the_engine_what_the_events_say(bank, pack_of):
    bank.sql("report", TOTAL.format("entries"), bank.source(suffix="csv"), bank.source("unused", rows=[]))
    pack = pack_of(bank.file("1136.75"))
    assert pack.verify("--prove").endswith(ALL_PROVEN)
    (entries, source), (unused, _), (report, last) = map(pack.table, ("entries", "unused", "report"))
    wider = [[name, kind.replace("18", "20")] for name, kind in source["fields"]]
    keyless = [tag for tag in source["tags"] if tag["key"] != "row_key"]
    numbered = pack.members[ROWS].replace(b",e", b",").replace(b",ntries", b",entries")
    read = [each for each in last["hop"]["reads"] if each["table"] != unused]
    aliased = {(*TABLES, report, "other_names"): ["report"]}
    for changes, message in [
        (pack.rewriting({(*TABLES, entries, "fields"): wider}), "differ on the column types of entries"),
        (pack.rewriting({(*TABLES, entries, "tags"): keyless}) | {ROWS: numbered}, "differ on the tag row_key"),
        (pack.rewriting({(*TABLES, report, "hop", "ended_at"): "2030-01-01T00:00:00Z"}), "another start or end"),
        (pack.rewriting({(*TABLES, report, "hop", "started_at"): None}), "another start or end"),
        (pack.rewriting({(*TABLES, report, "hop", "reads"): read}), "an input snapshot of unused, which the trace"),
        (pack.rewriting(renamed(unused, "warehouse", "other")), "another name for the snapshot"),
        (pack.rewriting(renamed(report, "other", "report") | aliased), "another namespace for report"),
        (pack.rewriting({(*TABLES, unused, "dataset_key"): last["dataset_key"]}), "the key of another dataset"),
    ]:
        assert message in pack.refusal_of(changes)


@pytest.mark.parametrize("tags", [{"system_of_record": None}, {"export_of": "ledger"}])
def test_an_unconfirmed_source_or_an_export_cannot_pass_for_a_system_of_record(bank, pack_of, tags):
    bank.sql("report", TOTAL.format("entries"), bank.source(**tags))
    pack = pack_of(bank.file("1136.75"))
    changes = pack.calling_proven({(*TABLES, pack.table("entries")[0], "ending"): "system_of_record"})
    assert "which its tags do not make it" in pack.refusal_of(changes)


def test_one_line_cannot_borrow_the_test_of_a_hop_that_has_the_same_key_in_another(bank, pack_of, monkeypatch):
    pack, traces, prove = pack_of(None, two_lines(bank)), [], line_proofs.prove
    monkeypatch.setattr(line_proofs, "prove", lambda trace, *rest: traces.append(trace) or prove(trace, *rest))
    assert pack.verify("--prove").endswith("Lines proven again: 2. Not proven again: 0.\n")
    assert [len(each.tables) for each in traces] == [2]

    changes = pack.editing(LINE, {(*TABLES, pack.table("entries")[0], "ending"): "unconfirmed"}, line=1)
    said = pack.verify("--prove", content=pack.forged(changes), expect=1)
    assert "Line most was not proven again. It comes out recorded." in said
    assert said.endswith("Lines proven again: 1. Not proven again: 1.\n")


def test_floats_odd_keys_and_a_key_that_has_become_personal_are_proven_again(bank, desk, pack_of):
    keys = ["=1+1", "'quoted", 'a,"b"\r\nc', "", "-5", "é\n"]
    rows = [(key, 0.1 * number + 1e6) for number, key in enumerate(keys)]
    source = bank.source(columns="id VARCHAR, amount DOUBLE", rows=rows)
    bank.sql("report", "SELECT sum(amount / 3) AS value FROM entries", source)
    line = bank.file("2000000.50")
    assert pack_of(line).verify("--prove").endswith(ALL_PROVEN)

    desk.baseline()
    desk.sign(line)
    tag_dataset(Dataset.objects.get(name="entries"), TagKey.PII, "id", actor=bank.people.engineer.user)
    User.objects.filter(username="auditor").update(is_cleared=True)
    settle()
    pack = pack_of(line)
    assert b"quoted" not in pack.members[ROWS]
    assert pack.verify("--prove").endswith(ALL_PROVEN)


def test_a_hop_without_inputs_and_a_clock_in_another_column_are_proven_again(bank, pack_of):
    kinds = bank.sql("kinds", "SELECT * FROM (VALUES ('credit'), ('debit')) AS listed (kind)")
    sql = "SELECT sum(amount) AS value, now() AS loaded_at FROM entries JOIN kinds USING (kind)"
    bank.sql("report", sql, bank.source(row_key=None), kinds)
    pack = pack_of(bank.file("137.75"))
    said = pack.verify("--replay", "--prove")
    assert said.endswith(ALL_PROVEN)
    assert "1 of 1 lines reach their filed value" in said
    assumed = [line.removeprefix("Assumed: ") for line in said.splitlines() if line.startswith("Assumed: ")]
    assert assumed
    assert all(escape(each.replace("`", "")) in strip_tags(pack.workpaper) for each in assumed)


def test_a_tag_that_was_set_on_a_page_is_the_servers_word_unless_the_journal_has_it(bank, desk, pack_of):
    bank.sql("report", TOTAL.format("entries"), bank.source(row_key=None, system_of_record=None))
    tag_dataset(Dataset.objects.get(name="entries"), TagKey.ROW_KEY, "id", actor=bank.people.engineer.user)
    line = bank.file("1136.75")
    body = {"dataset": named("entries")[0], "reason": "It is the ledger."}
    desk.decide(correction := bank.people.preparer.api("POST", "/mends/system-of-record", body).json()["id"])
    confirmed = pack_of(line)
    said = confirmed.verify("--prove")
    assert (said.endswith(ALL_PROVEN), "server's word" in said) == (True, False)
    assert "entries is a system of record: confirmed by a correction, in journal entry" in said

    desk.decide(correction, "revoke")
    revoked = pack_of(line)
    said = revoked.verify("--prove", content=revoked.forged(confirmed.editing(LINE, {})))
    assert "Not checked: no entry in the pack makes entries a system of record." in said


@pytest.mark.parametrize("told_by", ["dataset event", "another run", "another name"])
def test_a_pack_has_the_event_that_made_a_source_a_system_of_record(bank, desk, pack_of, told_by):
    def tell():
        if told_by == "another run":
            bank.sql("other", TOTAL.format("entries"), bank.source())
        else:
            bank.send({"dataset": bank.source().mention() | ({"name": "gl"} if told_by == "another name" else {})})

    tell()
    if told_by == "another name":
        bank.send({"dataset": dataset("gl", also=["entries"])})
    bank.sql("report", TOTAL.format("entries"), bank.source(system_of_record=None))
    line = bank.file("1136.75")
    desk.baseline()
    desk.waive_all()
    desk.sign(line)
    tell()  # what is said after the signature cannot be what it rested on
    pack = pack_of(line)
    said = pack.verify("--prove")
    [entry] = re.findall(r"entries is a system of record: tagged by a pipeline, in journal entry (\d+)", said)
    assert int(entry) < pack.filing["signatures"][0]["entry"]
    assert "Not checked" not in said

    withheld = pack.verify("--prove", content=pack.forged({f"journal/{entry}.json": None}))
    assert "Not checked: no entry in the pack makes entries a system of record." in withheld


def test_a_line_is_proven_again_without_the_tags_that_a_correction_removed(bank, desk, pack_of):
    bank.sql("report", TOTAL.format("entries"), bank.source(row_key="account", export_of="nothing"))
    line = bank.file("1136.75")
    for tag in (Tag("row_key", "account", "true"), Tag("export_of", "", "nothing")):
        entries = Dataset.objects.get(name="entries")
        desk.decide(remove_tag(entries, tag, reason="A slip.", actor=bank.people.engineer.user).pk)
    assert pack_of(line).verify("--prove").endswith(ALL_PROVEN)


def test_a_line_cannot_rest_on_another_namespace_or_on_a_run_without_a_period(bank, pack_of, monkeypatch):
    bank.sql("report", TOTAL.format("entries"), bank.source(), parameters={})
    named_run = pack_of(bank.file("1136.75", runs=[bank.last_run]))
    assert named_run.verify("--prove").endswith(ALL_PROVEN)
    moved = named_run.rewriting(renamed(named_run.table("report")[0], "sandbox", "report"))
    assert "traced from another table" in named_run.verify(content=named_run.forged(moved), expect=1)

    monkeypatch.setattr("reviews.filings.pinned_runs._for_period", lambda _, datasets: successful_writes(*datasets))
    assert "names no reporting_date" in pack_of(bank.file("1136.75")).refusal_of({})


def test_an_export_and_a_run_log_are_proven_again(bank, pack_of):
    original = bank.source("ledger")
    bank.send(*bank.events(bank.upload(bank.compute("other", "SELECT 1 AS one")), original))
    export = bank.source(suffix="csv", system_of_record=None, export_of="ledger")
    staged = bank.sql("staged", "FROM entries", export)
    report = bank.upload(bank.compute("report", TOTAL.format("staged"), staged))
    log = {
        "run_id": "logged",
        "job": {"namespace": "jobs", "name": "make_report"},
        "transform_version": "v1",
        "input_snapshot": staged.snapshot,
        "output_snapshot": [{"namespace": "warehouse", "name": "report", "snapshot": report.snapshot}],
        "parameters": bank.parameters | {"unset": None},
        "sql": TOTAL.format("staged"),
    }
    bank.people.engineer.api("POST", "/run-logs", log)
    bank.reconcile(export.snapshot, original.snapshot)
    pack = pack_of(bank.file("1136.75"))
    assert pack.verify("--prove").endswith(ALL_PROVEN)
    assert json.loads(pack.members[LINE])["status"] == "proven"


def test_the_client_needs_only_the_standard_library_until_it_is_asked_to_verify():
    code = "import sys, tieout_client.cli; sys.exit(tieout_client.cli.main())"
    command = [sys.executable, "-S", "-c", code, "verify", "pack.zip", "--key", "key.txt", "--prove"]
    done = subprocess.run(command, cwd=Path(tieout_client.__file__).parents[1], capture_output=True, text=True)
    assert (done.returncode, done.stderr.endswith("Install tieout-client with its `verify` extra.\n")) == (1, True)


def test_a_plain_check_does_not_load_the_sandbox_which_windows_lacks():
    code = "import sys, tieout_client.packs.reader; sys.exit('tieout_engine.backends.sandbox' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
