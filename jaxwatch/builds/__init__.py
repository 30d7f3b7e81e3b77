"""From a revision's name to an environment that runs it."""
