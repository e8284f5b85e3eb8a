"""Control flow and warp collectives, for kernels and functions alike.

No statement assumes that threads reconverge. A collective names its members in a mask that
ballots keep exact at each branch, and a jump never skips a collective or a barrier.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from prng import Rng

from .values import Values

MAX_DEPTH = 5


@dataclass(frozen=True)
class Scope:
    """What is known at a point of the program."""

    whole_block: bool  # Every live thread of the block gets here, equally often.
    mask: str  # A register naming the lanes that get here together, or "" if none is kept.
    trips: int  # How many iterations the loops from here inward may multiply to.
    escapes: tuple[str, ...] = ()  # Labels that may be jumped to.
    depth: int = 0

    def inner(self, iterations: int = 1) -> "Scope":
        return replace(self, trips=self.trips // iterations, depth=self.depth + 1)

    def untracked(self, *escapes: str) -> "Scope":
        return replace(self, whole_block=False, mask="", escapes=self.escapes + escapes)


Statement = Callable[[Scope], None]


class Flow(Values):
    def __init__(self, rng: Rng, weights: Mapping[str, int], budget: int) -> None:
        super().__init__(rng)
        self.weights = weights
        self.budget = budget  # Statements left.

    def choices(self, scope: Scope) -> dict[str, Statement]:
        """The statements that are safe here. The weights say which of them a program uses."""
        choices: dict[str, Statement] = {"work": self.work}
        if scope.depth < MAX_DEPTH and self.budget > 0:
            choices |= {"branch": self.branch, "switch": self.switch}
            if scope.trips >= 4:
                choices |= {"loop": self.loop, "maze": self.maze, "side-entry": self.side_entry}
        if scope.escapes:
            choices["goto"] = self.goto
        if scope.mask:
            choices |= {"collective": self.collective, "split-shuffle": self.split_shuffle}
        return choices

    def block(self, scope: Scope, most: int = 3) -> None:
        self.put("add.u32", self.trace, self.trace, self.rng.bits(16))
        for _ in range(self.rng.between(1, most) if self.budget > 0 else 1):
            self.budget -= 1
            choices = self.choices(scope)
            choices[self.rng.weighted({name: self.weights.get(name, 0) for name in choices})](scope)

    def work(self, scope: Scope) -> None:
        rng = self.rng
        if scope.whole_block and rng.chance(30):
            self.update_uniform(rng.pick(self.uniform))
        guard = rng.pick(("", "!")) + self.condition() if rng.chance(30) else ""
        kinds = (
            *[self.integer_work] * 4,
            self.float_work,
            self.long_work,
            self.drift,
            self.update_affine,
        )
        rng.pick(kinds)(guard)
        if rng.chance(25):
            self.absorb(rng.pick(self.drifting + self.affine))

    def ballot(self, condition: str, mask: str) -> str:
        return self.calc("vote.sync.ballot.b32", condition, mask)

    def _tracks(self, scope: Scope) -> bool:
        return bool(scope.mask) and self.rng.chance(75)

    def narrowed(self, scope: Scope, condition: str) -> Scope:
        """The scope of the threads for which a condition holds."""
        return replace(
            scope, whole_block=False, mask=scope.mask and self.ballot(condition, scope.mask)
        )

    def branch(self, scope: Scope) -> None:
        rng, inner, other, end = self.rng, scope.inner(), self.label(), self.label()
        if scope.whole_block and rng.chance(30):
            condition, jump, arms = (
                self.uniform_condition(),
                rng.pick(("bra", "bra.uni")),
                (inner, inner),
            )
        elif self._tracks(scope):
            condition, jump = self.condition(), "bra"
            arms = (self.narrowed(inner, condition), self.narrowed(inner, f"!{condition}"))
        else:
            condition, jump, arms = (
                self.condition(),
                "bra",
                (inner.untracked(end), inner.untracked(end)),
            )
        self.put(jump, other, guard=f"!{condition}")
        self.block(arms[0])
        if rng.chance(60):
            self.put("bra", end)
            self.emit(f"{other}:")
            self.block(arms[1])
        else:
            self.emit(f"{other}:")
        self.emit(f"{end}:")

    def loop(self, scope: Scope) -> None:
        """Up to four iterations. The counter is used afterwards, when it is no longer uniform."""
        rng, inner = self.rng, scope.inner(4)
        top, step, end = self.label(), self.label(), self.label()
        together = scope.whole_block and rng.chance(40)
        source = rng.pick(self.uniform) if together else self.pick_any()
        count, limit = self.calc("mov.u32", 0), self.calc("add.u32", self.number(source, 2), 1)
        mask = self.calc("mov.b32", scope.mask) if not together and self._tracks(scope) else ""
        if not together:
            inner = (
                replace(inner, whole_block=False, mask=mask) if mask else inner.untracked(step, end)
            )

        def jump(condition: str, label: str, staying: str) -> None:
            if mask:
                self.put("vote.sync.ballot.b32", mask, staying, mask)
            self.put("bra", label, guard=condition)

        self.emit(f"{top}:")
        test_first = rng.chance(40)
        if test_first:
            done = self.test("ge.u32", count, limit)
            jump(done, end, f"!{done}")
        self.absorb(count)
        self.block(inner)
        if rng.chance(45):
            leave = self.uniform_condition() if together else self.rare_condition(4)
            jump(leave, end, f"!{leave}")
            self.block(inner, 2)
        self.emit(f"{step}:")
        self.put("add.u32", count, count, 1)
        if test_first:
            self.put("bra", top)
        else:
            again = self.test("lt.u32", count, limit)
            jump(again, top, again)
        self.emit(f"{end}:")
        self.keep(count)

    def goto(self, scope: Scope) -> None:
        self.put(
            "bra", self.rng.pick(scope.escapes), guard=self.rare_condition(self.rng.between(2, 7))
        )

    def jump_table(self, source: str, labels: list[str], guard: str = "") -> None:
        table = self.label()
        self.emit(f"{table}: .branchtargets {', '.join(labels)};")
        self.put(
            "brx.idx", self.calc("rem.u32", self.number(source, 8), len(labels)), table, guard=guard
        )

    def switch(self, scope: Scope) -> None:
        rng, end = self.rng, self.label()
        cases = [self.label() for _ in range(rng.between(2, 5))]
        targets = rng.shuffled([*cases, *(rng.pick([*cases, end]) for _ in range(rng.below(4)))])
        self.jump_table(
            rng.pick((self.trace, self.pick_any())),
            targets,
            self.condition() if rng.chance(20) else "",
        )
        for case in cases:
            self.emit(f"{case}:")
            self.block(scope.inner().untracked(end), 2)
            if rng.chance(70):
                self.put("bra", end)
        self.emit(f"{end}:")

    def maze(self, scope: Scope) -> None:
        """Blocks that jump among themselves, with several ways in, until the fuel runs out."""
        rng, end = self.rng, self.label()
        rooms = [self.label() for _ in range(rng.between(2, 5))]
        fuel = self.calc("add.u32", self.number(self.pick_any(), 2), rng.between(2, 5))
        for room in rooms[1:3]:
            self.put("bra", room, guard=self.condition())
        for n, room in enumerate(rooms):
            self.emit(f"{room}:")
            self.put("sub.u32", fuel, fuel, 1)
            self.put("bra", end, guard=self.test("lt.s32", fuel, 0))
            self.block(scope.inner(4).untracked(end, rng.pick(rooms)), 2)
            if "switch" in self.weights and rng.chance(40):
                self.jump_table(self.trace, rng.shuffled(rooms))
            else:
                self.put("bra", rng.pick([*rooms, end]), guard=self.condition())
                self.put("bra", rooms[(n + 1) % len(rooms)])
        self.emit(f"{end}:")
        self.keep(fuel)

    def side_entry(self, scope: Scope) -> None:
        """A loop that some threads enter halfway."""
        top, middle, end = self.label(), self.label(), self.label()
        inner, left = scope.inner(4).untracked(end), self.number(self.pick_any(), 2)
        self.put("bra", middle, guard=self.condition())
        for label in (top, middle):
            self.emit(f"{label}:")
            self.block(inner, 2)
        self.put("sub.u32", left, left, 1)
        self.put("bra", top, guard=self.test("ge.s32", left, 0))
        self.emit(f"{end}:")

    def members(self, scope: Scope) -> str:
        """The scope's mask, less the lanes that have exited."""
        if "exit" not in self.weights:
            return scope.mask
        return self.ballot(self.test("eq.u32", self.trace, self.trace), scope.mask)

    def holds(self, mask: str, lane: str) -> str:
        return self.test("ne.u32", self.calc("and.b32", self.calc("shr.u32", mask, lane), 1), 0)

    def member_lane(self, mask: str) -> str:
        """A random lane of the mask, or this one."""
        lane = self.number(self.pick_any(), 5)
        return self.calc("selp.b32", lane, self.calc("mov.u32", "%laneid"), self.holds(mask, lane))

    def collective(self, scope: Scope) -> None:
        rng, mask, value = self.rng, self.members(scope), self.pick_any()
        match rng.below(8):
            case 0:
                self.keep(self.calc("shfl.sync.idx.b32", value, self.member_lane(mask), 31, mask))
            case 1:
                leader = self.calc("bfind.u32", mask)
                self.put("shfl.sync.idx.b32", rng.pick(self.drifting), value, leader, 31, mask)
            case 2 | 3:
                mode, opcode = rng.pick(
                    (("up", "sub.u32"), ("down", "add.u32"), ("bfly", "xor.b32"))
                )
                distance = rng.pick((1, 2, 4, 8, 16))
                read = self.calc(
                    f"shfl.sync.{mode}.b32", value, distance, 0 if mode == "up" else 31, mask
                )
                source = self.calc(opcode, self.calc("mov.u32", "%laneid"), distance)
                self.keep(self.calc("selp.b32", read, 0, self.holds(mask, source)))
            case 4:
                self.keep(self.ballot(self.condition(), mask))
            case 5:
                mode = rng.pick(("all", "any", "uni"))
                flag = rng.pick(self.flags)
                self.put(f"vote.sync.{mode}.pred", flag, self.condition(), mask)
                self.absorb(flag, "pred")
            case 6:
                self.keep(self.calc("match.any.sync.b32", self.number(value, 2), mask))
            case _:
                operation = rng.pick(("add.u32", "min.s32", "max.u32", "xor.b32"))
                self.keep(self.calc(f"redux.sync.{operation}", value, mask))

    def in_both_arms(self, scope: Scope, meet: Callable[[], None]) -> None:
        """Threads that took different arms of a branch wait for one another inside the arms."""
        other, end = self.label(), self.label()
        self.put("bra", other, guard=self.condition())
        for label in (other, end):
            self.block(scope.inner().untracked(), 1)
            meet()
            self.put("bra", end)
            self.emit(f"{label}:")

    def split_shuffle(self, scope: Scope) -> None:
        def meet() -> None:
            lane = self.member_lane(scope.mask)
            self.keep(self.calc("shfl.sync.idx.b32", self.pick_varying(), lane, 31, scope.mask))

        self.in_both_arms(scope, meet)
