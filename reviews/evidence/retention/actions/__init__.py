"""The writes of retention: the policy, legal holds, dry runs and expiries."""
