"""Each question that a command asks, from its builds to its answer."""
