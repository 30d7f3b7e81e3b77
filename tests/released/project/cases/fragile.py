# /// script
# dependencies = ["equinox==0.11.4"]
# ///
from shared import X


def build():
    return abs, (X,)
