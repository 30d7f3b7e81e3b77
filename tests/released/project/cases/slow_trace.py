SIZES = [100, 200, 400]


def build(size):
    return abs, (size,)
