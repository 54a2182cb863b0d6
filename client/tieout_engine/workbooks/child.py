"""Answers one question about a workbook, in the confined process. `questions.ask` is the other end."""

import gc
import sys
import traceback
from pathlib import Path
from typing import Any

import msgspec

from tieout_engine.errors import Refused
from tieout_engine.workbooks import views
from tieout_engine.workbooks.book import Book, as_output
from tieout_engine.workbooks.flows import flows_of
from tieout_engine.workbooks.layout import layout_of
from tieout_engine.workbooks.logic import logic_of
from tieout_engine.workbooks.parsing import outputs_of
from tieout_engine.workbooks.reading import read_book


def main(request: str) -> None:
    gc.disable()  # it would go through millions of cells again and again, to find nothing
    sys.setrecursionlimit(10_000)
    arguments = msgspec.json.decode(request)
    try:
        book = read_book(Path(arguments.pop("path")))
        reply = b"answered\n" + msgspec.json.encode(_answer(book, **arguments))
    except Refused as refusal:
        reply = f"{type(refusal).__name__}\n{refusal}".encode()
    except MemoryError:
        raise SystemExit(1) from None
    except BaseException as fault:  # the library panics with no Exception, and any message may quote the data
        reply = f"failed\n{type(fault).__name__}\n{''.join(traceback.format_tb(fault.__traceback__, -20))}".encode()
    sys.stdout.buffer.write(reply)
    sys.stdout.flush()


def _answer(book: Book, question: str, **given: Any) -> object:
    if question == "preview":
        return views.preview(book, **given)
    if question == "saved":
        cells = outputs_of(book, given["fields"]).items()
        return {name: as_output(book.value(*cell[:3])) for name, cell in cells}
    layout = layout_of(book, given["inputs"], given["parameters"])
    if question == "logic":
        logic = logic_of(book, layout, given["inputs"], given["parameters"].get("reporting_date", ""))
        logic.flows = flows_of(book, layout, given["inputs"], given["fields"])
        return logic
    if question == "cells_behind":
        return views.cells_behind(book, layout, given["columns"], given["limit"])
    from tieout_engine.workbooks import analysis, rerun, runs  # the other questions need no library

    sys.stdin.read()  # the inputs' rows have been written by the time that it ends

    run = msgspec.convert(given["run"], runs.Run)
    return analysis.analyse(book, layout, run) if question == "analysis" else rerun.outputs_on(book, layout, run)
