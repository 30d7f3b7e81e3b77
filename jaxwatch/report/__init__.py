"""Turns results into text and pages. Starts no measurement."""
