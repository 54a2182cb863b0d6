"""Each role's day on the demo bank. test_demo.py runs them, so that they share one load."""
