"""Prints a program of seeded `kernels` loops, which sees how each is launched."""

import itertools
import random
import sys

START = """
#include <stdio.h>
unsigned all[4000];
int teams, parallel, possible;
int __real___tgt_target_kernel(void *, long, int, int, void *, void *);
int __wrap___tgt_target_kernel(void *at, long device, int asked, int limit, void *key, void *list) {
  teams = asked;
  return __real___tgt_target_kernel(at, device, asked, limit, key, list);
}
int fails(const char *call, int is_independent) {
  possible += is_independent, parallel += teams == 0;
  return teams == 0 && !is_independent && printf("%s ran in parallel\\n", call);
}
#define CHECK(call, is_independent) teams = 1, call, failed |= fails(#call, is_independent);
"""
ROWS = ["0", "1", "2", "-1", "n", "n", "m", "2 * n"]
COLUMNS = ["0", "0", "1", "1", "2", "n", "-1"]
OFFSETS = ["0", "0", "0", "1", "-1", "n", "m - 1"]
# The inner loop's first value and its end.
INNER = [("0", "m"), ("0", "n"), ("1", "n - 1"), ("i", "m"), ("0", "2"), ("0", "i + 1")]
CALLS = 12


class Loop:
    def __init__(self, choices: random.Random) -> None:
        row, column = choices.choice(ROWS), choices.choice(COLUMNS)
        other_row = choices.choice(ROWS) if choices.random() < 0.2 else row
        self.write = f"({row}) * i + ({column}) * j + {choices.choice(OFFSETS)}"
        self.read = f"({other_row}) * i + ({column}) * j + {choices.choice(OFFSETS)}"
        self.source = choices.choice("ab")
        self.first, self.end = choices.choice(INNER)
        self.step = choices.choice([1, 1, 2, -1])

    def text(self, name: str) -> str:
        outer = f"0; i < n; i += {self.step}" if self.step > 0 else "n - 1; i >= 0; i--"
        return f"""void {name}(unsigned *a, unsigned *b, int n, int m) {{
#pragma acc kernels
  for (int i = {outer})
#pragma acc loop seq
    for (int j = {self.first}; j < {self.end}; j++)
      a[{self.write}] = {self.source}[{self.read}] + 1;
}}"""

    def is_independent(self, distance: int, n: int, m: int) -> bool:
        writes: dict[int, set[int]] = {}
        touches: dict[int, set[int]] = {}
        for i in range(0, n, abs(self.step)):
            values = {"i": i, "n": n, "m": m}
            for j in range(eval(self.first, values), eval(self.end, values)):
                values["j"] = j
                written = eval(self.write, values)
                read = eval(self.read, values) + (distance if self.source == "b" else 0)
                writes.setdefault(i, set()).add(written)
                touches.setdefault(i, set()).update([written, read])
        return not any(writes[i] & touches[k] for i, k in itertools.permutations(writes, 2))


def main(seed: int, count: int) -> None:
    choices, calls = random.Random(seed), []
    print(START)
    for number in range(count):
        loop = Loop(choices)
        print(loop.text(f"loop{number}"))
        for _ in range(CALLS):
            distance = choices.choice([0, 1, -7, 20, 1000, 1000])
            n, m = choices.randrange(9), choices.randrange(9)
            call = f"loop{number}(all + 1500, all + 1500 + {distance}, {n}, {m})"
            calls.append(f"CHECK({call}, {int(loop.is_independent(distance, n, m))})")
    print("int main(void) {", "int failed = 0;", "#pragma acc data copy(all)", "{", sep="\n")
    print(*calls, "}", 'printf("%d of %d in parallel\\n", parallel, possible);', sep="\n")
    print("return failed || 3 * parallel < possible;", "}", sep="\n")


main(*map(int, sys.argv[1:]))
