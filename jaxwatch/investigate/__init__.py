"""Runs probes and judges what they return."""
