"""Proposes an item's kind from its code and its captions, for a list that states none."""

import re

from tieout_engine.formats.notations.units import is_count

# The FFIEC's prefixes for text, and for facts about the bank itself.
_TEXT_CODE = re.compile(r"(TEXT|TE[0-9]{2}|RSSD)[0-9A-Z]{4}")
_QUESTION = r"\?|\byes\W+(or\W+)?no\b|\A(does|do|did|is|are|has|have|was|were|indicate|whether) |\benter \W?[0-9]\b"
_DATE = r"\breport the date\b|\Adate (of|on)\b|\A((?!to |as |at |the )[\w'’-]+ ){0,4}(?<!to[ -])date( \(|\Z)"
_NAME = (
    r"\b(certificate|registration|charter|phone|reference) (number|no\b)|\bidentifier\b|\b(zip|postal|country) code\Z"
    r"|\b(name|e-?mail|address|telephone|url|description|comments?|explanation|narrative)\Z|\Aname of\b"
)
_TEXT = re.compile(f"{_QUESTION}|{_DATE}|{_NAME}")
_PERCENTAGE = re.compile(
    r"\((in |as a )?(%|percent(age)?)\)|(\A|\bin |\bas a )(%|percent(age)?)\Z|\Apercent(age)? of\b"
)
_RATIO = re.compile(r"\bratios?\Z|\Aratio of\b|\b(capital|conservation|countercyclical) buffer\Z")
# As in "Total assets for the leverage ratio".
_FOR_A_RATIO = re.compile(r"\b(for|from|in|under) ((the|purposes of|calculating) )*([\w-]+ ){0,4}(ratios?|buffer)\Z")
_ASIDE = re.compile(r" ?\(.*")
_COLUMN = re.compile(r"\A\(column \w+\) ?")


def proposed_kind(code: str, caption: str, column_caption: str = "") -> str:
    """Returns "text", "count", "percentage" or "amount". Answers, dates and identifiers are text."""
    own = " ".join(caption.rpartition(">")[2].casefold().split())
    column = _COLUMN.sub("", " ".join(column_caption.casefold().split()))
    if _TEXT_CODE.fullmatch(code) or _TEXT.search(own):
        return "text"
    if column == "amount":
        return "amount"
    if is_count(own) or is_count(column):
        return "count"
    return "percentage" if _is_ratio(own) or _is_ratio(column) else "amount"


def _is_ratio(caption: str) -> bool:
    subject = _ASIDE.sub("", caption).rstrip(": ")
    return bool(_PERCENTAGE.search(caption) or (_RATIO.search(subject) and not _FOR_A_RATIO.search(subject)))
