"""Finds what brought a change: the revision, and then the layer or the library."""
