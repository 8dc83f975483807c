// Code from an earlier Berth is refused, by its kernels' summaries or by its host code's first check.
// RUN: berth-cc -fopenmp --berth-device=cpu %S/Inputs/sum.c -o %t
// RUN: sed 's/{"version":[0-9],/{"version":2,/' %t > %t.earlier && chmod +x %t.earlier
// RUN: not %t.earlier 2>&1 | FileCheck %s
// RUN: berth-cc -fopenmp --berth-device=cpu %s -o %t && not %t 2>&1 | FileCheck %s
// CHECK: berth: error: {{.*}}compiled by an earlier Berth{{.*}}; recompile
extern int __berth_pending;
void __berth_host_settle(const char *line);

int main(void) {
  if (__berth_pending)
    __berth_host_settle("earlier.c:1");
}
