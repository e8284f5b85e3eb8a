"""Judges a form's results: bit for bit, except where the PTX manual gives leeway."""

import math
from collections import Counter

from .datatypes import FORMATS, Format, type_of
from .form import Form
from .inputs import LANES, Row

EXAMPLES = 3
F64 = FORMATS["f64"]
F64_PAYLOAD = (1 << 51) - 1


def compare(form: Form, seed: int, wanted: bytes, got: bytes) -> tuple[str, Counter[str]]:
    """Describes the wrong lanes ("" if none), and counts the differences that do not fail."""
    counts: Counter[str] = Counter()
    if form.error:
        counts["approx"] = LANES * type_of(form.outs[0]).elements
    if wanted == got:
        return "", counts

    rows, want_columns, got_columns = form.rows(seed), form.results(wanted), form.results(got)
    wrong: set[int] = set()
    for out, operand in enumerate(form.outs):
        ty = type_of(operand)
        for lane, (want, have) in enumerate(zip(want_columns[out], got_columns[out])):
            if want == have:
                continue
            if form.unspecified and form.unspecified(rows, lane, out):
                counts["unspecified"] += 1
            elif form.documented and have == form.documented(*rows[lane]):
                counts["documented"] += 1
            elif ty.format is None:
                wrong.add(lane)
            else:
                for element, (w, h) in enumerate(zip(ty.split(want), ty.split(have))):
                    if w != h:
                        counts["inexact"] += form.error is not None
                        if excuse := _excuse(form, ty.format, rows[lane], element, w, h):
                            counts[excuse] += 1
                        else:
                            wrong.add(lane)
    if not wrong:
        return "", counts

    lines = [f"{len(wrong)} of {LANES} lanes differ"]
    for lane in sorted(wrong)[:EXAMPLES]:
        want_row, got_row = (
            tuple(column[lane] for column in c) for c in (want_columns, got_columns)
        )
        lines.append(
            f"  lane {lane}: inputs {_show(form.ins, rows[lane])}; "
            f"wanted {_show(form.outs, want_row)}; got {_show(form.outs, got_row)}"
        )
    return "\n".join(lines), counts


def _excuse(form: Form, fmt: Format, row: Row, element: int, want: int, got: int) -> str | None:
    """Why two different floats are both right, if they are."""
    if fmt.is_nan(want) and fmt.is_nan(got):
        return None if form.exact_nan or _lost_payload(form, fmt, row, want, got) else "nan"
    if form.error is None:
        return None

    operands = [type_of(operand).split(value)[element] for operand, value in zip(form.ins, row)]
    flushes = ".ftz" in form.name
    values = [0.0 if flushes and fmt.is_subnormal(bits) else fmt.decode(bits) for bits in operands]
    if any(value == 0 or not math.isfinite(value) for value in values):
        return None  # The manual tabulates these.
    small, large = sorted(min(bits & ~fmt.sign, fmt.infinity) for bits in (want, got))
    ulp = fmt.ulp(min(large, fmt.max))
    allowed = form.error(values, fmt.decode(min(want & ~fmt.sign, fmt.max)), ulp)
    if allowed is None:
        return "unspecified"
    if allowed == 0 or fmt.is_nan(want) or fmt.is_nan(got) or (flushes and fmt.is_subnormal(got)):
        return None
    if form.function and abs(fmt.decode(got) - form.function(*values)) <= allowed:
        return "close"  # The H100 may be off by the whole bound in the other direction.

    if (want ^ got) & fmt.sign:
        close = 0 < fmt.decode(small) + fmt.decode(large) <= allowed and allowed > 4 * ulp
    else:
        # Infinity lies one step past the largest float; a flushed zero, one short of the smallest.
        small = fmt.min_normal - 1 if flushes and small == 0 else small
        distance = (
            fmt.decode(min(large, fmt.max)) - fmt.decode(small) + (ulp if large > fmt.max else 0)
        )
        close = distance <= allowed + ulp / 2
    return "close" if close else None


def _lost_payload(form: Form, fmt: Format, row: Row, want: int, got: int) -> bool:
    """The manual promises NaN payloads in f64 alone, and does not say which of several wins."""
    if fmt is not F64 or form.name.startswith(("neg.", "abs.")):
        return False
    nans = [
        v for operand, v in zip(form.ins, row) if type_of(operand).format is F64 and F64.is_nan(v)
    ]
    if len(nans) != 1 or (len(row) == 3 and F64.is_nan(row[2])):  # 0 * inf + NaN has two.
        return False
    return nans[0] & F64_PAYLOAD == want & F64_PAYLOAD != got & F64_PAYLOAD


def _show(operands: tuple[str, ...], values: Row) -> str:
    words = []
    for operand, value in zip(operands, values):
        ty = type_of(operand)
        words.append(f"{value:#0{2 + 2 * ty.size}x}")
        if ty.format:
            words[-1] += (
                f"({','.join(f'{ty.format.decode(e):.9g}' for e in reversed(ty.split(value)))})"
            )
    return " ".join(words)
