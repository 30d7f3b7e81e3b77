"""Track JAX's performance over its history. The interface is the command line; modules are private."""
