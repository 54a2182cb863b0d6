"""Each role's day on the demo bank. test_demo.py runs them, so that they share one load."""

import pytest

pytest.register_assert_rewrite(__name__)
