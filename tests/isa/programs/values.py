"""The registers of one function, and straight-line statements over them."""

from collections.abc import Sequence

from prng import Rng

REGISTER_PREFIXES = {"pred": "p", "b32": "r", "b64": "rd", "f32": "f", "f64": "fd"}
CONSTANTS = (0, 1, 2, 3, 7, 31, 32, 255, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF)
WRAP_POINTS = (1 << 8, 1 << 15, 1 << 16, 1 << 31, 1 << 31, 1 << 32, 1 << 32, 1 << 32)
BINARY = (
    *(
        "add.u32",
        "add.s32",
        "sub.u32",
        "xor.b32",
        "xor.b32",
        "mul.lo.u32",
        "mul.hi.u32",
        "mul.hi.s32",
    ),
    *("and.b32", "or.b32", "min.s32", "max.u32"),
)


class Values:
    """Every long-lived register is set on entry, so a jump may go to any statement boundary.

    trace     a hash of what this thread has computed, in order
    varying   differ between threads
    uniform   the same in the whole block: written only where the whole block runs together
    drifting  get uniform values, but anywhere, so they only look uniform
    affine    start as base + stride * thread index, and may wrap or be changed anywhere
    """

    def __init__(self, rng: Rng) -> None:
        self.rng = rng
        self._lines: list[str] = []
        self._counts = dict.fromkeys(REGISTER_PREFIXES, 0)
        self._labels = 0
        self.trace = self.new()
        self.varying: list[str] = []
        self.uniform: list[str] = []
        self.drifting: list[str] = []
        self.affine: list[str] = []
        self.longs: list[str] = []
        self.floats: dict[str, list[str]] = {}
        self.flags: list[str] = []

    def emit(self, *lines: str) -> None:
        self._lines += lines

    def text(self) -> str:
        declarations = [
            f".reg .{ty} %{REGISTER_PREFIXES[ty]}<{n}>;" for ty, n in self._counts.items() if n
        ]
        return "".join(
            f"{'' if line.endswith(':') else '  '}{line}\n" for line in declarations + self._lines
        )

    def new(self, ty: str = "b32") -> str:
        self._counts[ty] += 1
        return f"%{REGISTER_PREFIXES[ty]}{self._counts[ty] - 1}"

    def label(self) -> str:
        self._labels += 1
        return f"$L{self._labels}"

    def put(self, instruction: str, *operands: str | int, guard: str = "") -> None:
        self.emit(
            f"{f'@{guard} ' if guard else ''}{instruction} {', '.join(map(str, operands))}".rstrip()
            + ";"
        )

    def calc(self, instruction: str, *operands: str | int, ty: str = "b32") -> str:
        """The result of an instruction, in a new register."""
        result = self.new(ty)
        self.put(instruction, result, *operands)
        return result

    def test(self, comparison: str, a: str, b: str | int) -> str:
        return self.calc(f"setp.{comparison}", a, b, ty="pred")

    def start(
        self, seeds: Sequence[str], uniforms: Sequence[str], indices: Sequence[str], count: int
    ) -> None:
        """Gives the long-lived registers their first values."""
        rng = self.rng
        self.put("mov.b32", self.trace, seeds[0])
        self.uniform = [self.calc("mov.b32", value) for value in uniforms]
        self.drifting = [self.calc("mov.b32", rng.pick(uniforms)) for _ in range(2)]
        self.varying = [
            self.calc("mul.lo.u32", seeds[n % len(seeds)], rng.bits(31) | 1) for n in range(count)
        ]
        self.affine = [
            self.calc("add.u32", index, self.near_wrap() if n else 0)
            for n, index in enumerate(indices)
        ]
        self.longs = [self.calc("mul.wide.s32", self.pick_varying(), self.pick_varying(), ty="b64")]
        for ty in ("f32", "f64"):
            self.floats[ty] = [self._to_float(ty) for _ in range(1 + count // 4)]
        self.flags = [self.test("lt.s32", value, 0) for value in self.varying[:2]]

    def near_wrap(self) -> int:
        return self.rng.pick(WRAP_POINTS) - self.rng.between(1, 40)

    def pick_varying(self) -> str:
        return self.rng.pick(self.varying)

    def pick_any(self) -> str:
        pools = (self.varying, self.varying, self.uniform, self.drifting, self.affine, [self.trace])
        return self.rng.pick(self.rng.pick(pools))

    def operand(self) -> str | int:
        if self.rng.chance(80):
            return self.pick_any()
        return self.rng.pick((self.rng.pick(CONSTANTS), self.rng.bits(32)))

    def number(self, source: str, bits: int) -> str:
        """A few well-mixed bits of a register."""
        return self.calc(
            "shr.u32", self.calc("mul.lo.u32", source, self.rng.bits(32) | 1), 32 - bits
        )

    def absorb(self, value: str, ty: str = "b32") -> None:
        """Makes the output depend on a value. Which NaN a float holds is left out."""
        if ty in ("f32", "f64"):
            number = self.test(f"num.{ty}", value, value)
            value, ty = self.calc(f"selp.{ty}", value, "1.5", number, ty=ty), f"b{ty[1:]}"
            value = self.calc(f"mov.{ty}", value, ty=ty)
        if ty == "pred":
            value = self.calc("selp.b32", 0x51, 0xA7, value)
        if ty == "b64":
            whole, value, high = value, self.new(), self.new()
            self.put("mov.b64", f"{{{value}, {high}}}", whole)
            self.absorb(high)
        self.put("shf.l.wrap.b32", self.trace, self.trace, self.trace, 7)
        self.put("mad.lo.u32", self.trace, self.trace, 0x01000193, value)

    def absorb_all(self) -> None:
        pools = {
            "b32": self.varying + self.uniform + self.drifting + self.affine,
            "b64": self.longs,
        }
        for ty, pool in {**pools, **self.floats, "pred": self.flags}.items():
            for value in pool:
                self.absorb(value, ty)

    def keep(self, value: str) -> None:
        """Lets a value affect both the output and later statements."""
        self.absorb(value)
        target = self.pick_varying()
        self.put(self.rng.pick(("add.u32", "xor.b32")), target, target, value)

    def uniform_condition(self) -> str:
        return self.test(
            "lt.u32", self.number(self.rng.pick(self.uniform), 4), self.rng.between(4, 12)
        )

    def condition(self) -> str:
        """A predicate register that may be anything from uniform to different in each lane."""
        rng = self.rng
        match rng.below(13):
            case 0:
                return self.uniform_condition()
            case 1:
                return self.test("lt.u32", self.number(rng.pick(self.drifting), 2), 2)
            case 2:
                return self.test(
                    rng.pick(("lt.s32", "ge.u32")), rng.pick(self.affine), rng.below(48)
                )
            case 3:
                bit = self.calc("and.b32", rng.pick(self.affine), rng.pick((1, 3, 8, 16, 32)))
                return self.test(rng.pick(("eq.u32", "ne.u32")), bit, 0)
            case 4:
                return self.calc("mov.pred", rng.pick(self.flags), ty="pred")
            case 5:
                ty = rng.pick(("f32", "f64"))
                return self.test(
                    f"{rng.pick(('lt', 'geu'))}.{ty}", rng.pick(self.floats[ty]), self._to_float(ty)
                )
            case 6:
                comparison = f"setp.lt.{rng.pick(('and', 'or', 'xor'))}.s32"
                return self.calc(
                    comparison, self.pick_varying(), self.trace, rng.pick(self.flags), ty="pred"
                )
        return self.rare_condition(rng.between(3, 13))

    def rare_condition(self, sixteenths: int) -> str:
        source = self.calc("xor.b32", self.pick_varying(), self.trace)
        return self.test("lt.u32", self.number(source, 4), sixteenths)

    def integer_work(self, guard: str = "") -> None:
        rng, target, a = self.rng, self.pick_varying(), self.rng.pick([*self.varying, self.trace])
        match rng.below(9):
            case 0:
                shift = rng.pick(("shl.b32", "shr.u32", "shr.s32"))
                self.put(shift, target, a, self.number(self.pick_any(), 3), guard=guard)
            case 1:
                divisor = self.calc("add.u32", self.number(self.pick_any(), 6), 1)
                self.put(
                    rng.pick(("div.u32", "div.s32", "rem.u32")), target, a, divisor, guard=guard
                )
            case 2:
                self.put("mad.lo.s32", target, self.pick_any(), self.operand(), a, guard=guard)
            case 3:
                self.put("selp.b32", target, a, self.operand(), self.condition(), guard=guard)
            case 4:
                self.put(
                    "xor.pred",
                    rng.pick(self.flags),
                    rng.pick(self.flags),
                    self.condition(),
                    guard=guard,
                )
            case _:
                self.put(rng.pick(BINARY), target, a, self.operand(), guard=guard)
        self.absorb(target)

    def long_work(self, guard: str = "") -> None:
        rng, (target,) = self.rng, self.longs
        if rng.chance(50):
            self.put(
                rng.pick(("mad.wide.s32", "mad.wide.u32")),
                target,
                self.pick_any(),
                self.pick_any(),
                target,
                guard=guard,
            )
        else:
            other = self.calc(rng.pick(("cvt.s64.s32", "cvt.u64.u32")), self.pick_any(), ty="b64")
            self.put(
                rng.pick(("add.u64", "sub.s64", "xor.b64")), target, target, other, guard=guard
            )
        self.absorb(target, "b64")

    def float_work(self, guard: str = "") -> None:
        rng, ty = self.rng, self.rng.pick(("f32", "f32", "f64"))
        target, a, b = rng.pick(self.floats[ty]), rng.pick(self.floats[ty]), self._to_float(ty)
        match rng.below(5):
            case 0:
                self.put(f"fma.rn.{ty}", target, a, "0.37", b, guard=guard)
            case 1:
                self.put(f"sqrt.rn.{ty}", target, self.calc(f"abs.{ty}", a, ty=ty), guard=guard)
            case 2:
                self.put(
                    f"add.rn.{ty}",
                    target,
                    self.calc(f"mul.rn.{ty}", a, "-0.81", ty=ty),
                    b,
                    guard=guard,
                )
            case _:
                opcode = rng.pick(("add.rn", "sub.rn", "mul.rn", "div.rn", "min", "max"))
                self.put(f"{opcode}.{ty}", target, a, b, guard=guard)
        self.absorb(target, ty)
        if rng.chance(30):
            self.keep(self.calc(f"cvt.rzi.s32.{ty}", target))

    def update_uniform(self, target: str, guard: str = "") -> None:
        rng = self.rng
        if rng.chance(25):
            self.put("mov.b32", target, rng.bits(32), guard=guard)
        else:
            self.put(
                "mad.lo.u32", target, target, rng.bits(16) | 1, rng.pick(self.uniform), guard=guard
            )

    def drift(self, guard: str = "") -> None:
        self.update_uniform(self.rng.pick(self.drifting), guard)

    def update_affine(self, guard: str = "") -> None:
        rng, target = self.rng, self.rng.pick(self.affine[1:])
        match rng.below(5):
            case 0:
                self.put("add.u32", target, target, rng.pick((1, -1, 4, 32, -32)), guard=guard)
            case 1:
                step = self.calc("and.b32", rng.pick(self.uniform + self.drifting), 31)
                self.put(rng.pick(("add.u32", "sub.u32")), target, target, step, guard=guard)
            case 2:
                self.put(
                    "mad.lo.u32",
                    target,
                    self.affine[0],
                    rng.pick((1, 2, 4, -1)),
                    self.near_wrap(),
                    guard=guard,
                )
            case 3:
                self.put("xor.b32", target, target, rng.pick((1, 2, 16)), guard=guard)
            case _:
                self.put(
                    "add.u32", target, rng.pick(self.affine), rng.pick(self.uniform), guard=guard
                )

    def _to_float(self, ty: str) -> str:
        whole = self.calc(f"cvt.rn.{ty}.s32", self.pick_varying(), ty=ty)
        return self.calc(f"mul.rn.{ty}", whole, self.rng.pick(("1e-9", "3.3e-7")), ty=ty)
