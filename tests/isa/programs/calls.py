"""Private memory behind generic pointers, and calls: direct, indirect and recursive."""

from collections.abc import Mapping
from dataclasses import dataclass

from prng import Rng

from .flow import Flow, Scope, Statement

PRIVATE_BYTES = 32
FIELD_SIZES = {"u8": 1, "s8": 1, "u16": 2, "s16": 2, "u32": 4, "f32": 4, "u64": 8, "f64": 8}
FIELD_REGISTERS = {"f32": "f32", "f64": "f64", "u64": "b64"}


@dataclass(frozen=True)
class Struct:
    fields: tuple[tuple[str, int], ...]  # (type, offset)
    size: int

    @staticmethod
    def random(rng: Rng, most: int) -> "Struct":
        fields, offset = [], 0
        for ty in rng.shuffled(
            ["u32", *(rng.pick(list(FIELD_SIZES)) for _ in range(rng.below(most)))]
        ):
            offset += -offset % FIELD_SIZES[ty]
            fields.append((ty, offset))
            offset += FIELD_SIZES[ty]
        return Struct(tuple(fields), offset + -offset % 8)

    def declare(self, name: str) -> str:
        return f".param .align 8 .b8 {name}[{self.size}]"


@dataclass(frozen=True)
class Library:
    """A module's functions. They share one prototype, so any can be called indirectly."""

    names: tuple[str, ...]
    argument: Struct
    result: Struct
    recursive: bool
    collectives: bool  # Whether they use the mask they are passed.

    def params(self) -> list[str]:
        return [self.argument.declare("{}"), ".param .b32 {}", ".param .b32 {}", ".param .b64 {}"]

    def prototype(self, name: str, result: str, *params: str) -> str:
        declared = ", ".join(text.format(param) for text, param in zip(self.params(), params))
        return f"({self.result.declare(result)}) {name} ({declared})"

    def header(self, name: str) -> str:
        return ".func " + self.prototype(name, "result", "argument", "depth", "members", "pointer")


class Caller(Flow):
    def __init__(self, rng: Rng, weights: Mapping[str, int], budget: int, library: Library) -> None:
        super().__init__(rng, weights, budget)
        self.library = library
        self.callees = library.names
        self.calls_left = 5
        self.depth_left = ""  # In a function, the register that bounds recursion.
        self.regions: list[
            tuple[str, str]
        ] = []  # (state space, address) of this thread's own memory.
        self.pointers: list[str] = []  # Generic addresses of those regions.

    def choices(self, scope: Scope) -> dict[str, Statement]:
        choices = super().choices(scope) | {"private": self.private, "repoint": self.repoint}
        if self.callees and self.calls_left > 0 and scope.trips >= 4:
            choices["call"] = self.call
        return choices

    def add_region(self, space: str, address: str) -> None:
        for offset in range(0, PRIVATE_BYTES, 8):
            self.put(
                f"st.{space}.v2.u32",
                f"[{address}+{offset}]",
                f"{{{self.pick_varying()}, {offset}}}",
            )
        self.regions.append((space, address))
        self.pointers.append(self.calc(f"cvta.{space}.u64", address, ty="b64"))

    def add_local_array(self) -> None:
        self.emit(f".local .align 16 .b8 array[{PRIVATE_BYTES}];")
        self.add_region("local", self.calc("mov.u64", "array", ty="b64"))

    def absorb_regions(self) -> None:
        for space, address in self.regions:
            for offset in range(0, PRIVATE_BYTES, 4):
                self.absorb(self.calc(f"ld.{space}.u32", f"[{address}+{offset}]"))

    def private(self, _scope: Scope) -> None:
        """A store and a load that may overlap, through any alias."""
        rng = self.rng
        aliases = [(f".{space}", address) for space, address in self.regions] + [
            ("", p) for p in self.pointers
        ]
        for opcode in rng.pick((("st",), ("ld",), ("st", "ld"), ("ld", "st"))):
            (space, base), ty = (
                rng.pick(aliases),
                rng.pick(("u8", "s8", "u16", "s16", "u32", "u32", "u32", "u64")),
            )
            size = FIELD_SIZES[ty]
            slot = self.calc("and.b32", self.pick_any(), PRIVATE_BYTES // size - 1)
            address = f"[{self.calc('mad.wide.u32', slot, size, base, ty='b64')}]"
            guard = self.condition() if rng.chance(25) else ""
            value = self.longs[0] if ty == "u64" else self.pick_varying()
            self.put(
                f"{opcode}{space}.{ty}",
                *((address, value) if opcode == "st" else (value, address)),
                guard=guard,
            )
            self.absorb(value, FIELD_REGISTERS.get(ty, "b32"))

    def repoint(self, scope: Scope) -> None:
        """Makes one pointer's state space differ from lane to lane."""
        target, a, b = (self.rng.pick(self.pointers) for _ in range(3))
        if self.regions:
            space, address = self.rng.pick(self.regions)
            a = self.calc(f"cvta.{space}.u64", address, ty="b64")
        self.put("selp.b64", target, a, b, self.condition())
        self.private(scope)

    def store_struct(self, struct: Struct, name: str) -> None:
        pools = {"u64": self.longs, **self.floats}
        for ty, offset in struct.fields:
            value = self.trace if ty == "u32" else self.rng.pick(pools.get(ty, self.varying))
            self.put(f"st.param.{ty}", f"[{name}+{offset}]", value)

    def load_struct(self, struct: Struct, name: str) -> list[tuple[str, str]]:
        """(register, register type) for each field."""
        fields = [(ty, offset, FIELD_REGISTERS.get(ty, "b32")) for ty, offset in struct.fields]
        return [
            (self.calc(f"ld.param.{ty}", f"[{name}+{offset}]", ty=held), held)
            for ty, offset, held in fields
        ]

    def call(self, scope: Scope) -> None:
        rng, library, end = self.rng, self.library, self.label()
        self.calls_left -= 1
        if self.depth_left:
            deeper = self.test("gt.s32", self.depth_left, 0)
            scope = self.narrowed(scope, deeper)
            self.put("bra", end, guard=f"!{deeper}")
            depth = self.calc("sub.u32", self.depth_left, 1)
        else:
            depth = self.number(self.pick_any(), 2)

        mask = scope.mask if library.collectives else ""
        target, suffix = rng.pick(self.callees), ""
        if len(self.callees) > 1 and rng.chance(50):
            target, suffix, choice = self._indirect_target()
            mask = mask and self.calc("match.any.sync.b32", choice, mask)
        mask = mask or self.calc("mov.u32", "%lanemask_eq")

        names = ("p0", "p1", "p2", "p3")
        self.emit("{", *(f"{text.format(name)};" for text, name in zip(library.params(), names)))
        self.emit(f"{library.result.declare('back')};")
        self.store_struct(library.argument, "p0")
        self.put("st.param.b32", "[p1]", depth)
        self.put("st.param.b32", "[p2]", mask)
        self.put("st.param.b64", "[p3]", rng.pick(self.pointers))
        self.emit(f"call (back), {target}, ({', '.join(names)}){suffix};")
        fields = self.load_struct(library.result, "back")
        self.emit("}")
        for value, ty in fields:
            self.absorb(value, ty)
        self.keep(self.trace)
        self.emit(f"{end}:")

    def _indirect_target(self) -> tuple[str, str, str]:
        """The function pointer, the call's last operand, and a register that tells the targets apart."""
        rng, label = self.rng, self.label()
        choice = self.calc("rem.u32", self.number(self.pick_any(), 8), len(self.callees))
        if rng.chance(50):
            entry = self.calc(
                "mad.wide.u32", choice, 8, self.calc("mov.u64", "functions", ty="b64"), ty="b64"
            )
            target = self.calc("ld.global.u64", f"[{entry}]", ty="b64")
        else:
            target = self.calc("mov.u64", self.callees[0], ty="b64")
            for n, name in list(enumerate(self.callees))[1:]:
                self.put("mov.u64", target, name, guard=self.test("eq.u32", choice, n))
        if rng.chance(70):
            self.emit(
                f"{label}: .callprototype {self.library.prototype('_', '_', '_', '_', '_', '_')};"
            )
        else:
            self.emit(f"{label}: .calltargets {', '.join(self.callees)};")
        return target, f", {label}", choice


class Function(Caller):
    """Small, because four nested frames must fit the driver's default stack of 1 KiB."""

    def __init__(self, rng: Rng, weights: Mapping[str, int], library: Library, index: int) -> None:
        super().__init__(rng, weights, 5, library)
        self.name = library.names[index]
        self.callees = library.names if library.recursive else library.names[:index]
        self.calls_left = 1

    def choices(self, scope: Scope) -> dict[str, Statement]:
        choices = super().choices(scope)
        if scope.depth:
            choices["exit"] = lambda _scope: self.put("exit", guard=self.rare_condition(1))
            if not self.library.collectives:
                choices["return"] = self.early_return
        return choices

    def early_return(self, _scope: Scope) -> None:
        stay = self.label()
        self.put("bra", stay, guard=f"!{self.rare_condition(6)}")
        self._return()
        self.emit(f"{stay}:")

    def _return(self) -> None:
        self.store_struct(self.library.result, "result")
        self.put("ret")

    def source(self) -> str:
        fields = self.load_struct(self.library.argument, "argument")
        self.depth_left = self.calc("ld.param.b32", "[depth]")
        mask = self.calc("ld.param.b32", "[members]") if self.library.collectives else ""
        self.pointers.append(self.calc("ld.param.b64", "[pointer]", ty="b64"))
        index, block = self.calc("mov.u32", "%tid.x"), self.calc("mov.u32", "%ctaid.x")
        self.start([value for value, ty in fields if ty == "b32"], [block], [index, index], 2)
        for value, ty in fields:
            self.absorb(value, ty)
        if self.rng.chance(40):
            self.add_local_array()

        scope = Scope(whole_block=False, mask=mask, trips=4)
        self.block(scope)
        if self.callees and self.rng.chance(80):
            self.call(scope)
        self.block(scope)
        self.absorb_regions()
        self.absorb_all()
        self._return()
        return f"{self.library.header(self.name)}\n{{\n{self.text()}}}\n"
