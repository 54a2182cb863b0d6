import gzip
import io
import json

import pytest

from tieout_engine.formats import event_files
from tieout_engine.formats.event_files import events_in

EVENTS = [{"eventTime": f"2026-10-0{n}", "job": {"name": f'é}}{{"\\ {n}'}} for n in (1, 2, 3)]
LINES = [json.dumps(each, ensure_ascii=False) for each in EVENTS]
FORMS = {
    "a.jsonl": "\n\n".join(LINES) + "\n",
    "array.json": json.dumps(EVENTS),
    "pretty.json": json.dumps(EVENTS, indent=2),
    "joined.json": "\n".join(json.dumps(each, indent=4) for each in EVENTS),
    "marquez.json": json.dumps({"events": EVENTS, "totalCount": 3}),
    "console.log": "".join(f'[2026-10-01] {{task.py:1}} INFO {{"a": 1}}\nINFO - {line} (sent)\n' for line in LINES),
    "structured.log": "\n".join(json.dumps({"level": "INFO", "message": f"Sent {line}"}) for line in LINES),
}


def read(content, name):
    return list(events_in(io.BytesIO(content), name))


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("piece", [1024, 1024 * 1024])
def test_every_form_gives_the_same_events_however_it_was_saved(name, piece, monkeypatch):
    monkeypatch.setattr(event_files, "PIECE", piece)
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"):
        for line_end in ("\n", "\r\n", "\r"):
            content = FORMS[name].replace("\n", line_end).encode(encoding)
            for packed in (content, gzip.compress(content)):
                assert [json.loads(found.content) for found in read(packed, name)] == EVENTS, (encoding, line_end)


def test_a_long_document_is_read_in_pieces_with_its_line_numbers(monkeypatch):
    monkeypatch.setattr(event_files, "PIECE", 256)
    found = read(json.dumps(EVENTS * 200, indent=1).encode(), "a.json")
    assert [json.loads(each.content) for each in found] == EVENTS * 200
    assert [each.line for each in found] == list(range(2, 2 + 6 * 600, 6))


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (json.dumps(EVENTS, indent=1).encode()[:-30], "cut short"),
        (f"[{LINES[0]}, oops, {LINES[1]}]".encode(), "Expected an event here"),
        (gzip.compress("\n".join(LINES * 9000).encode())[:-9], "gzip file is damaged"),
        (f"{LINES[0]}\n".encode() + LINES[1].encode().replace(b"2026", b"\xe9"), "not text in UTF-8"),
    ],
    ids=["cut", "stray", "gzip", "damaged"],
)
def test_a_fault_is_named_and_what_came_before_it_is_kept(content, problem):
    first, *_, last = read(content, "a.json")
    assert (json.loads(first.content), problem in last.problem) == (EVENTS[0], True)


def test_a_line_past_the_limit_is_skipped_alone(monkeypatch):
    monkeypatch.setattr(event_files, "PIECE", 256)
    monkeypatch.setattr(event_files, "MAX_EVENT_CHARACTERS", 300)
    found = read(f"{LINES[0]}\n{'x' * 5000}\n{LINES[1]}".encode(), "a.jsonl")
    assert [(each.line, bool(each.problem)) for each in found] == [(1, False), (2, True), (3, False)]
