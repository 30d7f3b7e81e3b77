"""Turns a subject into code that a task can run."""
