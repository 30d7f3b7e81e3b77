"""The side of the probe that runs in the build under test. `server.py` is where it starts."""
