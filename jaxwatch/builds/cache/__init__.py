"""Keeps the folders that environments are made of. Each is built once, and never changed."""
