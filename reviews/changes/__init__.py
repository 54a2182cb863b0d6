"""Change control: which versions of a job's logic are approved, what a new one would do, and the gate."""
