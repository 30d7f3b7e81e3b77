"""Edits a lowered program so that it rounds more coarsely, to see how much rounding matters."""

import re

# Bits of the exponent and of the fraction. The wide types lose four, and the narrow ones one.
_KEPT_BITS = {"f64": (11, 48), "f32": (8, 19), "f16": (5, 9), "bf16": (8, 6)}
_ROUNDING = (
    *("add", "subtract", "multiply", "divide", "dot_general", "dot", "convolution", "reduce"),
    *("exponential", "exponential_minus_one", "log", "log_plus_one", "power", "sqrt", "rsqrt"),
    *("sine", "cosine", "tanh", "logistic"),
)
# An operation that fills one line, and ends with the type of its one result.
_OPERATION = re.compile(
    rf"^( *)%(\w+)( = stablehlo\.(?:{'|'.join(_ROUNDING)})\b.* (tensor<[\dx]*(b?f\d+)>))\n"
    r"(?! *reducer\()",
    re.MULTILINE,
)


def coarsened(text: str) -> str:
    """The same program, with fewer bits in each sum, product and function. Exact values stay."""

    def with_rounding(found: re.Match[str]) -> str:
        indent, name, operation, kind, element = found.groups()
        if element not in _KEPT_BITS:
            return found[0]
        exponent, fraction = _KEPT_BITS[element]
        bits = f"exponent_bits = {exponent} : i32, mantissa_bits = {fraction} : i32"
        rounding = f'"stablehlo.reduce_precision"(%fine_{name}) {{{bits}}} : ({kind}) -> {kind}'
        return f"{indent}%fine_{name}{operation}\n{indent}%{name} = {rounding}\n"

    return _OPERATION.sub(with_rounding, text)
