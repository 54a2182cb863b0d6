"""Takes in evidence that was not sent when it happened, and marks it as such."""
