"""Notifications by e-mail and webhook. Nothing is sent, or queued, until one of them is configured."""
