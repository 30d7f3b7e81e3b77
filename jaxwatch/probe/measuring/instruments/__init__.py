"""What the tasks measure with: timers, counters, profilers and hooks into JAX."""
