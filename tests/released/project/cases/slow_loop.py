def build():
    return abs, (1.0,)
