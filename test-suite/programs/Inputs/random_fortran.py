"""Prints a Fortran program of random loop nests, which prints a hash of each result.

usage: random_fortran.py SEED COUNT [large]

Each of COUNT cases runs a few nests on the same arrays, at several sizes. No nest has a race, and
all arithmetic is exact, so every build has to print what gfortran's serial one does.
"""

import random
import re
import sys
from dataclasses import dataclass

from random_nests import NAMES

PRELUDE = """#ifdef __GFORTRAN__
#define LOCALITY(specifications)
#define SERIAL(statement) statement
#else
#define LOCALITY(specifications) specifications
#define SERIAL(statement)
#endif
module hashing
contains
integer(8) function hash(values)
real(8) :: values(:)
if (any(abs(values) >= 2**24)) error stop 'the arithmetic may be inexact'
hash = 0
do i = 1, size(values); hash = modulo(hash * 1000003 + int(values(i), 8), 2147483647_8); end do
end function
function numbers(count, seed)
integer :: count, seed, numbers(count)
do i = 1, count; numbers(i) = int(mod((i + 97_8 * seed)**2 / 7, 1009_8)) / 253; end do
end function
end module"""

# `out@` is the iteration's own element, and `in@+` and `in@-` are neighbours. `I` and `J` are
# counters. `p` and `q` are matrices with a column of `m` elements for each value of those.
# No body more than triples the largest value, but for a small term.
BODIES = [
    "out@ = 2 * in@ + mod(I, 5)",
    "out@ = out@ + in@; more@ = out@ - mod(J, 3); out@ = out@ + 1",
    "out@ = in@- + in@+ - more@+",
    "t = in@+ - in@-; out@ = max(t, more@)",
    "if (in@ > 1) out@ = more@ + 1",
    "if (mod(I + J, 3) == 0) then; out@ = in@; else; more@ = more@ + 1; end if",
    "t = 0; do k = 1, m; t = t + p(k, I) * q(k, J); end do; out@ = t",
    "do k = 1, m; out@ = out@ + p(k, I) * q(k, J); end do",
    "t = in@; do k = m, 1, -2; if (q(k, J) > 1) t = t - p(k, I); end do; out@ = t",
    "do k = 1, min(m, int(modulo(I + 0_8, 5_8))); out@ = out@ + p(k, I); end do",
    "out@ = dot_product(p(:, I), q(:, J)) + sum(q(1:m:2, J))",
    "total = total + in@",
    "out@ = in@+; total = total + out@; most = max(most, int(more@ + I))",
    "t = 0; do k = 1, m; t = t + p(k, I); end do; total = total + t",
    "k = modulo(int(in@), 4); bins(k) = bins(k) + 1",
    "do k = 0, 3; own(k) = in@ + k; end do; out@ = own(modulo(int(I), 4)) - own(1)",
    "own = in@; own(1:2) = more@-; out@ = maxval(own) + own(modulo(int(J), 4))",
    "bias = bias + mod(I, 7); out@ = bias + in@",
    "out@ = blend(in@, more@+)",
    "out@ = in@ + weigh(p(:, I))",
]
HOST = [
    "out = out + 1",
    "out = in - out",
    "where (in > 2) out = 1",
    "out@ = in@ + 5",
    "total = total + out@",
    "total = total + sum(int(out, 8))",
    "print '(i0)', int(maxval(out))",
]
COMBINED = "teams distribute parallel do"
SPELLINGS = [COMBINED, COMBINED, f"{COMBINED} simd", "teams loop", "teams distribute"]
SPELLINGS += ["concurrent"] * 5
HOMES = ["explicit", "allocatable", "assumed", "assumed", "pointer", "module", "component"]
# The section of a dimension that has `N` elements, and the extent of the array that it is cut from.
WHOLE = (":", "N")
SECTIONS = [WHOLE, ("3:N + 2", "N + 3"), ("1:2 * (N):2", "2 * (N)"), ("N:1:-1", "N")]
REDUCTIONS = {"total": "+", "most": "max", "bins": "+"}
# Three extents and `m`, by depth. The last two suit staged and merged variants on a GPU with two
# multiprocessors, and those of LARGE on a real one.
SIZES = [
    ["0, 1, 1, 3", "1, 1, 1, 0", "33, 1, 1, 2", "131, 1, 1, 67", "2203, 1, 1, 5"],
    ["5, 0, 1, 3", "1, 1, 1, 1", "3, 37, 1, 0", "35, 33, 1, 65", "101, 91, 1, 4"],
    ["3, 0, 4, 3", "1, 1, 1, 1", "2, 3, 34, 2", "33, 3, 5, 64", "19, 17, 26, 3"],
]
LARGE = ["140003, 1, 1, 9", "777, 701, 1, 65", "85, 87, 82, 4"]


@dataclass
class Array:
    """A case allocates `store`, of which the nests see a section, or all, as `name`."""

    name: str
    home: str
    lows: list[int]
    extents: list[str]
    sections: list[tuple[str, str]]

    @property
    def spelled(self) -> str:
        return f"g%{self.name}" if self.home == "component" else self.name

    @property
    def store(self) -> str:
        return self.spelled if self.home in ("module", "component") else f"{self.name}_store"

    @property
    def is_whole(self) -> bool:
        return all(section == WHOLE for section in self.sections)

    def dimensions(self, template: str) -> str:
        """Fills in `low`, `extent`, `section` and `stored` for each dimension."""
        return ", ".join(
            template.format(low=low, extent=extent, section=section, stored=stored).replace(
                "N", extent
            )
            for low, extent, (section, stored) in zip(
                self.lows, self.extents, self.sections, strict=True
            )
        )


class Case:
    """A module whose `run` has the nests, and whose `check` makes and hashes their arrays."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.depth = rng.choice([1, 2, 2, 2, 3])
        self.element = rng.choice(["integer", "real", "real(8)"])
        self.lows = [rng.choice([1, 1, 0, -3, 10]) for _ in range(self.depth)]
        self.first, self.last = rng.choice([(0, self.depth - 1), (self.depth - 1, 0)])
        halo = [low - 1 for low in self.lows]
        extents = [f"n{axis} + 2" for axis in range(self.depth)]
        self.fields = [self.array(name, halo, extents) for name in "uvw"]
        self.arrays = self.fields + [
            self.array(name, [1, self.lows[axis]], ["m", f"n{axis}"])
            for name, axis in (("p", self.first), ("q", self.last))
        ]

    def array(self, name: str, lows: list[int], extents: list[str]) -> Array:
        home = self.rng.choice(HOMES)
        is_cut = home in ("assumed", "pointer") and self.rng.random() < 0.7
        sections = [self.rng.choice(SECTIONS) if is_cut else WHOLE for _ in lows]
        return Array(name, home, lows, extents, sections)

    def bound(self, code: str, subscripts: list[str]) -> tuple[str, Array]:
        """Gives each role in `code` to an array. Also returns the one that is `out`."""
        roles = dict(zip(["out", "in", "more"], self.rng.sample(self.fields, 3), strict=True))
        roles |= {array.name: array for array in self.arrays[3:]}

        def element(match: re.Match[str]) -> str:
            axis = self.rng.randrange(self.depth)
            moved = [*subscripts]
            moved[axis] += f" {match[1]} 1" if match[1] else ""
            return f"({', '.join(moved)})"

        code = re.sub(r"\b(out|in|more|p|q)\b", lambda match: roles[match[1]].spelled, code)
        code = re.sub(r"\bI\b", NAMES[self.first], re.sub(r"\bJ\b", NAMES[self.last], code))
        return re.sub("@([+-]?)", element, code), roles["out"]

    def limits(self, axis: int) -> list[str]:
        low, high = self.lows[axis], f"n{axis} + ({self.lows[axis] - 1})"
        step = self.rng.choice(["1", "1", "2", "stride"])
        partial = [f"{low + 1},{high} - 1,{step}", f"{high},{low},-{step}", f"{low},{high},{step}"]
        choices = [f"{low},{high}"] * 20 + partial * 6 + [f"{high} + 1,{low} - 1"]
        return self.rng.choice(choices).split(",")

    def nest(self) -> list[str]:
        rng = self.rng
        body, _ = self.bound(rng.choice(BODIES), list(NAMES[: self.depth]))
        if rng.random() < 0.15:
            body = f"if (mod({NAMES[self.last]}, 4) == 1) cycle; {body}"
        axes = rng.sample(range(self.depth), self.depth)
        loops = [(NAMES[axis], self.limits(axis)) for axis in axes]
        words = re.findall(r"\w+", body)
        private = [name for name in ("t", "k", "own", "bias") if name in words]
        reduced = [f"{sign}: {name}" for name, sign in REDUCTIONS.items() if name in words]
        spelling, outer = (
            rng.choice(SPELLINGS),
            rng.choice([self.depth, rng.randint(1, self.depth)]),
        )
        lines = [f"do {name} = {', '.join(limits)}" for name, limits in loops]
        start = "bias = 2" if "bias" in private else ""
        if spelling == "concurrent":
            locality = [f"local{'_init' * (name == 'bias')}({name})" for name in private]
            if rng.random() < 0.5:
                locality = []
            locality += [f"reduce({reduction})" for reduction in reduced]
            lines = [self.concurrent(loops[:outer], locality), *lines[outer:]]
            if outer < self.depth and (rng.random() < 0.6 or "local_init(bias)" in locality):
                lines[1:] = [self.concurrent([loop], locality) for loop in loops[outer:]]
            if "local_init(bias)" in locality:
                lines[0], start = f"{start}\n{lines[0]}", f"SERIAL({start})"
        else:
            shared = " ".join(f"reduction({reduction})" for reduction in reduced)
            private += [name for name, _ in loops[outer:] if "simd" in spelling]
            clauses = f"{shared} private({', '.join(private)})" if private else shared
            if spelling == "teams distribute" and outer < self.depth:
                inner = f"!$omp parallel do collapse({self.depth - outer}) {clauses}"
                lines[outer], clauses = f"{inner}\n{lines[outer]}", shared
            clauses += f" collapse({outer})" * (outer > 1)
            lines[0] = f"!$omp target {spelling} {clauses}\n{lines[0]}"
        return [*lines, start, *body.split("; "), *["end do"] * len(lines)]

    def concurrent(self, loops: list[tuple[str, list[str]]], locality: list[str]) -> str:
        controls = [f"{name} = {':'.join(limits)}" for name, limits in loops]
        if self.rng.random() < 0.2:
            controls.append(f"mod({' + '.join(name for name, _ in loops)}, 3) /= 0")
        specifications = f" LOCALITY({' '.join(locality)})" if locality else ""
        return f"do concurrent ({', '.join(controls)}){specifications}"

    def host(self, mapped: list[str]) -> list[str]:
        """A statement, with the updates that it needs in a data region."""
        code, out = self.bound(self.rng.choice(HOST), [str(low) for low in self.lows])
        used = [name for name in mapped if re.search(rf"\b{name}\b", code)]
        before = [f"!$omp target update from({name})" for name in used]
        return [*before, code, *[f"!$omp target update to({out.spelled})"] * (out.spelled in used)]

    def work(self, has_host_code: bool) -> list[str]:
        rng, mapped = self.rng, []
        if has_host_code and rng.random() < 0.4:
            # A data region cannot map an array with gaps.
            mapped = [
                array.spelled for array in self.arrays if array.is_whole and rng.random() < 0.8
            ]
        lines = self.nest()
        for _ in range(rng.randint(1, 2)):
            lines += self.host(mapped) if has_host_code and rng.random() < 0.6 else []
            lines += self.nest()
        if rng.random() < 0.3:
            lines = ["do step = 1, 2", *lines, "end do"]
        return data_region(rng, mapped, lines)

    def source(self, number: int) -> str:
        rng, element = self.rng, self.element
        declared: dict[str, list[str]] = {"module": [], "component": [], "check": [], "run": []}
        set_up, pointers, dummies, actuals = [], [], "", ""
        for seed, array in enumerate(self.arrays):
            name, store, deferred = array.name, array.store, array.dimensions(":")
            is_passed = array.home not in declared
            target = ", target" * (array.home == "pointer")
            declared["check" if is_passed else array.home].append(
                f"{element}, allocatable{target} :: {store.removeprefix('g%')}({deferred})"
            )
            bounds = array.dimensions("{low}:{extent} + ({low}) - 1")
            set_up += [
                f"allocate ({store}({bounds if array.is_whole else array.dimensions('{stored}')}))",
                f"{store} = reshape(numbers(size({store}), {seed}), shape({store}))",
            ]
            actual = store if array.is_whole else f"{store}({array.dimensions('{section}')})"
            if array.home == "pointer":
                declared["check"].append(f"{element}, pointer :: {name}({deferred})")
                pointers.append(f"{name}({array.dimensions('{low}:')}) => {actual}")
                actual = name
            if is_passed:
                shapes = {"explicit": bounds, "assumed": array.dimensions("{low}:")}
                attribute = "" if array.home in shapes else f", {array.home}"
                shape = shapes.get(array.home, deferred)
                declared["run"].append(f"{element}{attribute} :: {name}({shape})")
                dummies, actuals = f"{dummies}, {name}", f"{actuals}, {actual}"
        stores = [array.store for array in self.arrays]
        mapped = stores if rng.random() < 0.2 else []
        call = data_region(rng, mapped, [f"call run(n0, n1, n2, m, 3, g{actuals})"])
        lines = [
            f"module case{number}\nuse hashing\nimplicit none\nprivate\npublic check",
            *declared["module"],
            *["type holder\ninteger :: unused = 0", *declared["component"], "end type\ncontains"],
            f"pure {element} function blend(x, y)\n{element}, intent(in) :: x, y",
            "!$omp declare target\nblend = merge(x - y, 2 * y, x > y)\nend function",
            f"pure {element} function weigh(column)\n{element}, intent(in) :: column(:)",
            "!$omp declare target\nweigh = sum(column) + size(column)\nend function",
            f"subroutine run(n0, n1, n2, m, stride, g{dummies})",
            "integer :: n0, n1, n2, m, stride, k, step, most, bins(0:3)\ntype(holder) :: g",
            *declared["run"],
            *[f"integer({rng.choice([4, 4, 8])}) :: {name}" for name in NAMES],
            f"{element} :: t, bias, own(0:3)\n{rng.choice(['real', 'integer'])}(8) :: total",
            "total = 7; most = -9; bins = 1",
            *self.work(has_host_code=not mapped),
            f"print '(a, *(1x, i0))', 'case {number}:', n0, n1, n2, int(total, 8), most, bins",
            "end subroutine\nsubroutine check(n0, n1, n2, m)",
            "integer :: n0, n1, n2, m\ntype(holder) :: g",
            *declared["check"] + set_up + pointers + call,
            *[f"print '(a, i0)', '{number} {name} ', hash([real(8) :: {name}])" for name in stores],
            f"deallocate ({', '.join(stores)})\nend subroutine\nend module",
        ]
        return "\n".join(filter(None, lines))


def data_region(rng: random.Random, names: list[str], lines: list[str]) -> list[str]:
    listed = ", ".join(names)
    start, end = rng.choice(
        [
            (f"data map({listed})", "end target data"),
            (f"enter data map(to: {listed})", f"target exit data map(from: {listed})"),
        ]
    )
    return [f"!$omp target {start}", *lines, f"!$omp {end}"] if names else lines


def main() -> None:
    rng = random.Random(int(sys.argv[1]))
    cases = [Case(rng) for _ in range(int(sys.argv[2]))]
    print(PRELUDE, *(case.source(number) for number, case in enumerate(cases)), sep="\n")
    print("program main")
    for number in range(len(cases)):
        print(f"use case{number}, only: check{number} => check")
    for number, case in enumerate(cases):
        large = [LARGE[case.depth - 1]] if sys.argv[3:] == ["large"] else []
        for size in SIZES[case.depth - 1] + large:
            print(f"call check{number}({size})")
    print("end program")


if __name__ == "__main__":
    main()
