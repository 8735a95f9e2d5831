"""Schedules, the rolling-origin loop, the refit policy and degradation reasons."""
