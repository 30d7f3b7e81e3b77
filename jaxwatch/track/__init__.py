"""Fills the store: confirmations, backfills, and the machines that do them."""
