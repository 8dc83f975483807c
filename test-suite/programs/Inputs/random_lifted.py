"""Prints race-free programs of CPU-only OpenMP, whose loops and host code share arrays and rows.

usage: random_lifted.py SEED COUNT

Each program prints one line, which OpenMP fixes. A build with no OpenMP leaves out those whose line
depends on their threads. gcc_output.py prints what GCC makes of them.
"""

import random
import re
import sys
from collections.abc import Callable

PRELUDE = """
#include <algorithm>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <vector>
#ifdef _OPENMP
#include <omp.h>
#define WITH_OPENMP(call) call
#else
#define WITH_OPENMP(call)
#endif

enum { ARRAYS = 3, LENGTH = 40000, ROWS = 24, WIDTH = 50 };
static unsigned global[LENGTH], *flat[ARRAYS], **grid[2], *offset_global, seen;
struct View { int bound; unsigned *cells; };
struct Pair { unsigned first, second[3]; };

static unsigned *fresh(int length) {
  unsigned *all = (unsigned *)malloc(length * sizeof *all);
  for (int i = 0; i < length; i++) all[i] = seen + 3 * i;
  return all;
}

static void look(const unsigned *all, int length) {
  for (int i = 0; i < length; i++) seen = seen * 31 + all[i];
}

// It is defined in this module, but only the host can run it.
static void tally(unsigned *total, unsigned more) {
  if (getenv("NO_SUCH_VARIABLE")) abort();
#pragma omp atomic
  *total += more;
}

static unsigned twice(unsigned x) { return 2 * x; }
static unsigned flipped(unsigned x) { return ~x; }
static unsigned unseen(unsigned x) { return x + !!getenv("NO_SUCH_VARIABLE"); }

static unsigned orphan(unsigned *a, const unsigned *b, int n, unsigned by) {
#pragma omp for
  for (int i = 0; i < n; i++) a[i] += b[i] * by;
  return by + 1;
}

// The second grid's rows are slices of the last array.
static void start() {
  seen = 0;
  std::fill_n(global, LENGTH, 7);
  flat[0] = fresh(LENGTH), flat[1] = global, flat[2] = fresh(LENGTH);
  grid[0] = new unsigned *[ROWS], grid[1] = new unsigned *[ROWS];
  for (int i = 0; i < ROWS; i++) grid[0][i] = fresh(WIDTH + i), grid[1][i] = flat[2] + i * 2 * WIDTH;
}

static void finish(int number) {
  for (unsigned *one : flat) look(one, LENGTH);
  for (int i = 0; i < ROWS; i++) look(grid[0][i], WIDTH), free(grid[0][i]);
  free(flat[0]), free(flat[2]);
  delete[] grid[0], delete[] grid[1];
  printf("%d: %u\\n", number, seen);
}
"""
LENGTH, ROWS, WIDTH = 40000, 24, 50
SCHEDULES = ["", "", "schedule(static, 3)", "schedule(dynamic, 50)", "schedule(guided)", "simd"]
# An operator as a clause, with a neutral start and with code that applies it to `{0}` and `{1}`.
OPERATORS = [
    ("+", "0", ["{0} += {1};", "{0} = {1} + {0};", "if ({1} & 2) {0} += {1};"]),
    ("*", "1", ["{0} *= {1} | 1;"]),
    ("^", "0", ["{0} ^= {1};"]),
    ("|", "0", ["{0} |= {1};"]),
    ("&", "~0u", ["{0} &= {1} | 0xfff0ff0f;"]),
    ("max", "0", ["if ({1} > {0}) {0} = {1};", "{0} = std::max({0}, {1});"]),
    ("min", "~0u", ["{0} = {0} < {1} ? {0} : {1};", "{0} = std::min({1}, {0});"]),
]
FOLDS = {
    "max": "if ({1} > {0}) {0} = {1};",
    "min": "{0} = std::min({0}, {1});",
    **{name: f"{{0}} {name}= {{1}};" for name in "+*^|&"},
}


def flat_loop(rng: random.Random) -> str:
    count = rng.choice([0, 1, 33, 1000, LENGTH // 4 - 1])
    target, source = rng.randrange(3), rng.randrange(3)
    # Halves keep a loop's writes apart from its reads when both are in one array.
    halves = rng.sample([0, LENGTH // 2], 2)
    to, origin = (half + rng.choice([0, 0, 1, 2]) for half in halves)
    if target != source and rng.random() < 0.4:
        count, to, origin = LENGTH, 0, 0
    shapes = ["i", "i", "n - 1 - i", "2 * i"][: 3 if count == LENGTH else 4]
    written = rng.choice(shapes)
    read = rng.choice([*shapes, "i / 3", "i / 5 + i / 7", "b[i] % n", "0"])
    guard = rng.choice(["", "", "if (b[i] & 4) "])
    update = rng.choice(["=", "=", "+=", "^="])
    return f"""{{
  unsigned *a = flat[{target}] + {to}, *b = flat[{source}] + {origin}, sum = 0;
  int n = {count} * one;
#pragma omp parallel for {rng.choice(SCHEDULES)} {rng.choice(["", "reduction(+ : sum)"])}
  for (int i = 0; i < n; i++) {{ {guard}a[{written}] {update} b[{read}] + i; }}
  seen += sum;
}}"""


def grid_loop(rng: random.Random) -> str:
    target = rng.randrange(2)
    first = rng.randrange(ROWS)
    read = rng.choice(["b[i][j]", "b[ROWS - 1 - i][j / 2]", f"b[{first}][j]", "b[j % ROWS][i]"])
    read = rng.choice([read, read, "global[i + j]"])
    return f"""{{
  unsigned **a = grid[{target}], **b = grid[{1 - target}], sum = 0;
#pragma omp parallel for {rng.choice(["", "collapse(2)"])} reduction(^ : sum)
  for (int i = {rng.choice([0, 0, first])}; i < ROWS * one; i++)
    for (int j = 0; j < WIDTH; j++) sum ^= a[i][j] {rng.choice(["=", "+="])} {read} * 5 + j;
  seen += sum;
}}"""


def nest(rng: random.Random) -> str:
    """Collapsed loops of any type, step and direction, which mark each iteration that they run."""
    heads, place = [], "0"
    names = "ijk"[: rng.randint(1, 3)]
    for name in names:
        kind = rng.choice(["int", "int", "long", "unsigned", "size_t", "short"])
        low, step = rng.choice([4, 4, 5]), rng.choice([1, 1, 2, 3])
        high = f"{low + rng.choice([1, 2, 7, 16])}{rng.choice(['', ' * one'])}"
        forward = f"{name} = {low}; {name} < {high}; {name} += {step}"
        backward = f"{name} = {high}; {name} >= {low}; {name} -= {step}"
        heads.append(f"for ({kind} {rng.choice([forward, forward, backward])})")
        place = f"({place}) * 22 + {name}"
    value = " + ".join(f"{name} / {rng.randint(1, 5)} + {name} % 3" for name in names)
    clauses = rng.sample(["reduction(+ : sum)", "lastprivate(last)"], rng.randint(0, 2))
    updates = ["sum += value;" if "sum" in clause else "last = value;" for clause in clauses]
    # On the host, stock Clang's own lastprivate can be wrong with simd or a dynamic schedule, and
    # its reduction with simd.
    choices = 3 if "lastprivate(last)" in clauses else 5 if clauses else 6
    schedule = rng.choice(SCHEDULES[:choices])
    return f"""{{
  unsigned *a = flat[{rng.randrange(3)}], sum = 0, last = 0;
#pragma omp parallel
#pragma omp for {schedule} collapse({rng.randint(1, len(names))}) {" ".join(clauses)}
    {" ".join(heads)} {{ unsigned value = a[{place}] += 1 + {value}; {" ".join(updates)} }}
  seen += sum + 3 * last;
}}"""


def two_arrays(rng: random.Random) -> str:
    target, source = rng.sample(range(3), 2)
    count = rng.choice([0, 1, 5, 1000, 6001, LENGTH])
    return f"unsigned *a = flat[{target}], *b = flat[{source}]; int n = {count} * one;"


def chunks(rng: random.Random) -> str:
    """Loops that rely on a chunk running on one thread, in order, and some that do not."""
    size, threads = rng.choice([1, 2, 7, 32, 500]), rng.choice([2, 3, 4])
    kind = rng.choice(["static", "dynamic"])
    bodies = [
        f"a[i] = i % {size} ? a[i - 1] + b[i] : b[i];",
        f"a[i / {size}] = a[i / {size}] * 3 + b[i];",
        f"if (i % {size}) a[i] ^= a[i - i % {size}] + a[i - 1];",
        "a[i] += b[n - 1 - i];",
        "a[n - 1 - i] = b[b[i] % n];",
    ]
    if kind == "static":
        cycle = size * threads
        bodies += [
            f"if (i >= {cycle}) a[i] += a[i - {cycle}] * 3;",
            f"a[i / {size} % {threads}] = a[i / {size} % {threads}] * 5 + b[i];",
        ]
    chunk = f"{size}{rng.choice(['', ' * one'])}"
    setting, clause = rng.choice(
        [
            ("", f"{kind}, {chunk}"),
            (f"WITH_OPENMP(omp_set_schedule(omp_sched_{kind}, {chunk}));", "runtime"),
        ]
    )
    return f"""{{
  {two_arrays(rng)} {setting}
#pragma omp parallel for schedule({clause}) num_threads({threads})
  for (int i = 0; i < n; i++) {{ {rng.choice(bodies)} }}
}}"""


def chunks_of_rows(rng: random.Random) -> str:
    size = rng.choice([2, 3, 8])
    body = rng.choice([f"a[i][j] += i % {size} ? a[i - 1][j] : 1;", "a[i][j] += j;"])
    # Within a chunk, rows may be one and the same.
    row = rng.choice(["i", f"i - i % {size}"])
    return f"""{{
  unsigned *a[ROWS];
  for (int i = 0; i < ROWS; i++) a[i] = grid[{rng.randrange(2)}][{row}];
#pragma omp parallel for schedule({rng.choice(["static", "dynamic"])}, {size})
  for (int i = 0; i < ROWS * one; i++)
    for (int j = 0; j < WIDTH; j++) {body}
}}"""


def same_assignment(rng: random.Random) -> str:
    schedule = rng.choice(["static", "static, 1", "static, 48"])
    return f"""{{
  {two_arrays(rng)}
#pragma omp parallel num_threads({rng.choice([2, 3])})
  {{
#pragma omp for schedule({schedule}) nowait
    for (int i = 0; i < n; i++) a[i] += b[i];
#pragma omp for schedule({schedule}) nowait
    for (int i = 0; i < n; i++) b[i] ^= a[i] * 3;
  }}
}}"""


def scratch(rng: random.Random) -> str:
    """A private variable that each iteration fills, or that a chunk fills bit by bit."""
    size = rng.choice([4, 16, 100])
    fill = "for (int k = 0; k < {}; k++) own[k] = b[i] + k;"
    body = rng.choice(
        [
            fill.format(4) + "a[i] = own[b[i] % 4];",
            fill.format("3 * one") + "for (int k = 0; k < 3 * one; k++) a[i] += own[k] * k;",
            f"own[i % 4] = b[i]; if (i % {size} >= 3) a[i] = own[0] + own[1] * own[2] + own[3];",
            f"if (i % {size} == 0) own[3] = b[i]; {fill.format(3)} a[i] = own[b[i] % 4];",
            f"pair.second[i % 3] = b[i]; if (i % {size}) a[i] = pair.second[(i + 2) % 3];",
            f"if (i % {size} == 0) pair.first = b[i]; a[i] += pair.first;",
        ]
    )
    return f"""{{
  {two_arrays(rng)} unsigned own[4]; Pair pair;
#pragma omp parallel for schedule({rng.choice(["static", "dynamic"])}, {size}) private(own, pair)
  for (int i = 0; i < n; i++) {{ {body} }}
}}"""


def accumulator(rng: random.Random, is_exact: bool = True) -> str:
    """Each thread's own result, folded in by a clause or by hand. Unless it `is_exact`, one part
    of that may not fit the others, and the result then depends on the threads."""
    name, start, updates = rng.choice(OPERATORS)
    own = rng.choice(["own[0]", "own[0]", "own[b[i] % 4]"])
    update, fold = rng.choice(updates).format(own, "b[i]"), FOLDS[name]
    part = "own[k]"
    fault = "" if is_exact else rng.choice(["start", "update", "update", "part", "guard"])
    if fault == "start":
        start = "5"
    elif fault == "update":
        others = ["{0} = {0} * 3 + {1};", "{0} = {1};", "{0} = ({0} + {1}) % 1000;"]
        update = rng.choice([*others, *rng.choice(OPERATORS)[2]]).format(own, "b[i]")
    elif fault == "part":
        part = rng.choice(["own[k] / 7", "own[k] * own[k]", "own[k] % 1000", "own[k] + 1"])
    elif fault == "guard":
        fold = "if ({1} & 4) " + fold
    schedule = rng.choice(
        SCHEDULES[:5] if is_exact else ["schedule(static)", "schedule(static, 9)"]
    )
    team = f"num_threads({rng.choice([2, 3, 4])})"
    loop = f"for (int i = 0; i < n; i++) {{ a[i] += i; {update} }}"
    if fault in ("", "update") and rng.random() < 0.5:
        return f"""{{
  {two_arrays(rng)} unsigned own[4] = {{9, 8, 7, 6}};
#pragma omp parallel for {schedule} {team} reduction({name} : own)
  {loop}
  look(own, 4);
}}"""
    is_atomic = fold == f"{{0}} {name}= {{1}};" and rng.random() < 0.5
    count = 1 if own == "own[0]" else 4
    return f"""{{
  {two_arrays(rng)} unsigned total[4] = {{9, 8, 7, 6}};
#pragma omp parallel {team}
  {{
    unsigned own[4] = {{{", ".join([start] * 4)}}};
#pragma omp for {schedule} {rng.choice(["", "nowait"])}
    {loop}
    {"const int k = 0;" if count == 1 else "for (int k = 0; k < 4; k++)"} {{
#pragma omp {"atomic" if is_atomic else "critical"}
      {fold.format("total[k]", f"({part})")}
    }}
  }}
  look(total, 4);
}}"""


def inexact_accumulator(rng: random.Random) -> str:
    return accumulator(rng, is_exact=False)


def carried(rng: random.Random) -> str:
    """State that goes from one of a thread's iterations to its next, and into the result."""
    body = rng.choice(
        [
            "a[i] = state = state * 1664525 + 1013904223;",
            "a[i] += state; state = b[i] & 1;",
            "if (state) a[i] += 1; state = 0;",
            "a[i] = own[b[i] % 4]++;",
            "own[i % 4] = b[i]; a[i] = own[b[i] % 4];",
            "pair.second[b[i] % 3] = i; a[i] += pair.second[i % 3];",
            "own[b[i] % 4] = b[i]; sum += own[i % 4];",
            "sum += state++;",
            "if (b[i] > state) state = b[i], sum++;",
            "a[i] += is_master;",
        ]
    )
    return f"""{{
  {two_arrays(rng)} unsigned state = one, own[4] = {{1, 2, 3, 4}}, sum = 0;
  Pair pair = {{1, {{2, 3, 4}}}};
#pragma omp parallel num_threads({rng.choice([2, 3, 4])}) firstprivate(state, own, pair)
  {{
    unsigned is_master = 0;
#pragma omp master
    is_master = 1;
#pragma omp for schedule({rng.choice(["static", "static, 1", "static, 40"])}) reduction(+ : sum)
    for (int i = 0; i < n; i++) {{ {body} }}
  }}
  seen += sum;
}}"""


def team_size(rng: random.Random) -> str:
    """A loop whose iterations depend on each other where it has one thread."""
    count = rng.choice([1, 1, 2, 3])
    setting, clause = rng.choice(
        [
            (f"omp_set_num_threads({count});", ""),
            (f"omp_set_max_active_levels({count - 1});", f"num_threads({max(count, 2)})"),
            ("", f"num_threads({count} * one)"),
            ("", f"num_threads({max(count, 2)}) if (one < {count})"),
        ]
    )
    return f"""{{
  {two_arrays(rng)} int usual = omp_get_max_threads(), threads = 0; {setting}
  unsigned *from = {"a" if count == 1 else "b"};
#pragma omp parallel {clause}
  {{
#pragma omp master
    threads = omp_get_num_threads();
#pragma omp for
    for (int i = 1; i < n; i++) a[i] += from[i - 1];
  }}
  seen += threads, omp_set_num_threads(usual), omp_set_max_active_levels(1);
}}"""


def offset_pointer(rng: random.Random) -> str:
    """A pointer that lies before or past its block, and perhaps in another or at its start."""
    count = rng.choice([1, 30, 200, 1000])
    bound = rng.choice([1, 2, 4, 100, -1, -count, -2000, "block - before", "block - after"])
    pointer = rng.choice(["v", "view.cells", "offset_global", "rows[i % 2]", "rows[0]"])
    access = rng.choice(
        [
            "{}[low + i] += i;",
            "{}[low + n - 1 - i] = b[i];",
            "a[i] += {}[low + b[i] % n];",
            "{}[low + order[i]] += i;",
            "if (b[i] & 2) {}[low + i] += 1;",
            "if (i > 0) a[i] += {}[low + i - 1];",
            "if (order[i] < n - 1) a[i] += {}[low + order[i] + 1];",
            "for (unsigned *p = {0} + low + i % 3; p < {0} + low + n; p += 99) a[i] += *p;",
            "a[i] += &{}[low + i] - block;",
        ]
    )
    return f"""{{
  unsigned *a = flat[0], *b = flat[1];
  int n = {count} * one;
  unsigned *before = fresh(n), *block = fresh(n), *after = fresh(n), *order = fresh(n);
  for (int i = 0; i < n; i++) order[i] = n - 1 - i, block[i] *= 5, after[i] *= 7;
  long low = {bound};
  unsigned *v = offset_global = block - low, *rows[] = {{v, v}};
  View view = {{0, v}};
#pragma omp parallel for {rng.choice(SCHEDULES[:4])}
  for (int i = 0; i < n; i++) {{ {access.format(pointer)} }}
  for (unsigned *each : {{before, block, after, order}}) look(each, n), free(each);
}}"""


def offset_rows(rng: random.Random) -> str:
    low, target = rng.choice([1, 4, 6, 60, -3, -WIDTH, -70]), rng.randrange(2)
    column = rng.choice(["j", "j", f"{low} + (j - {low}) * 7 % WIDTH"])
    return f"""{{
  unsigned **table = new unsigned *[ROWS], **a = table - {abs(low)};
  for (int i = 0; i < ROWS; i++) table[i] = grid[{target}][i] - {low};
#pragma omp parallel for {rng.choice(["", "collapse(2)"])}
  for (int i = {abs(low)}; i < {abs(low)} + ROWS * one; i++)
    for (int j = {low}; j < {low} + WIDTH; j++) a[i][{column}] += i * j;
  delete[] table;
}}"""


def long_region(rng: random.Random) -> str:
    """Loops of a region that can move and that cannot, with other code between them."""
    each = "for (int i = 0; i < n; i++)"
    schedule = rng.choice(SCHEDULES[:5])
    steps = [
        f"#pragma omp for {schedule}\n{each} a[i] += b[i] ^ factor;",
        f"#pragma omp for {schedule}\n{each} b[i] ^= a[n - 1 - i] + shared;",
        f"#pragma omp for {schedule} reduction(+ : sum)\n{each} sum += a[i] & factor;",
        f"#pragma omp for\n{each} if (i % 500 == 3) tally(&total, b[i]);",
        f"#pragma omp for\n{each} a[i] += table[b[i] % 4];",
        "factor = orphan(b, a, n, factor);",
        "#pragma omp single\ntally(&shared, a[n / 2] + sum);",
        "#pragma omp single copyprivate(factor)\nfactor += b[n / 3];",
        "#pragma omp master\nb[n / 5] += unseen(shared);\n#pragma omp barrier",
        "#pragma omp single\n{\n#pragma omp task\na[n / 7] += sum;\n}",
        "table[factor % 4] += shared;\n#pragma omp barrier",
        "{ unsigned own = 0;\n"
        f"#pragma omp for nowait\n{each} own += b[i];\ntally(&total, own); }}\n#pragma omp barrier",
    ]
    body = "\n".join(rng.choices(steps, k=rng.randint(2, 5)))
    return f"""{{
  {two_arrays(rng)} unsigned sum = 0, total = 0, shared = one;
#pragma omp parallel
  {{
    unsigned factor = 3, table[4] = {{1, 2, 3, shared}};
#pragma omp barrier
    for (int step = 0; step < {rng.choice([1, 2, 5])} * one; step++) {{
{body}
    }}
  }}
  seen += sum + 3 * total + 5 * shared;
}}"""


def error_path(rng: random.Random) -> str:
    """Paths that are never taken, and calls through a pointer that may lead to host-only code."""
    body = rng.choice(
        [
            "assert(i < LENGTH * one); a[i] += b[i];",
            'sum += a[i]++; if (one > i + 1) { printf("%u", b[i]); exit(1); }',
            'if (one == i + 2) fprintf(stderr, "never"); else a[i] ^= b[i];',
            "for (int k = 0; k < 3; k++) { if (k > 2 * one) abort(); sum += a[i] += k; }",
            "a[i] += chosen(b[i]);",
            "sum += a[i] = both[b[i] & 1](a[i]);",
        ]
    )
    first, second = (rng.choice(["twice", "flipped", "flipped", "unseen"]) for _ in range(2))
    return f"""{{
  {two_arrays(rng)} unsigned sum = 0, (*both[2])(unsigned) = {{{first}, {second}}};
  auto chosen = both[round % 2];
#pragma omp parallel for {rng.choice(SCHEDULES[:5])} reduction(+ : sum)
  for (int i = 0; i < n; i++) {{ {body} }}
  seen += sum;
}}"""


def workspace(rng: random.Random) -> str:
    """Memory of each thread's own, which may be scratch space, keep state, or be read later."""
    before, in_region, in_iteration, end_of_region, after = [""] * 5
    match rng.randrange(6):
        case 0:
            in_region, end_of_region = "unsigned *own = fresh(m);", "free(own);"
        case 1:
            in_region = "std::vector<unsigned> own(m);"
        case 2:
            in_iteration = "std::vector<unsigned> own(m, i);"
        case 3:
            in_region = "unsigned own[m]; std::fill_n(own, m, 1);"
        case 4:
            before = "unsigned *all = (unsigned *)calloc(4 * m, sizeof *all);"
            in_iteration = "unsigned *own = all + omp_get_thread_num() * m;"
            after = rng.choice(["", "look(all, 4 * m);"]) + "free(all);"
        case _:
            before = "unsigned all[4][3000] = {};"
            in_region = "unsigned *own = all[omp_get_thread_num()];"
            after = rng.choice(["", "look(all[1], m);"])
    if not in_iteration and rng.random() < 0.2:
        end_of_region = "tally(&total, own[1]);" + end_of_region
    fill = "for (int k = 0; k < m; k++) own[k] = b[i] + k;"
    body = rng.choice(
        [
            fill + "for (int k = 0; k < m; k++) a[i] += own[m - 1 - k] * k;",
            fill + "a[i] = own[b[i] % m];",
            "own[0] = b[i]; own[1] = i; a[i] += own[0] * own[1];",
            "own[i % m] = b[i]; a[i] += own[b[i] % m];",
            "a[i] += own[1]; own[1] = b[i];",
            "own[b[i] % m] += a[i]++;",
        ]
    )
    return f"""{{
  {two_arrays(rng)} int m = {rng.choice([2, 7, 7, 30, 2500])} * one; unsigned total = 0;
  n = std::min(n, 100000 / m); {before}
#pragma omp parallel num_threads({rng.choice([2, 3, 4])})
  {{
    {in_region}
#pragma omp for schedule(static)
    for (int i = 0; i < n; i++) {{ {in_iteration} {body} }}
    {end_of_region}
  }}
  {after} seen += total;
}}"""


def slots(rng: random.Random) -> str:
    """Each thread's own result, in a slot that its number chooses."""
    _, start, updates = rng.choice(OPERATORS)
    body = rng.choice(
        [
            rng.choice(updates).format("own", "b[i]"),
            rng.choice(updates).format("slots[me][0]", "b[i]"),
            "slots[me][b[i] % 4] += i; own += a[i];",
            "slots[me][1] -= b[i]; a[i] += me;",
            "a[i] += slots[me][2] += b[i];",
            "slots[me][0] += b[i]; a[i] = slots[me][b[i] & 1];",
            "own = own * 3 + b[i];",
            "a[i] += slots[me][3] + own;",
        ]
    )
    schedule = rng.choice(["static", "static", "static", "static, 5"])
    return f"""{{
  {two_arrays(rng)} unsigned slots[4][4] = {{{{1, 2, 3, 4}}, {{5, 6, 7, 8}}}};
#pragma omp parallel num_threads({rng.choice([2, 3, 4])})
  {{
    int me = omp_get_thread_num();
    unsigned own = {rng.choice([start, start, "me + 2"])};
#pragma omp for schedule({schedule}) {rng.choice(["", "nowait"])}
    for (int i = 0; i < n; i++) {{ {body} }}
    slots[me][3] {rng.choice(["=", "+=", "*="])} own;
  }}
  look(slots[0], 16);
}}"""


def slices(rng: random.Random) -> str:
    """A large table whose rows are slices of one block, but for a few that may be null or not."""
    stray = rng.choice(["", "", "rows[777] = grid[0][3];", "rows[5] = rows[0] = nullptr;"])
    body = rng.choice(["a[i] += rows[i][k];", "rows[i][k] += a[i];"])
    return f"""{{
  unsigned *a = flat[1], *block = flat[{rng.choice([0, 2])}], **rows = new unsigned *[1500];
  for (int i = 0; i < 1500; i++) rows[i] = block + (i * 7 + round) % 1500 * 4;
  {stray}
#pragma omp parallel for
  for (int i = 0; i < 1500 * one; i++)
    for (unsigned k = 0; rows[i] && k < global[i + 2000] % 5; k++) {body}
  delete[] rows;
}}"""


def planes(rng: random.Random) -> str:
    """A loop over planes, whose inner loops may or may not depend on each other."""
    target, source = rng.randrange(3), rng.randrange(3)

    def head(name: str) -> str:
        count = rng.choice(["m", "m", "m", "q", "m - 1", "17", "m - 30"])
        upwards = f"for (int {name} = 0; {name} < {count}; {name}++)"
        downwards = f"for (long {name} = {count} - 1; {name} >= 0; {name}--)"
        by_two = f"for (int {name} = 1; {name} <= {count}; {name} += 2)"
        return rng.choice([upwards, upwards, downwards, by_two])

    rows, columns, others = map(head, "jij")
    far = rng.choice(["1", "3", "one", "5 * one"])
    read = rng.choice(["B(j, i)", "B(i, j)", "B(j + 1, i)", "A(j, i)", f"A(j + {far}, i)"])
    read = rng.choice([read, read, read, f"A(j, i + {far})", "B(j, B(i, j) % 9)"])
    fill = f"{columns} own[i] = B(j, i) + i;"
    steps = [
        f"{rows} {columns} A(j, i) += {read} * 3;",
        f"{columns} {rows} A(j, i) ^= {read} + k;",
        f"{others} A(j, 0) += B(j, 2);",
        f"{rows} {{ {fill} {columns} A(j, i) += own[i] + own[{rng.choice(['i', '1'])}]; }}",
        f"{rows} {{ if (j < 3 || k % 2) {{ {fill} }} {columns} A(j, i) += own[i]; }}",
        f"{rows} {columns} plane[j][i] = B(i, j); {rows} {columns} A(j, i) += plane[j][i];",
        f"{rows} plane[j][0] = B(j, 1); {rows} A(j, 1) += plane[j][0] + plane[1][0];",
        f"{columns} {{ c[k] += B(0, i); {rows} A(j, 3) += B(i, j); }}",
        f"if (B(0, 0) & 1) {rows} A(j, 2) *= 3;",
    ]
    chosen = rng.choices(steps, weights=[4, 2, 1, 2, 1, 2, 1, 1, 1], k=rng.choice([1, 1, 2, 3]))
    # Those that read an element whatever the bounds get it first.
    start = "own[1] = plane[1][0] = k;" if re.search(r"own\[1]|plane\[1]", str(chosen)) else ""
    if any("j < 3" in step for step in chosen):
        start += "for (int i = 0; i < 24; i++) own[i] = i;"
    return f"""{{
  unsigned *a = flat[{target}], *b = flat[{source}] + {rng.choice([0, LENGTH // 2])};
  unsigned *c = a + 15000;
  int m = {rng.choice([1, 6, 20])} * one, q = 19 + one;
#define A(row, column) a[(k * 26 + (row)) * 26 + (column)]
#define B(row, column) b[(k * 26 + (row)) * 26 + (column)]
#pragma omp parallel for {rng.choice(SCHEDULES[:4])}
  for (int k = 0; k < 5 * one; k++) {{
    unsigned own[{rng.choice([24, 3000])}], plane[24][{rng.choice([24, 400])}];
    {start} {" ".join(chosen)}
  }}
}}"""


def gather(rng: random.Random) -> str:
    """Sparse rows, some of them empty, through pointers that lie outside their blocks."""
    low = rng.choice([0, 1, 3000, -3000])
    length = rng.choice(["i % 3", "2", "i > 70 && i < 75", "0"])
    guard = rng.choice(["", "if (columns[k] % 4) "])
    return f"""{{
  unsigned *a = flat[0], *x = flat[2] - {low}, *values = flat[1];
  int *starts = new int[201], *columns = new int[400];
  starts[0] = 0;
  for (int i = 0; i < 200; i++) starts[i + 1] = starts[i] + ({length});
  for (int k = 0; k < 400; k++) columns[k] = {low} + (k * 37 + round) % 900;
#pragma omp parallel for
  for (int i = 0; i < 200 * one; i++) {{
    unsigned sum = 0;
    for (int k = starts[i]; k < starts[i + 1]; k++) {guard}sum += values[k] * x[columns[k]];
    a[i] += sum;
  }}
  delete[] starts, delete[] columns;
}}"""


def on_host(rng: random.Random) -> str:
    array, grid = f"flat[{rng.randrange(3)}]", f"grid[{rng.randrange(2)}]"
    row, other, place = rng.randrange(ROWS), rng.randrange(ROWS), rng.randrange(LENGTH - 3000)
    return rng.choice(
        [
            f"seen += {array}[{place}];",
            f"{array}[{place}] = seen;",
            f"look({array} + {place}, 3000);",
            f"std::fill_n({array} + {place}, 3000, seen);",
            f"seen += {grid}[{row}][{place % WIDTH}]++;",
            f"std::swap({grid}[{row}], {grid}[{other}]);",
            f"free(grid[0][{row}]), grid[0][{row}] = fresh(WIDTH + {other});",
            "free(flat[0]), flat[0] = fresh(LENGTH);",
            'asm volatile("" ::: "memory");',
            f"{{ unsigned *a = {array};\n#pragma omp target teams distribute parallel for "
            f"map(a[{place} : 3000])\nfor (int i = 0; i < 3000; i++) a[{place} + i] += i; }}",
        ]
    )


def program(rng: random.Random, number: int) -> str:
    kinds: list[Callable[[random.Random], str]] = [flat_loop, grid_loop, *[on_host] * 4]
    kinds += [chunks, chunks_of_rows, same_assignment, scratch, accumulator]
    kinds += [offset_pointer, offset_rows, long_region, long_region, error_path, slices]
    kinds += [planes, planes, planes, gather]
    shows_threads = rng.random() < 0.4
    # GCC's OpenMP skips some loops that count an unsigned number down.
    of_threads = [carried, inexact_accumulator, team_size, workspace, workspace, slots]
    kinds += of_threads * 3 if shows_threads else [nest] * 2
    steps = "\n".join(rng.choice(kinds)(rng) for _ in range(rng.randrange(4, 9)))
    return f"""
static void program_{number}(int one) {{
#if {"defined(_OPENMP)" if shows_threads else "1"}
start();
for (int round = 0; round < 3 * one; round++) {{
{steps}
}}
finish({number});
#endif
}}"""


def main(seed: int, count: int) -> None:
    rng = random.Random(seed)
    print(PRELUDE, *(program(rng, number) for number in range(count)))
    calls = "".join(f"  program_{number}(argc);\n" for number in range(count))
    print(f"int main(int argc, char **) {{\n{calls}}}")


main(*map(int, sys.argv[1:]))
