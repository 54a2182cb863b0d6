"""Finds the period and the filer that a table's titles and footnotes state."""

import re
from collections.abc import Iterable
from datetime import date

from lineage_app.formats.filed_files.headings import role_of
from lineage_app.formats.tables.sheets import Row, normalised
from tieout_engine.formats.notations.days import dates_in, is_month_end, months_in

_PERIOD = (
    r"(as (of|at)( date)?|(report(ing)?|call|balance sheet|statement) date|(report(ing)? )?period( end)?( date)?"
    r"|(for )?(the )?(period|quarter|month|year)( end(ed|ing)?)?)"
)
_ENDS_IN_LABEL = re.compile(rf"\b{_PERIOD}\Z")
_ONLY_LABEL = re.compile(rf"((all|are|amounts|balances|data|figures|values) )*{_PERIOD}")
_STAMP = re.compile(
    r"\b(print(ed)?|generated|created|run|prepared|produced|export(ed)?|extract(ed)?|download(ed)?|updated?|modified"
    r"|rev|revised|version|saved|submitted|filed on|due|expir(es|ation)|approved|reviewed|issued|signed|refreshed)\b"
    # These can also be part of a report's name, so they count only right before the date.
    r"|\b(filed|(filing|submission) date|sent( on)?|deadline|draft of|compared (to|with)|page \d+( of \d+)?)\Z"
)
_EARLIER = re.compile(rf"\b(prior|previous|comparative) {_PERIOD}\Z")
_CLOCK = re.compile(r"\W{0,2}(at |T)?(?!00:00|12:00(:00)? ?AM)\d\d?:\d\d")


def periods_in(rows: Iterable[Row], *, are_titles: bool) -> frozenset[date]:
    """Returns the days that are labelled as the period, as in "As of 9/30/2026".

    In a title, a month's last day needs no label, unless it is said to be something else, such as the day of printing.
    """
    periods: set[date] = set()
    for row in rows:
        for before, days, after in dates_in(_joined(row)):
            if _EARLIER.search(label := normalised(before)):
                continue
            if _ONLY_LABEL.fullmatch(label) or (are_titles and _ENDS_IN_LABEL.search(label) and not _is_stamp(label)):
                periods |= days
            elif are_titles and not _STAMP.search(label) and not _CLOCK.match(after):
                periods.update(filter(is_month_end, days))
    return frozenset(periods)


def months_named(rows: Iterable[Row]) -> frozenset[date]:
    """Returns the last day of each month or calendar quarter that a title names without a day."""
    texts = (text for row in rows if not _STAMP.search(normalised(text := _joined(row))) and not any(dates_in(text)))
    return frozenset().union(*map(months_in, texts))


def filer_in(rows: Iterable[Row]) -> str:
    """Returns the name after a label such as "Entity:", in its cell or the next."""
    for row in rows:
        texts = [text for text in row.texts if text]
        for text, following in zip(texts, [*texts[1:], ""], strict=False):
            label, _, name = text.partition(":")
            if role_of(label.strip()) == "filer" and (name := name.strip() or following) and not role_of(name):
                return name
    return ""


def _is_stamp(label: str) -> bool:
    """Returns whether a label dates the printout, as "Printed as of" does and "For the quarter ended" does not."""
    last_word = _ENDS_IN_LABEL.sub("", label).strip().rpartition(" ")[2]
    return bool(_STAMP.fullmatch(last_word)) and label.endswith(("as of", "as at"))


def _joined(row: Row) -> str:
    """Returns a row as one text, since a title can be spread over cells or split by its own commas."""
    return " ".join(row.texts)[:2000]
