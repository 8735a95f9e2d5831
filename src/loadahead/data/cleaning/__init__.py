"""Causal detection of faulty readings. Each fault flag records when it was in effect."""
