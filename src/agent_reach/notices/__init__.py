"""Notices to chat services and webhooks."""
