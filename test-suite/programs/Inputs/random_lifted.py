"""Prints race-free programs of CPU-only OpenMP, whose loops and host code share arrays and rows.

usage: random_lifted.py SEED COUNT
"""

import random
import sys

PRELUDE = """
#include <algorithm>
#include <stdio.h>
#include <stdlib.h>

enum { ARRAYS = 3, LENGTH = 40000, ROWS = 24, WIDTH = 50 };
static unsigned global[LENGTH], *flat[ARRAYS], **grid[2], seen;

static unsigned *fresh(int length) {
  unsigned *all = (unsigned *)malloc(length * sizeof *all);
  for (int i = 0; i < length; i++) all[i] = seen + 3 * i;
  return all;
}

static void look(const unsigned *all, int length) {
  for (int i = 0; i < length; i++) seen = seen * 31 + all[i];
}

// The second grid's rows are slices of the last array.
static void start() {
  flat[0] = fresh(LENGTH), flat[1] = global, flat[2] = fresh(LENGTH);
  grid[0] = new unsigned *[ROWS], grid[1] = new unsigned *[ROWS];
  for (int i = 0; i < ROWS; i++) grid[0][i] = fresh(WIDTH + i), grid[1][i] = flat[2] + i * 2 * WIDTH;
}

static void finish() {
  for (unsigned *one : flat) look(one, LENGTH);
  for (int i = 0; i < ROWS; i++) look(grid[0][i], WIDTH), free(grid[0][i]);
  free(flat[0]), free(flat[2]);
  delete[] grid[0], delete[] grid[1];
  printf("%u\\n", seen);
}
"""
LENGTH, ROWS, WIDTH = 40000, 24, 50
SCHEDULES = ["", "", "schedule(static, 3)", "schedule(dynamic, 50)", "schedule(guided)", "simd"]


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
    # With simd or a dynamic schedule, stock Clang's own lastprivate can be wrong on the host.
    schedule = rng.choice(SCHEDULES[:3] if "lastprivate(last)" in clauses else SCHEDULES)
    return f"""{{
  unsigned *a = flat[{rng.randrange(3)}], sum = 0, last = 0;
#pragma omp parallel
#pragma omp for {schedule} collapse({rng.randint(1, len(names))}) {" ".join(clauses)}
    {" ".join(heads)} {{ unsigned value = a[{place}] += 1 + {value}; {" ".join(updates)} }}
  seen += sum + 3 * last;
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
    kinds = [flat_loop, grid_loop, nest, on_host, on_host]
    steps = "\n".join(rng.choice(kinds)(rng) for _ in range(rng.randrange(4, 9)))
    return f"""
static void program_{number}(int one) {{
start();
for (int round = 0; round < 3 * one; round++) {{
{steps}
}}
finish();
}}"""


def main(seed: int, count: int) -> None:
    rng = random.Random(seed)
    print(PRELUDE, *(program(rng, number) for number in range(count)))
    calls = "".join(f"  program_{number}(argc);\n" for number in range(count))
    print(f"int main(int argc, char **) {{\n{calls}}}")


main(*map(int, sys.argv[1:]))
