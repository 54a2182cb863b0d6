"""Proves workbooks that LibreOffice calculated and saved, against an oracle that reads no formula."""

import pytest

pytest.register_assert_rewrite("tests.engine.office.books")
