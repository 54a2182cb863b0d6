"""Findings: what Tieout's checks found to be missing or contradicted."""
