"""Reads, builds and installs the libraries that a workload needs beside JAX."""
