"""Every write to an account. An actor of None is the command line, or someone who has not signed in yet."""
