"""Knows JAX's releases, and the jaxlib and the accelerator plug-in that go with each."""
