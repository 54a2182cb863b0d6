import importlib
import linecache
import subprocess
import sys

import pytest

from tieout_client.emit.function_code import version_of

JOB = '''
import dataclasses, enum, functools, logging, re
from decimal import Decimal
import frame_rates

FLOOR, KINDS, CODE, UNUSED = Decimal("100"), {"corp", "retail", "mort"}, re.compile("L[0-9]"), "unused"
log, calls = logging.getLogger("job"), []

class Side(enum.Enum):
    DEBIT = "debit"

@dataclasses.dataclass
class Limits:
    cap: int = 500
    @staticmethod
    def sign():
        return +1
    def apply(self, value):
        return min(value, self.cap)

LIMITS, clip = Limits(600), functools.partial(max, 0)

@functools.cache
def helper(value, scale=2):
    return helper(value - 1) if value > 9 else value * scale

def scaled(by):
    def decorate(work):
        @functools.wraps(work)
        def wrapper(*args):
            return by * work(*args)
        return wrapper
    return decorate

@scaled(1000)
def report(loans):
    """The report."""
    from frame_fees import fee
    log.info("Starting")  # a comment
    calls.append(loans)
    kept = [helper(each) for each in loans if each > FLOOR and each.kind in KINDS and CODE.match(each.id)]
    return LIMITS.apply(clip(sum(kept))) * frame_rates.RATE + fee(Side.DEBIT)

def other():
    return "other"
'''
FILES = {"frame_job": JOB, "frame_rates": "RATE, SPARE = 0.25, 0.75", "frame_fees": "def fee(side):\n    return 15"}


@pytest.fixture
def load(tmp_path_factory, monkeypatch):
    """Gives the job's module, from a folder of its own, with one text replaced."""

    def edited(old="", new=""):
        assert any(old in text for text in FILES.values())
        monkeypatch.syspath_prepend(folder := tmp_path_factory.mktemp("job"))
        for name, text in FILES.items():
            (folder / f"{name}.py").write_text(text.replace(old, new))
            sys.modules.pop(name, None)
        return importlib.import_module("frame_job")

    yield edited
    for name in FILES:
        sys.modules.pop(name, None)


def test_an_edit_to_anything_that_the_function_uses_is_another_version(load):
    edits = {
        "each > FLOOR": "each >= FLOOR",
        '"100"': '"101"',
        '"mort"': '"card"',
        "L[0-9]": "M[0-9]",
        '"debit"': '"credit"',
        "min(value": "max(value",
        "+1": "-1",
        "Limits(600)": "Limits(700)",
        "max, 0": "min, 0",
        "scale=2": "scale=3",
        "value * scale": "value + scale",
        "scaled(1000)": "scaled(100)",
        "0.25": "0.35",
        "return 15": "return 16",
    }
    assert len({version_of(load(*edit).report) for edit in [("", ""), *edits.items()]}) == len(edits) + 1


def test_comments_layout_and_other_code_are_not(load):
    edits = {
        "a comment": "another",
        "The report.": "Ours.",
        '"other"': "0",
        '"unused"': "0",
        "0.75": "0",
        "\n\n": "\n\n\n",
    }
    assert len({version_of(load(*edit).report) for edit in [("", ""), *edits.items()]}) == 1


def test_a_variable_counts_as_it_is_at_the_call_unless_it_is_ignored(load):
    job = load()
    before = version_of(job.report), version_of(job.report, ["calls"])
    job.calls.append(1)
    assert (version_of(job.report) == before[0], version_of(job.report, ["calls"]) == before[1]) == (False, True)


def test_code_whose_file_is_edited_or_lost_never_gets_the_version_of_other_code(load):
    approved = version_of(load().report)
    job = load("each > FLOOR", "each < FLOOR")
    linecache.cache[job.__file__] = len(JOB), None, JOB.splitlines(keepends=True), job.__file__
    first, second = (eval(f"lambda loans: loans * {n}") for n in (2, 3))
    assert len({approved, *map(version_of, (job.report, first, second))}) == 4


@pytest.mark.slow
def test_the_version_is_the_same_in_every_process(load, tmp_path, monkeypatch):
    job = load()
    script = f"import sys; sys.path[:] = {sys.path}; import frame_job, {version_of.__module__} as code; "
    command = [sys.executable, "-c", f"{script}print(code.version_of(frame_job.report))"]
    printed = {subprocess.check_output(command, env={"PYTHONHASHSEED": seed}, text=True).strip() for seed in "12"}
    assert printed == {version_of(job.report)}


@pytest.mark.parametrize(
    ("setup", "body", "edit"),
    [
        ("FLOOR = 11", "loans.query('balance > @FLOOR')", ("11", "12")),
        ("", "loans.query('rate > @frame_rates.SPARE')", ("0.75", "0.8")),
        ("def spare(rates): return rates.SPARE", "spare(frame_rates)", ("0.75", "0.8")),
        ("", "getattr(frame_rates, loans.name)", ("0.75", "0.8")),
        ("BY_KIND = {'corp': frame_rates}", "BY_KIND[loans].SPARE", ("0.75", "0.8")),
        ("INI = configparser.ConfigParser(); INI['rates'] = {'corp': 11}", "INI['rates']", ("11", "12")),
        ("WEIGHTS = pandas.Series({11: 0.2, 7: 0.5})", "loans.map(WEIGHTS)", ("11", "12")),
        ("SOLD = pandas.Index([*range(99), 1100, *range(99)])", "loans.drop(SOLD)", ("11", "12")),
    ],
)
def test_a_value_counts_however_the_function_reaches_it(load, monkeypatch, setup, body, edit):
    job = f"import configparser, pandas, frame_rates\n{setup}\ndef report(loans): return {body}"
    monkeypatch.setitem(FILES, "frame_job", job)
    assert version_of(load().report) == version_of(load().report) != version_of(load(*edit).report)
