import html
from urllib.parse import quote_plus

import pytest

from lineage_app.formats.secrets.redaction import Redaction
from tieout_engine.text import quoted, shortened

NAME = "https://a.example/a/long/path/to/entries.csv?sv=1&sig={}&se=2"
SECRET = "MADE<UP" * 10
REDACTION = Redaction({NAME.format(SECRET): NAME.format("***"), "thin:app/1234@db": "thin:app/***@db"})


@pytest.mark.parametrize("shown", [str, html.escape, quote_plus, quoted])
def test_a_name_is_masked_however_it_is_written(shown):
    assert REDACTION(f"Read {shown(NAME.format(SECRET))}.") == f"Read {shown(NAME.format('***'))}."


def test_a_name_that_is_cut_short_is_masked():
    assert REDACTION(shortened(NAME.format(SECRET), 70)).endswith("&sig=***…")


def test_what_only_looks_like_a_secret_stays():
    text = "1234.00 from app/12345 and a?sig=other…"
    assert (REDACTION(text), Redaction({})(text)) == (text, text)
