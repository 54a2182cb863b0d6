"""The examiner's tools: rows at any hop, rows left out, samples, and why a line moved."""
