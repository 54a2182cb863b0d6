"""E-mail and webhooks. Nothing is sent, or queued, until one of them is configured."""
