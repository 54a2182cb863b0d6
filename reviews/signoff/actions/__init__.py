"""Every write in the review and signing of a filing."""
