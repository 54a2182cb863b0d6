"""Every write to a proposal or the policy."""
