"""Writes time loops of small kernels over shared arrays, for replay and fusion.

usage: random_steps.py SEED COUNT

Each loop calls a few kernels on random parts of the arrays, so that some neighbours may be fused
and others may not. No kernel has a race, and a serial build prints the same sums.
"""

import random
import sys
from dataclasses import dataclass

ARRAYS = ["a", "b", "c"]
KERNELS = 7
ROWS, COLUMNS = 12, 20
PRELUDE = f"""#include <stdio.h>
enum {{ ROWS = {ROWS}, COLUMNS = {COLUMNS}, CELLS = 4 * ROWS * COLUMNS }};
static unsigned a[CELLS], b[CELLS], c[CELLS];
struct Pair {{ unsigned *to; const unsigned *from; }};
"""
# Each is one to one, so a kernel may write there.
PLACES = ["i", "2 * i", "2 * i + 1", "n - 1 - i"]
GRID_PLACES = ["i", "column * rows + row", "2 * i"]
READS = ["i + 1", "i / 2", "0", "salt % 7", "i * salt % n"]


@dataclass
class Kernel:
    text: str
    # It reads only the cell that it writes, so its two pointers may be the same.
    may_be_in_place: bool
    reduces: bool


def kernel(chance: random.Random, number: int, usual: str, is_grid: bool) -> Kernel:
    reduces, places = chance.random() < 0.2, GRID_PLACES if is_grid else PLACES
    written = chance.choice([usual] * 3 + [chance.choice(places)])
    read = chance.choice([written] * 3 + [chance.choice(places), chance.choice(READS)])
    to, source = ("pair.to", "pair.from") if chance.random() < 0.2 else ("to", "from")
    forms = [
        f"{to}[{written}] = {to}[{written}] * 3 + {source}[{read}] + salt;",
        f"{to}[{written}] = {source}[{read}] * 5 + i;",
        f"if ({source}[{read}] % 3) {to}[{written}] ^= salt + i;",
    ]
    if read != written:
        forms.append(f"for (int k = 0; k < rows % 5; k++) {to}[{written}] += {source}[{read} + k];")
    body = f"sum += to[{written}] * ({source}[{read}] | 1);" if reduces else chance.choice(forms)
    clauses = " reduction(+ : sum)" * reduces + " collapse(2)" * is_grid
    if to != "to":
        clauses += " map(pair.to[:0], pair.from[:0])"
    loops = "for (int i = 0; i < n; i++) {"
    if is_grid:
        loops = """for (int row = 0; row < rows; row++) for (int column = 0; column < columns; column++) {
    int i = row * columns + column;"""
    text = f"""static unsigned kernel{number}(unsigned *to, const unsigned *from, unsigned salt, int rows, int columns) {{
  struct Pair pair = {{to, from}};
  unsigned sum = 0;
  int n = rows * columns;
#pragma omp target teams distribute parallel for{clauses}
  {loops}
    {body}
  }}
  return sum;
}}"""
    return Kernel(text, read == written, reduces)


def call(chance: random.Random, kernels: list[Kernel]) -> str:
    number = chance.randrange(len(kernels))
    chosen = kernels[number]
    parts = [f"{name} + {chance.choice([0] * 6 + [1, 2])}" for name in chance.sample(ARRAYS, 2)]
    if chosen.may_be_in_place and chance.random() < 0.3:
        parts[1] = parts[0]
    sizes = chance.choice(["ROWS, COLUMNS"] * 8 + ["COLUMNS, ROWS", "ROWS - 1, COLUMNS", "1, 1"])
    salt = chance.choice(["step", "sum", "3"])
    return f"{'sum += ' * chosen.reduces}kernel{number}({', '.join(parts)}, {salt}, {sizes});"


def time_loop(chance: random.Random, kernels: list[Kernel], number: int) -> str:
    lines = [call(chance, kernels) for _ in range(chance.randint(2, 5))]
    if chance.random() < 0.3:
        name, every = chance.choice(ARRAYS), chance.choice([1, 2, 70])
        direction = chance.choice(["from", "to"])
        motion = f"#pragma omp target update from({name}[5:1])\n    sum += {name}[5];"
        if direction == "to":
            motion = f"{name}[5] = step;\n#pragma omp target update to({name}[5:1])"
        lines.insert(chance.randrange(len(lines)), f"if (step % {every} == 1) {{\n{motion}\n    }}")
    body = "\n    ".join(lines)
    return f"""static void loop{number}(void) {{
  unsigned sum = 0;
  for (int i = 0; i < CELLS; i++) a[i] = i, b[i] = 7 * i + 1, c[i] = i * i;
#pragma omp target data map(a, b, c)
  for (unsigned step = 0; step < STEPS; step++) {{
    {body}
  }}
  for (int i = 0; i < CELLS; i++) sum = 31 * sum + a[i] + 3 * b[i] + 5 * c[i];
  printf("{number} %u\\n", sum);
}}"""


def main() -> None:
    seed, count = map(int, sys.argv[1:])
    chance = random.Random(seed)
    # Most kernels of one program are alike, or few would be fused.
    is_grid = seed % 3 == 0
    usual = chance.choice(GRID_PLACES if is_grid else PLACES)
    kernels = [kernel(chance, number, usual, is_grid) for number in range(KERNELS)]
    print(PRELUDE, *(made.text for made in kernels), sep="\n")
    print(*(time_loop(chance, kernels, number) for number in range(count)), sep="\n")
    print("int main(void) {", *(f"  loop{number}();" for number in range(count)), "}", sep="\n")


if __name__ == "__main__":
    main()
