"""A whole program: its launch, its kernel, and the statements that share memory between threads."""

import math
import struct
from collections.abc import Mapping

from driver import PTX_HEADER, Dim3, Launch
from prng import Rng

from .calls import PRIVATE_BYTES, Caller, Function, Library, Struct
from .flow import Scope, Statement

BLOCKS: tuple[Dim3, ...] = (
    *((x, 1, 1) for x in (1, 7, 32, 33, 48, 64, 95, 128, 250, 256)),
    *(
        (8, 8, 1),
        (16, 16, 1),
        (32, 4, 1),
        (5, 7, 1),
        (24, 3, 1),
        (33, 2, 1),
        (1, 40, 1),
        (48, 5, 1),
    ),
    *((4, 4, 4), (3, 5, 7), (16, 2, 3), (2, 1, 19), (8, 4, 8)),
)
GRIDS: tuple[Dim3, ...] = (
    (1, 1, 1),
    (2, 1, 1),
    (3, 1, 1),
    (4, 1, 1),
    (2, 2, 1),
    (1, 3, 1),
    (1, 2, 2),
)
THREADS = 1024  # At most this many in a grid.
TABLE_WORDS = 4096

# The output buffer: planes of one word for each thread, each thread's private bytes, then counters.
PLANE = 4 * THREADS
PLANES = 8
PRIVATE_OFFSET = PLANES * PLANE
COUNTERS_OFFSET = PRIVATE_OFFSET + PRIVATE_BYTES * THREADS
COMMUTATIVE = ("add.u32", "xor.b32", "max.s32", "min.u32")  # Each has 16 counters of its own.
OUTPUT_SIZE = COUNTERS_OFFSET + 64 * len(COMMUTATIVE)

BASE = {"work": 6, "branch": 3, "loop": 1}
MEMORY = {"private": 5, "repoint": 3, "scatter": 1, "tally": 1}
FAMILIES: dict[str, dict[str, int]] = {
    "branch": {"work": 6, "branch": 6, "goto": 1},
    "loop": BASE | {"loop": 6, "goto": 3},
    "irreducible": BASE | {"maze": 3, "side-entry": 3, "goto": 1},
    "switch": BASE | {"switch": 4, "maze": 1, "goto": 1},
    "exit": BASE | {"loop": 3, "exit": 3, "goto": 1, "collective": 1, "publish": 1, "peek": 1},
    "call": BASE | {"call": 5, "return": 2, "private": 2},
    "memory": BASE | MEMORY,
    "affine": BASE | {"loop": 2, "gather": 8, "scatter": 2},
    "barrier": BASE | {"loop": 2, "publish": 6, "peek": 3, "count": 2},
    "warp": BASE | {"loop": 3, "collective": 8, "mail": 2},
    "rendezvous": BASE | {"split-shuffle": 4, "split-barrier": 4, "collective": 1, "peek": 1},
    "mixed": BASE
    | dict.fromkeys(
        ("maze", "side-entry", "switch", "goto", "exit", "return", "mail", "count", *MEMORY), 1
    )
    | dict.fromkeys(("loop", "call", "gather", "publish", "peek", "collective"), 2),
}


class Kernel(Caller):
    """The shared "board" is written only between two barriers, and may be read anywhere else."""

    def __init__(self, rng: Rng, weights: Mapping[str, int], library: Library, block: Dim3) -> None:
        super().__init__(rng, weights, 0, library)
        self.threads = math.prod(block)
        self.planes_used = 1
        self.input, self.output = (self._buffer(name) for name in ("p_in", "p_out"))
        self.params = [self.calc("ld.param.u32", f"[p_{n}]") for n in range(3)]
        self.thread = self._linear("tid", "ntid")
        self.block_index = self._linear("ctaid", "nctaid")
        self.index = self.calc("mad.lo.u32", self.block_index, self.threads, self.thread)
        self.result = self.calc("mad.wide.u32", self.index, 4, self.output, ty="b64")

    def _buffer(self, name: str) -> str:
        return self.calc(
            "cvta.to.global.u64", self.calc("ld.param.u64", f"[{name}]", ty="b64"), ty="b64"
        )

    def _linear(self, index: str, size: str) -> str:
        value = self.calc("mov.u32", f"%{index}.z")
        for axis in "yx":
            extent, position = (
                self.calc("mov.u32", f"%{size}.{axis}"),
                self.calc("mov.u32", f"%{index}.{axis}"),
            )
            value = self.calc("mad.lo.u32", value, extent, position)
        return value

    def uses(self, *statements: str) -> bool:
        return any(statement in self.weights for statement in statements)

    def choices(self, scope: Scope) -> dict[str, Statement]:
        choices = super().choices(scope)
        choices |= {"gather": self.gather, "peek": self.peek, "tally": self.tally}
        if scope.depth:
            choices["exit"] = self.early_exit
        if self.planes_used < PLANES:
            choices["scatter"] = self.scatter
        if scope.mask:
            choices["mail"] = self.mail
        if scope.whole_block:
            choices |= {"publish": self.publish, "split-barrier": self.split_barrier}
            if not self.uses("exit"):
                choices["count"] = self.count
        return choices

    def early_exit(self, _scope: Scope) -> None:
        self.put("st.global.u32", f"[{self.result}]", self.trace)
        self.put(self.rng.pick(("exit", "ret")), guard=self.rare_condition(self.rng.between(1, 2)))

    def _word(self, index: str) -> str:
        return self.calc("mad.wide.u32", index, 4, self.input, ty="b64")

    def gather(self, _scope: Scope) -> None:
        """Loads at an affine index. Where it wraps, neighbouring lanes are not neighbours in memory."""
        rng, index, guard = self.rng, self.rng.pick(self.affine), ""
        if rng.chance(50):
            index = self.calc("add.u32", self.affine[0], self.params[rng.between(1, 2)])
        match rng.below(6):
            case 0:
                address = self._word(
                    self.calc("and.b32", index, rng.pick((15, 63, TABLE_WORDS - 1)))
                )
            case 1:
                address = self._word(self.calc("rem.u32", index, rng.pick((24, 100, 1000))))
            case 2:
                narrow = self.calc(rng.pick(("cvt.s32.s8", "cvt.u32.u8")), index)
                address = self.calc(
                    "mad.wide.s32", narrow, 4, self._word(self.calc("mov.u32", 128)), ty="b64"
                )
            case 3:
                scaled = self.calc("shl.b32", index, 2)
                guard = self.test("lt.u32", scaled, 4 * TABLE_WORDS)
                address = self.calc(
                    "add.u64", self.input, self.calc("cvt.u64.u32", scaled, ty="b64"), ty="b64"
                )
            case _:
                # Only the lanes on one side of the wrap load; the others' addresses are 16 GiB away.
                sign = rng.pick("us")
                lowest = 0 if sign == "u" else -(1 << 31)
                first = lowest if rng.chance(60) else lowest + (1 << 32) - TABLE_WORDS
                if rng.chance(70):
                    index = self.calc(
                        "add.u32", self.affine[0], self.params[1 if sign == "u" else 2]
                    )
                guard = self.test(
                    "lt.u32", self.calc("sub.u32", index, first % (1 << 32)), TABLE_WORDS
                )
                offset = self.calc(f"mul.wide.{sign}32", index, 4, ty="b64")
                self.absorb(offset, "b64")
                address = self.calc(
                    "add.s64",
                    self.calc("add.s64", self.input, -4 * first, ty="b64"),
                    offset,
                    ty="b64",
                )
        value = self.calc("mov.u32", 0)
        self.put(
            rng.pick(("ld.global.u32", "ld.global.nc.u32", "ld.global.s16")),
            value,
            f"[{address}]",
            guard=guard,
        )
        self.keep(value)

    def scatter(self, _scope: Scope) -> None:
        """Stores to a plane of its own, through a one-to-one map of the thread's index."""
        stride = self.rng.pick((1, 1, 1, -1, 3))
        slot = self.calc(
            "and.b32",
            self.calc("mad.lo.u32", self.index, stride, self.rng.pick(self.params)),
            THREADS - 1,
        )
        address = self.calc("mad.wide.u32", slot, 4, self.output, ty="b64")
        self.put("st.global.u32", f"[{address}+{self.planes_used * PLANE}]", self.pick_any())
        self.planes_used += 1

    def tally(self, _scope: Scope) -> None:
        kind = self.rng.below(len(COMMUTATIVE))
        address = self.calc(
            "mad.wide.u32", self.number(self.pick_any(), 4), 4, self.output, ty="b64"
        )
        self.put(
            f"red.global.{COMMUTATIVE[kind]}",
            f"[{address}+{COUNTERS_OFFSET + 64 * kind}]",
            self.trace,
        )

    def _slot(self, array: str, thread: str) -> str:
        return f"[{self.calc('mad.lo.u32', thread, 4, self.calc('mov.u32', array))}]"

    def _some_thread(self) -> str:
        return self.calc("rem.u32", self.pick_any(), self.threads)

    def _barrier(self) -> None:
        """Aligned barriers are for blocks in which no thread exits early."""
        spellings = (
            ("barrier.sync",) if self.uses("exit") else ("bar.sync", "bar.sync", "barrier.sync")
        )
        self.put(self.rng.pick(spellings), 0)

    def peek(self, _scope: Scope) -> None:
        self.keep(self.calc("ld.shared.u32", self._slot("board", self._some_thread())))

    def publish(self, scope: Scope) -> None:
        rng = self.rng
        self._barrier()
        guard = self.condition() if rng.chance(50) else ""
        if rng.chance(70):
            rotated = self.calc("add.u32", self.thread, self.number(rng.pick(self.uniform), 6))
            self.put(
                "st.shared.u32",
                self._slot("board", self.calc("rem.u32", rotated, self.threads)),
                self.trace,
                guard=guard,
            )
        else:
            self.put(
                f"red.shared.{rng.pick(COMMUTATIVE)}",
                self._slot("board", self._some_thread()),
                self.trace,
                guard=guard,
            )
        self._barrier()
        self.peek(scope)
        if rng.chance(30):
            self.put(
                "ld.shared.u32", rng.pick(self.uniform), f"[board+{4 * rng.below(self.threads)}]"
            )

    def count(self, _scope: Scope) -> None:
        total = self.calc("bar.red.popc.u32", 2, self.condition())
        self.keep(total)
        target = self.rng.pick(self.uniform)
        self.put("add.u32", target, target, total)

    def split_barrier(self, scope: Scope) -> None:
        def meet() -> None:
            self.put("barrier.sync", 1)
            self.put("st.shared.u32", self._slot("board", self.thread), self.pick_varying())
            self.put("barrier.sync", 1)
            self.peek(scope)

        self.in_both_arms(scope, meet)

    def mail(self, scope: Scope) -> None:
        """An exchange through shared memory among the lanes of a mask."""
        mask = self.members(scope)
        sender = self.calc(
            "add.u32", self.calc("and.b32", self.thread, -32), self.member_lane(mask)
        )
        self.put("st.shared.u32", self._slot("mail", self.thread), self.trace)
        self.put("bar.warp.sync", mask)
        self.keep(self.calc("ld.shared.u32", self._slot("mail", sender)))
        self.put("bar.warp.sync", mask)

    def _prologue(self) -> Scope:
        rng = self.rng
        seeds = [
            self.calc("ld.global.u32", f"[{self._word(self.index)}+{n * PLANE}]") for n in range(3)
        ]
        x, y = self.calc("mov.u32", "%tid.x"), self.calc("mov.u32", "%tid.y")
        pitched = self.calc("mad.lo.u32", y, rng.pick((32, 64, 100)), x)
        indices = [
            rng.pick((x, self.thread, self.thread, self.index, pitched)),
            x,
            self.thread,
            pitched,
        ]
        uniforms = [
            self.params[0],
            self.calc("mad.lo.u32", self.block_index, 37, self.params[0]),
            self.params[1],
        ]
        self.start(seeds, uniforms, indices, 6)

        if self.uses("private", "call"):
            self.emit(f".shared .align 16 .b8 own[{PRIVATE_BYTES * self.threads}];")
            self.add_local_array()
            for space, index, base in (
                ("shared", self.thread, self.calc("mov.u64", "own", ty="b64")),
                ("global", self.index, self.calc("add.u64", self.output, PRIVATE_OFFSET, ty="b64")),
            ):
                self.add_region(
                    space, self.calc("mad.wide.u32", index, PRIVATE_BYTES, base, ty="b64")
                )
        if self.uses("mail"):
            self.emit(f".shared .align 4 .u32 mail[{self.threads}];")
        if self.uses("peek"):
            self.emit(f".shared .align 4 .u32 board[{self.threads}];")
            self.put("st.shared.u32", self._slot("board", self.thread), seeds[1])
            self._barrier()

        mask = ""
        if self.uses("collective") or self.library.collectives:
            lanes = self.calc("sub.u32", self.threads, self.calc("and.b32", self.thread, -32))
            mask = self.calc("not.b32", self.calc("shl.b32", self.calc("mov.b32", -1), lanes))
        return Scope(whole_block=True, mask=mask, trips=64)

    def source(self) -> str:
        scope = self._prologue()
        for _ in range(
            self.rng.between(3, 6)
        ):  # In instalments, so no one dead branch takes it all.
            self.budget = 9
            while self.budget > 0:
                self.block(scope, 1)
        for name in ("call", "publish", "split-barrier", "split-shuffle", "collective", "gather"):
            if self.weights.get(name, 0) > 3:  # A family's main statement appears at least once.
                self.choices(scope).get(name, self.work)(scope)
        self.absorb_regions()
        self.absorb_all()
        self.put("st.global.u32", f"[{self.result}]", self.trace)
        self.put("ret")
        params = [f".param .u64 p_{name}" for name in ("in", "out", "work")]
        params += [f".param .u32 p_{n}" for n in range(3)]
        return f".visible .entry k({', '.join(params)})\n{{\n{self.text()}}}\n"


def describe(offset: int) -> str:
    """What a program keeps at an offset of its output. Threads are numbered across the grid."""
    if offset < PLANE:
        return f"thread {offset // 4}'s trace"
    if offset < PRIVATE_OFFSET:
        return f"scatter plane {offset // PLANE}"
    if offset < COUNTERS_OFFSET:
        return f"thread {(offset - PRIVATE_OFFSET) // PRIVATE_BYTES}'s private bytes"
    return f"a counter of red.{COMMUTATIVE[(offset - COUNTERS_OFFSET) // 64]}"


def generate(seed: int, family: str, name: str) -> Launch:
    rng, weights = Rng(seed, name), FAMILIES[family]
    block, grid = rng.pick(BLOCKS), rng.pick(GRIDS)
    if math.prod(block) < 8 and rng.chance(50):  # Tiny blocks leave most branches untaken.
        block = rng.pick(BLOCKS)
    names = tuple(f"f{n}" for n in range(rng.between(1, 4) if "call" in weights else 0))
    collectives = bool(names) and rng.chance(35)
    library = Library(
        names, Struct.random(rng, 6), Struct.random(rng, 3), rng.chance(60), collectives
    )

    parts = [PTX_HEADER, *(f"{library.header(function)};\n" for function in names)]
    if len(names) > 1:
        parts.append(f".global .align 8 .u64 functions[{len(names)}] = {{{', '.join(names)}}};\n")
    inner_weights = weights | ({"collective": 3} if collectives else {})
    parts += [Function(rng, inner_weights, library, n).source() for n in range(len(names))]
    parts.append(Kernel(rng, weights, library, block).source())

    scalars = (rng.bits(32), (1 << 32) - rng.between(1, 31), (1 << 31) - rng.between(1, 31))
    params = tuple(struct.pack("<I", value) for value in scalars)
    return Launch("\n".join(parts), grid, block, rng.data(4 * TABLE_WORDS), OUTPUT_SIZE, params)
