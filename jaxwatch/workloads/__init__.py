"""From suite classes and case files to workloads, and the versions of their series."""
