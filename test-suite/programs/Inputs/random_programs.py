"""Writes a C++ file of random programs that mix maps, kernels, host accesses, calls and frees.

Every program is well defined: a section that is not uploaded is filled before it is read, no map
extends a present one, and no kernel races. Each prints a hash of all that the host has read.

The file is built three times, as random_prelude.h says. Beside each directive stands what OpenMP says
that it does, so a serial build of the same file is an independent oracle.
"""

import argparse
import random
from collections.abc import Callable
from dataclasses import dataclass, field

ARRAYS = ["a", "b", "c"]
KERNELS = 14
RECORDS = [2, 4, 500]
LOOP = "target teams distribute parallel for"
LINKAGES = ["static", "static __attribute__((noinline))", "__attribute__((noinline))"]
WEAK = "__attribute__((weak))"

# Each may read x[xl : n], and read and write y[yl : n]. The flag says that it fills y unread.
BODIES = [
    ("for (int i = 0; i < n; i++) y[yl + i] = x[xl + i] * 3 + k;", True),
    ("for (int i = yl; i < yl + n; i++) y[i] = i + k;", True),
    ("for (int i = n - 1; i >= 0; i--) y[yl + i] = x[xl + n - 1 - i];", True),
    ("for (long i = 0; i < n; i++) y[yl + i] = x[xl + x[xl + i] % n];", True),
    ("for (int i = 0; i < n; i++) { if (x[xl + i] & 1) y[yl + i] = k; else y[yl + i] = i; }", True),
    ("for (int i = 0; i < n; i++) { y[yl + i] = k; y[yl + i] += x[xl + i]; }", True),
    ("for (int i = 0; i < n; i++) y[yl + i] += x[xl + i] ^ k;", False),
    ("for (int i = 0; i < n; i++) if (x[xl + i] & 4) y[yl + i] = k;", False),
    ("for (int i = 0; i < n; i += 2) y[yl + i] = x[xl + i];", False),
    ("for (int i = 0; i < n / 3; i++) y[yl + 3 * i + k % 3] = i;", False),
    ("for (int i = 1; i < n - 1; i++) y[yl + i] = x[xl + i - 1] + x[xl + i + 1];", False),
    ("for (unsigned i = k % 5; i < n / 2; i++) y[yl + i] = k;", False),
    ("for (int i = 0; i < n / 4; i++) for (int j = 0; j < k % 5; j++) y[yl + 4*i + j] = j;", False),
    ("for (int i = 0; i < n; i++) { if (i == k) continue; y[yl + i] = 1; }", False),
    ("for (int i = 0; i < n; i++) sum += x[xl + i] + y[yl + i];", False),
    ("for (int i = 0; i < n; i++) sum += y[yl + i] = x[xl + i] + 1;", True),
    ("for (int i = 0; i < n; i++) y[yl + i] += x[xl + i]++;", False),
    ("for (int i = 0; i < n; i++) { word *p[2] = {x + xl, y + yl}; p[k & 1][i] += 5; }", False),
    ("for (int i = 0; i < n / 7; i++)\n  for (int j = 0; j < 7; j++) y[yl + 7*i + j] = j;", False),
]


def directive(text: str, meaning: str = "") -> str:
    return f"#ifdef _OPENMP\n#pragma omp {text}\n#else\n{meaning}\n#endif"


def motion_of(kind: str) -> str:
    return kind.upper().replace(",", " |")


def placed(rng: random.Random, head: str, body: str, linkages: list[str]) -> str:
    """A static function is in both of Berth's files, and any other in one."""
    linkage = rng.choice(linkages)
    if "static" in linkage:
        return f"#if IN(0) || IN(1)\n[[maybe_unused]] {linkage} {head} {body}\n#endif"
    return f"{head};\n#if IN({rng.choice([0, 0, 1])})\n{linkage} {head} {body}\n#endif"


def kernel(rng: random.Random, name: str) -> str:
    body, fills = rng.choice(BODIES)
    written = ["tofrom"] * 4 + ["to", "always, tofrom"] + ["from", "from", "alloc"] * fills
    kinds = {"x": rng.choice(["to", "tofrom", "tofrom", "always, to"]), "y": rng.choice(written)}
    clauses = " ".join(f"map({kind} : {one}[{one}l : n])" for one, kind in kinds.items())
    construct = rng.choice([LOOP] * 6 + ["target parallel for", "target teams distribute"])
    construct += " collapse(2)" * ("\n" in body) + " reduction(+ : sum)" * ("sum" in body)
    if rng.random() < 0.1:
        construct = "target map(sum)"
    condition = "true"
    if rng.random() < 0.1:
        condition = "k % 4 != 0"
        clauses += f" if (target : {condition})"
    is_task = rng.random() < 0.15
    clauses += " nowait" * is_task
    items = (
        f"Item {one}_item({one}, {one}l, n, {motion_of(kind)}, {condition});"
        for one, kind in kinds.items()
    )
    lines = ["{ word sum = 0;", directive(f"{construct} {clauses}", " ".join(items)), body]
    lines += [directive("taskwait")] * is_task
    head = f"word {name}(word *x, int xl, word *y, int yl, int n, word k)"
    return placed(rng, head, "\n".join([*lines, "return sum; }"]), [*LINKAGES * 4, WEAK])


def by_value(rng: random.Random, size: int) -> str:
    """Functions that launch on a structure which they return, or which they were given."""
    record = f"Record<{size}>"

    def launch(pair: str) -> str:
        return f"kernel{rng.randrange(KERNELS)}({pair}, n, {rng.randrange(40)});"

    make = f"{{ {record} r; fill(r.values, {size}, n); {launch('x, xl, r.values, 0')} return r; }}"
    change = f"{{ {launch('x, xl, r.values, 0')} {launch('r.values, 0, x, xl')} return r; }}"
    return "\n".join(
        placed(rng, f"{record} {head}word *x, int xl, int n)", body, LINKAGES)
        for head, body in [(f"make{size}(", make), (f"change{size}({record} r, ", change)]
    )


@dataclass
class Program:
    rng: random.Random
    name: str
    size: int
    lines: list[str] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)
    # The present section of each array that has one.
    present: dict[str, range] = field(default_factory=dict)
    # The arrays that are from malloc, and are only ever swapped with each other.
    heap: list[str] = field(default_factory=list)
    depth: int = 0

    def say(self, *lines: str) -> None:
        self.lines += lines

    def span(self, within: range | None = None) -> range:
        whole = within or range(self.size)
        if self.rng.random() < 0.6:
            return whole
        start = self.rng.choice([whole.start, self.rng.choice(whole)])
        return range(start, self.rng.choice([whole.stop, self.rng.randint(start + 1, whole.stop)]))

    def element(self) -> str:
        near = self.rng.choice([0, self.size // 2, self.size - 1, self.rng.randrange(self.size)])
        return f"{self.rng.choice(ARRAYS)}[{near}]"

    def block(self, count: int) -> None:
        simple: list[Callable[[], None]] = [self.launch] * 8 + [self.access] * 4
        simple += [self.host_loop] * 3 + [self.update] * 2 + [self.reallocate, self.swap]
        simple += [self.unseen, self.foreign, self.library, self.record]
        nested: list[Callable[[], None]] = [self.region] * 3
        nested += [self.loop, self.branch, self.call, self.scratch, self.leave, self.thread]
        self.depth += 1
        for _ in range(count):
            self.rng.choice(simple + nested * (self.depth < 4))()
        self.depth -= 1

    def body(self, opening: str, closing: str = "}") -> None:
        self.say(opening)
        self.block(self.rng.randint(1, 5))
        self.say(closing)

    def launch(self) -> None:
        x, y = self.rng.sample(ARRAYS, 2)
        one, other = self.span(self.present.get(x)), self.span(self.present.get(y))
        self.launch_on(f"{x}, {one.start}, {y}, {other.start}, {min(len(one), len(other))}")

    def launch_on(self, arguments: str) -> None:
        call = f"kernel{self.rng.randrange(KERNELS)}({arguments}, {self.rng.randrange(40)})"
        self.say(self.rng.choice([f"{call};", f"note({call});"]))

    def access(self) -> None:
        one, other = self.element(), self.element()
        x, y = self.rng.sample(ARRAYS, 2)
        span = self.span()
        choices = [
            f"note({one});",
            f"{one} = {self.rng.randrange(99)};",
            f"{one} += {other};",
            f"note({x}[{other} % {self.size}]);",
            f"((unsigned char *)&{one})[1] ^= 1;",
            f'printf("%u ", {one});',
            f"memcpy({x}, {y} + {span.start}, {4 * len(span)});",
            f"memset({x} + {span.start}, 7, {4 * len(span)});",
            f"note(memcmp({x}, {y}, {4 * len(span)}) > 0);",
            f"shuffle({x} + {span.start}, {len(span)});",
            "omp_get_wtime();",
            f"note(omp_target_is_present(&{one}, 0));",
        ]
        self.say(self.rng.choice(choices))

    def host_loop(self) -> None:
        x, y = self.rng.sample(ARRAYS, 2)
        span, step = self.span(), self.rng.choice([1, 1, 1, 2, 300])
        head = self.rng.choice(
            [
                f"for (int i = {span.start}; i < {span.stop}; i += {step})",
                f"for (int i = {span.stop - 1}; i >= {span.start}; i -= {step})",
                f"for (int r = 0; r < {self.size // 16}; r++) for (int i = 16*r; i < 16*r + 9; i++)",
            ]
        )
        choices = [
            f"note({x}[i]);",
            f"{x}[i] = i;",
            f"{x}[i] = {y}[i] + 1;",
            f"{x}[i] += 3;",
            f"if ({y}[i] & 2) {x}[i] = 5;",
            f"{{ if ({y}[i] % 50 == 0) break; {x}[i] = 6; }}",
            f"{x}[{y}[i] % {self.size}] = i;",
            f"{{ {x}[i] = 2; note({x}[{self.size - 1} - i]); }}",
        ]
        self.say(f"{head} {self.rng.choice(choices)}")

    def unseen(self) -> None:
        x, y = self.rng.sample(ARRAYS, 2)
        choices = [
            f"hidden({x}, {self.size});",
            f"through_thread(&{self.element()});",
            f"through_pipe({x}, {y} + {self.size - 16}, 16);",
            f"note(__atomic_fetch_add(&{self.element()}, 1, __ATOMIC_SEQ_CST));",
            f'__asm__("incl %0" : "+m"({self.element()}));',
        ]
        self.say(self.rng.choice(choices))

    def foreign(self) -> None:
        span = self.span()
        view = f"{self.rng.choice(ARRAYS)} + {span.start}, {len(span)}"
        visit = "Visitor *volatile which = &v; which->visit(view.n);"
        self.around_launch(
            [
                (f"foreign({view});", ""),
                (f"other_prototype({view});", ""),
                (f"call_back(shuffle, {view});", ""),
                (f"View view = {{{view}}};", "foreign_view(&view);"),
                (f"remember({view});", "recall();"),
                (f"View view = {{{view}}}; Visitor v; v.start = view.start;", visit),
                (f"remembered = {{{view}}};", "note(same_prototype());"),
            ]
        )

    def library(self) -> None:
        x, y = self.rng.sample(ARRAYS, 2)
        one, other, last = self.element(), self.element(), f"{y} + {self.size - 16}"
        vectors = f"{{{{{x}, 64}}, {{{last}, 64}}}}"
        self.around_launch(
            [
                (f"iovec v[] = {vectors};", "through_vectors(v);"),
                (f"iovec *v = new iovec[2]{vectors};", "through_vectors(v); delete[] v;"),
                ("", f"qsort({last}, 16, 4, compare);"),
                ("", f'sscanf("17 4", "%u %u", &{one}, &{other});'),
                ("char t[9];", f'note(snprintf(t, 9, hash & 1 ? "%.4s" : "%.6s", (char *){x}));'),
                (
                    "FILE *f = tmpfile();",
                    f"putw({one}, f); rewind(f); fread({y}, 4, 1, f); fclose(f);",
                ),
                (f"std::map<word, word> m{{{{{one}, 1}}}};", f"note(m[{other}]++ + m.size());"),
                (
                    f"std::list<word> l{{{one}}};",
                    f"l.push_back({other}); l.sort(); note(l.back());",
                ),
                (
                    "std::string s(40, 1);",
                    f"s.insert(3, (char *){x}, 40); s.copy((char *){y}, 64);",
                ),
                ("std::stringstream s;", f"s << {one} << ' '; s >> {other};"),
                (
                    f"std::stringstream s; s.write((char *){x}, 64);",
                    f"s.read((char *)({last}), 64);",
                ),
            ]
        )

    def around_launch(self, choices: list[tuple[str, str]]) -> None:
        before, after = self.rng.choice(choices)
        self.say("{", before)
        self.launch()
        self.say(after, "}")

    def record(self) -> None:
        name, size = self.rng.choice(ARRAYS), self.rng.choice(RECORDS)
        span = self.span(self.present.get(name))
        arguments = f"{name}, {span.start}, {min(len(span), size)}"
        self.say(f"{{ Record<{size}> r = make{size}({arguments});")
        if self.rng.random() < 0.5:
            self.say(f"note_all(change{size}(r, {arguments}).values, {size});")
        self.say(self.rng.choice([f"note_all(r.values, {size});", "note(r.values[0]);"]), "}")

    def thread(self) -> None:
        x, y = self.rng.sample(ARRAYS, 2)
        match self.rng.randrange(6):
            case 0:
                self.say(directive("parallel for num_threads(2)"))
                self.say(f"for (int i = 0; i < {self.size}; i++) {x}[i] += {y}[i];")
            case 1:
                self.body("std::thread([&] {", "}).join();")
            case 2:
                signal = self.rng.choice(["Flag", "Condition", "Pipe"])
                self.say(f"{{ {signal} turn; std::thread other([&] {{ turn.await();")
                self.body("", "});")
                self.body("", "turn.raise(); other.join(); }")
            case 3:
                self.say(directive("parallel num_threads(2)"), "{")
                for _ in range(2):
                    # With the block in line, Clang gives an enclosing data region's end a wrong location.
                    self.say(directive("single"))
                    self.call() if self.present else self.body("{")
                self.say("}")
            case 4:
                self.body("{ std::function<void()> later = [&] {", "}; later(); }")
            case _:
                # It offloads its own arrays meanwhile.
                call = f"kernel{self.rng.randrange(KERNELS)}(own, 0, own, 99, 99, k)"
                steps = f"for (int k = 0; k < 9; k++) own[k] += {call};"
                self.say("{ word own[198]; fill(own, 198, 5);")
                self.body(f"std::thread other([&own] {{ {steps} }});", "other.join();")
                self.say("note_all(own, 198); }")

    def update(self) -> None:
        name = self.rng.choice([*self.present] or ARRAYS)
        motion = self.rng.choice(["to", "from"])
        self.say(update(name, self.span(self.present.get(name)), motion))

    def region(self) -> None:
        name, outer = self.rng.choice(ARRAYS), dict(self.present)
        span = self.span(self.present.get(name))
        kind = self.rng.choice(["to", "to", "alloc"])
        is_structured = self.rng.random() < 0.5
        if is_structured:
            kind = self.rng.choice(["tofrom", "from", kind])
        construct = "data" if is_structured else "enter data"
        self.say(data(construct, name, span, kind), "{")
        if kind in ("from", "alloc"):
            filling = f"fill_on_device({name}, {span.start}, {len(span)});"
            self.say(self.rng.choice([update(name, span, "to"), filling]))
        self.present.setdefault(name, span)
        self.body("")
        self.present = outer
        if is_structured:
            self.say(
                "#ifndef _OPENMP", f"leave({range_of(name, span)}, {motion_of(kind)});", "#endif"
            )
        else:
            kinds = ["from", "from", "always, from", "release"] + ["delete"] * (name not in outer)
            self.say(data("exit data", name, self.span(span), self.rng.choice(kinds)))

    def unmapped_heap(self) -> list[str]:
        return [name for name in self.heap if name not in self.present]

    def reallocate(self) -> None:
        for name in self.rng.sample(self.unmapped_heap(), min(1, len(self.unmapped_heap()))):
            size = 4 * self.size
            choices = [
                f"free({name}); {name} = (word *)malloc({size}); fill({name}, {self.size}, 9);",
                f"free({name}); {name} = (word *)calloc({size}, 1);",
                f"{name} = (word *)realloc({name}, {size * self.rng.randint(1, 3)});",
            ]
            self.say(self.rng.choice(choices))

    def swap(self) -> None:
        if len(self.unmapped_heap()) > 1:
            x, y = self.rng.sample(self.unmapped_heap(), 2)
            self.say(f"{{ word *old = {x}; {x} = {y}; {y} = old; }}")

    def loop(self) -> None:
        self.body(f"for (int round = 0; round < {self.rng.randint(2, 3)}; round++) {{")

    def branch(self) -> None:
        self.body(f"if ({self.element()} & 8) {{")

    def call(self, opening: str = "", ending: str = "", closing: str = "") -> None:
        outer, self.lines = self.lines, []
        self.body("{", ending + "}")
        name = f"{self.name}_{len(self.functions)}"
        head = f"void {name}(word *&a, word *&b, word *&c)"
        self.functions.append(placed(self.rng, head, "\n".join(self.lines), LINKAGES))
        self.lines = outer
        self.say(f"{opening}{name}(a, b, c);{closing}")

    def leave(self) -> None:
        test = f"if ({self.element()} % 4)"
        if self.rng.random() < 0.7 or self.depth > 1:
            self.call("try { ", f"{test} throw 1;", " } catch (int) { note(1); }")
        else:
            # A local that changes between setjmp and longjmp has no defined value afterwards.
            heap, self.heap = self.heap, []
            self.call("if (!setjmp(jump)) ", f"{test} longjmp(jump, 1);")
            self.heap = heap

    def scratch(self) -> None:
        """An array that ends while the device may hold its value, or the value that it had."""
        name = self.rng.choice(ARRAYS)
        span = self.span(self.present.get(name))
        count = min(len(span), 2000)
        start, end = self.rng.choice(
            [
                (f"word t[{count}];", ""),
                (f"word t[{count} + hash % 2];", ""),
                (f"word *t = new word[{count}];", "delete[] t;"),
            ]
        )
        self.say(f"{{ {start} fill(t, {count}, 4);")
        for _ in range(self.rng.randint(1, 2)):
            pair = self.rng.sample(["t, 0", f"{name}, {span.start}"], 2)
            self.launch_on(f"{pair[0]}, {pair[1]}, {count}")
        self.say(self.rng.choice(["", "note(t[0]);"]), f"{end} }}")

    def write(self, exits: bool) -> str:
        for seed, name in enumerate(ARRAYS):
            storage = self.rng.choice(["heap"] * 4 + ["static ", ""])
            if storage == "heap":
                self.heap.append(name)
                self.say(f"word *{name} = (word *)malloc({4 * self.size});")
            else:
                self.say(f"{storage}word {name}_data[{self.size}]; word *{name} = {name}_data;")
            self.say(f"fill({name}, {self.size}, {seed});")
        self.block(self.rng.randint(6, 16))
        if exits:
            self.say(f"at_exit_array = a, at_exit_count = {self.size}; atexit(print_at_exit);")
            self.launch()
            self.say("exit(0);")
        for name in self.rng.sample(ARRAYS, self.rng.randint(1, 3)):
            self.say(f"note_all({name}, {self.size});")
        self.say(*(f"free({name});" for name in self.heap))
        head = f"#if IN(0)\nstatic __attribute__((noinline)) void {self.name}() {{"
        return "\n".join([*self.functions, head, *self.lines, "}\n#endif"])


def section_of(name: str, span: range) -> str:
    return f"{name}[{span.start} : {len(span)}]"


def range_of(name: str, span: range) -> str:
    return f"{name} + {span.start}, {len(span)}"


def update(name: str, span: range, motion: str) -> str:
    meaning = f"update({range_of(name, span)}, {motion_of(motion)});"
    return directive(f"target update {motion}({section_of(name, span)})", meaning)


def data(construct: str, name: str, span: range, kind: str) -> str:
    step = "leave" if construct == "exit data" else "enter"
    meaning = f"{step}({range_of(name, span)}, {motion_of(kind)});"
    return directive(f"target {construct} map({kind} : {section_of(name, span)})", meaning)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("count", type=int)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    print(f"""#include "random_prelude.h"
#if IN(0) || IN(1)
[[maybe_unused]] static void fill_on_device(word *y, int yl, int n) {{
{directive(f"{LOOP} map(alloc : y[yl : n])", "Item item(y, yl, n, ALLOC);")}
  for (int i = 0; i < n; i++) y[yl + i] = 7 * i;
}}
#endif""")
    print(*(kernel(rng, f"kernel{number}") for number in range(KERNELS)), sep="\n")
    print(*(by_value(rng, size) for size in RECORDS), sep="\n")
    names = [f"program{number}" for number in range(options.count)]
    for name in names:
        size = rng.choice([32, 100, 1000, 5000, 70_000, 300_000])
        print(Program(rng, name, size).write(exits=name == names[-1]))
    calls = (f'  hash = 0, {name}(), printf("{name} %u\\n", hash);' for name in names)
    print("#if IN(0)", "int main() {", *calls, "}", "#endif", sep="\n")


if __name__ == "__main__":
    main()
