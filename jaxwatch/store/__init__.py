"""The only reader and writer of results/. docs/history.md gives the formats."""
