"""Keeps a run of the user's code away from the user's files.

`run.py` prepares a private view of those files in the calling process. `restrict.py` shuts the
measuring process into it. docs/safety.md says what each kind of protection covers.
"""
