"""The audit pack: what was changed, approved, waived and granted in a range of days, drawn from the journal."""
