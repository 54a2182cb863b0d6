"""The writes of change control: changes, baselines and removals from scope."""
