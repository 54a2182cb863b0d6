"""Outside formats, read into typed values."""
