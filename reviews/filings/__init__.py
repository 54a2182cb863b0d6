"""Reports, their filings, and the proof of each filed line."""
