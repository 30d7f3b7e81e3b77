"""Answers questions by comparing builds: compare, the gate, bisection, blame, growth."""
