"""Pure functions over numbers. No I/O."""
