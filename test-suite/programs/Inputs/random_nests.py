"""Prints a C++ program of random loop nests, which prints a hash of each result.

usage: random_nests.py SEED COUNT [openacc]

No nest has a race, and all arithmetic is exact, so every build has to print the same.
"""

import random
import re
import sys
from dataclasses import dataclass

NAMES = "ijl"


@dataclass
class Body:
    """`at` is the iteration's own element. `i` is the outermost counter and `last` the innermost."""

    code: str
    # It reads `in` at `at` alone, so `in` may be `out`.
    is_pointwise: bool = False
    reduces: bool = False


BODIES = [
    Body("out[at] = in[at] * 3 + i;", is_pointwise=True),
    Body("out[at] += in[at]; more[at] = out[at] + last; out[at] += 1;", is_pointwise=True),
    Body(
        "for (int t = 0; t < k; t++) out[at] += in[at] > 2, more[at] += t & 1;", is_pointwise=True
    ),
    Body("out[at] = in[at] + 2 * in[at + 1] + in[at + n0] - other[across];"),
    Body("if ((i + last) % 3) out[at] = in[across]; else more[at] += 1;"),
    Body("out[at] = other[(int)in[at] * 17 + last];"),
    Body("out[at] = other[(int)out[at]] + 1;"),
    Body("for (int t = 0; t < k; t++) out[at] += in[i * k + t] * other[t * n0 + last];"),
    Body("T s = 0; SUM for (int t = 0; t < k; t++) s += in[last * k + t] * other[t]; out[at] = s;"),
    Body(
        "T s = out[at]; SUM for (int t = (int)in[at]; t < k * (int)other[at]; t++)"
        " s += in[last * k + t]; out[at] = s; if (out[at] > 9) more[at] += 1;"
    ),
    Body(
        "T s = 1, m = 0; SUM for (int t = k - 1; t >= 0; t -= 2) s -= other[i * k + t];"
        " MOST for (int t = 0; t < k; t++) m = m > in[last * k + t] + s ? m : in[last * k + t] + s;"
        " out[at] = m;"
    ),
    Body(
        "T s = 0; SUM for (long t = 0; t < k; t++) s += in[last * k + t];"
        " sum += 2 * s + 1; most = most > s ? most : s;",
        reduces=True,
    ),
    Body("for (int t = 0; t < k; t++) out[at] += (in[t] - in[last]) * other[t + 1];"),
    Body("for (int t = 0; t < k; t++) out[at] += in[last * k + t] * in[last * k + t + 1];"),
    Body("for (int t = k; t > 0; t--) out[at] += in[i * k + t];"),
    Body("for (int t = 0; t < k; t++) if (other[t] > 1) out[at] += in[last * k + t];"),
    Body("for (int t = 0; t < (int)(last % 5); t++) out[at] += in[at + t];"),
    Body(
        "T s = 0; for (int y = 0; y < w; y++) for (int x = 0; x < w; x++)"
        " s += weights[y * w + x] * in[at + y * n0 + x]; out[at] = s;"
    ),
    Body(
        "for (int y = -w; y <= w; y++) for (int x = -w; x <= w; x++)"
        " out[at] += in[at + (y + w) * n0 + x + w];"
    ),
    Body("T own[4] = {}; own[last & 3] = in[at]; out[at] = own[i & 3];", is_pointwise=True),
    Body(
        "sum += in[at]; most = most > other[across] + i ? most : other[across] + i;", reduces=True
    ),
    Body("out[at] = in[across]; sum += out[at];", reduces=True),
    Body("out[at] = in[at / (k + 1)] + (int)(i - 7) % -stride + (long)(last - 9) / (w + 1);"),
    Body("out[at] = in[(unsigned)across % (n0 + 1)] + (size_t)at % (size_t)(k + 2);"),
    Body("out[at] = in[at / 4 * 4] + 2 * in[at / 4 * 4 + 1] + other[2 * i] - other[2 * i + 1];"),
    Body(
        "T s = 0; for (int t = (int)in[at]; t < k + (int)other[at]; t++)"
        " if (in[last * k + t] > 1) s += 3 * other[i * k + t]; out[at] = s;"
    ),
    Body(
        "T row[80]; ROUNDS for (int t = 0; t < 80; t++) row[t] = in[at + t] + t; T s = row[w];"
        " SUM for (int t = 0; t < k % 80; t++) s += row[79 - t] * other[t]; out[at] = s;"
    ),
    Body(
        "T own[12]; for (int t = 0; t < 12; t++) { own[t] = in[at + t];"
        " if (own[t] > k) more[at] += 1; } out[at] = own[0] + 2 * own[11];"
    ),
]
# Each round needs the one before, so these go only in a loop that the source leaves serial.
CHAINS = ["out[at] = before + in[at]; before = out[at];", "if (last > 0) out[at] += out[at - 1];"]
COMBINED = "teams distribute parallel for"
SPELLINGS = [COMBINED] * 6 + [
    f"{COMBINED} num_teams(37)",
    f"{COMBINED} thread_limit(40)",
    f"{COMBINED} num_teams(300) thread_limit(64)",
    f"{COMBINED} schedule(static, 1)",
    f"{COMBINED} schedule(dynamic)",
    f"{COMBINED} simd schedule(guided)",
    "teams loop",
    *["teams distribute"] * 6,
    "teams distribute simd",
    "teams distribute num_teams(37) dist_schedule(static)",
    "parallel for",
    "parallel for simd schedule(static) num_threads(96)",
    "parallel for schedule(dynamic)",
    # A slash starts another directive.
    f"/{COMBINED}",
    "teams/distribute parallel for",
    "/teams/distribute",
    "/parallel for",
]
OPENACC = ["parallel loop", "parallel loop gang vector", "kernels loop independent"]
OPENACC += ["parallel loop gang"] * 3 + ["parallel loop gang worker vector_length(64)"]
OF_GANG = ["loop vector", "loop worker vector", "loop", ""]

# For a loop within one of `teams distribute` alone, and within any other.
OF_TEAM = ["parallel for", "parallel for simd", "parallel for schedule(dynamic)", "simd", ""]
OF_THREAD = ["simd", "simd", ""]
ARRAYS = ["in", "other", "weights", "out", "more"]
NUMBERS = ["n0", "n1", "n2", "k", "w", "stride"]


def inner_pragma(rng: random.Random, choices: list[str], clauses: str) -> str:
    directive = rng.choice(choices)
    language = "acc" if choices is OF_GANG else "omp"
    return f'_Pragma("{language} {directive} {clauses}")' if directive else ""


def directives(spelling: str, maps: str, collapse: int, reductions: str) -> str:
    if spelling in OPENACC:
        return f"#pragma acc {spelling} collapse({collapse}) {reductions}"
    lines = f"target {spelling}".split("/")
    if len(lines) > 1 and reductions:
        maps += " map(sum, most)"
    lines[0] += f" {maps}"
    lines[-1] += f" collapse({collapse})"
    reduces = re.compile("teams|parallel")
    return "\n".join(
        f"#pragma omp {line} {reductions * bool(reduces.search(line))}" for line in lines
    )


def inner_choices(spelling: str, is_first: bool) -> list[str]:
    """For a loop within the construct's, if `is_first` no other has a directive."""
    if spelling in OPENACC:
        return OF_GANG if is_first and spelling.endswith("gang") else [""]
    if (
        is_first
        and re.match("/?teams.distribute", spelling)
        and not re.search("for|simd", spelling)
    ):
        return OF_TEAM
    return OF_THREAD


def held(rng: random.Random, code: str) -> tuple[str, str, str]:
    """What precedes a construct, its clauses and its code, with the variables in another home."""

    def renamed(names: list[str], prefix: str) -> str:
        return re.sub(rf"\b({'|'.join(names)})\b", rf"{prefix}\1", code)

    maps = f"map(to : given, {', '.join(f'given.{name}[ : 0]' for name in ARRAYS)})"
    return rng.choice(
        [
            *[("", "", code)] * 5,
            ("", maps, renamed(ARRAYS + NUMBERS, "given.")),
            (f"#pragma omp target data {maps}", "", renamed(ARRAYS + NUMBERS, "given.")),
            ("", f"map(to : {', '.join(NUMBERS)})", code),
            (
                "sizes = {n0, n1, n2, k, w, stride};\n#pragma omp target update to(sizes)",
                "",
                renamed(NUMBERS, "sizes."),
            ),
        ]
    )


def header(rng: random.Random, name: str, size: str) -> str:
    """A loop whose counter stays within 0 and `size`."""
    kind, step = rng.choice(["int", "int", "long"]), rng.choice(["1"] * 5 + ["2", "stride"])
    return rng.choice(
        [
            f"for ({kind} {name} = 0; {name} < {size}; {name} += {step})",
            f"for ({kind} {name} = 0; {name} < {size}; {name}++)",
            f"for ({kind} {name} = 1; {name} <= {size} - 2; {name} += {step})",
            f"for ({kind} {name} = {size} - 1; {name} >= 0; {name} -= {step})",
            f"for (size_t {name} = 0; {name} < (size_t){size}; {name}++)",
            f"for (unsigned {name} = {size} ? {size} - 1 : 0; {name} > 0; {name}--)",
        ]
    )


def index(order: list[int]) -> str:
    text = NAMES[order[0]]
    for axis in order[1:]:
        text = f"({text}) * n{axis} + {NAMES[axis]}"
    return text


def nest(rng: random.Random, number: int, spellings: list[str]) -> tuple[str, str]:
    """A function, and the statement that runs it at all sizes."""
    depth, body = rng.choice([1, 2, 2, 2, 3]), BODIES[number % len(BODIES)]
    parallel = depth - 1 if depth > 1 and rng.random() < 0.35 else depth
    order = rng.sample(range(depth), depth) if rng.random() < 0.4 else list(range(depth))
    loops = [header(rng, NAMES[axis], f"n{axis}") for axis in range(depth)]
    code, before, last = body.code, "", NAMES[depth - 1]
    spelling = rng.choice(spellings)
    choices = ["loop", ""] if spelling == "teams loop" else inner_choices(spelling, True)
    reductions = "reduction(+ : sum) reduction(max : most)" if body.reduces else ""
    if parallel < depth and not body.reduces and rng.random() < 0.3:
        order, body = list(range(depth)), Body(rng.choice(CHAINS))
        loops[-1] = f"for (int {last} = 0; {last} < n{depth - 1}; {last}++)"
        code = body.code
        before = "T before = 0;"
    elif parallel < depth:
        before = inner_pragma(rng, choices, reductions)
    choices = inner_choices(spelling, not before)
    code = code.replace("SUM", inner_pragma(rng, choices, "reduction(+ : s)"))
    code = code.replace("ROUNDS", inner_pragma(rng, choices, ""))
    code = code.replace("MOST", inner_pragma(rng, choices, "reduction(max : m)"))
    names = f"auto at = {index(order)}; auto across = {index(order[::-1])}; auto last = {last};"
    work = f"{before} {' '.join(loops[parallel:])} {{ {names} {code} }}"
    closure = ""
    if not body.reduces and "_Pragma" not in work and rng.random() < 0.25:
        counters = NAMES[:parallel]
        closure = f"auto work = [=]({', '.join(f'auto {name}' for name in counters)}) {{ {work} }};"
        work = f"work({', '.join(counters)});"
    code = f"{' '.join(loops[:parallel])} {{ {work} }}"
    set_up, maps, code = ("", "", code) if closure or spelling in OPENACC else held(rng, code)
    element = rng.choice(["float", "float", "double", "int"])
    function = f"""
template <class T> static double nest{number}(Case<T> given) {{
  UNPACK(given);
  {closure}
{set_up}
{directives(spelling, maps, parallel, reductions)}
  {code}
  return sum + most;
}}"""
    return function, f"  run<{element}>({number}, nest{number}, {depth}, {int(body.is_pointwise)});"


def main() -> None:
    rng = random.Random(int(sys.argv[1]))
    spellings = OPENACC if sys.argv[3:] == ["openacc"] else SPELLINGS
    nests = [nest(rng, number, spellings) for number in range(int(sys.argv[2]))]
    print('#include "random_nests.h"')
    print(*(function for function, _ in nests), sep="\n")
    print("int main() {", *(call for _, call in nests), "}", sep="\n")


if __name__ == "__main__":
    main()
