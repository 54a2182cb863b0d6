from contextvars import ContextVar

# The Tieout run that the code is inside, if it is inside one.
run_id: ContextVar[str | None] = ContextVar("tieout_run_id", default=None)
