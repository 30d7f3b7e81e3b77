"""The side of the probe that runs in jaxwatch's own process. It never imports JAX."""
