// A tool that prints NVTX ranges. As a real one does, it fills every slot of every module.
#include <stdio.h>
#include <stdlib.h>

typedef void (*Function)(void);
typedef struct {
  size_t bytes;
  int (*table_of)(int module, Function ***table, unsigned *slots);
} Callbacks;
typedef struct {
  size_t bytes;
  unsigned version, reserved;
  void (*set_tool_version)(unsigned);
} VersionInfo;

enum { CALLBACKS = 1, VERSION_INFO = 3, CORE = 1, RANGE_PUSH = 9, RANGE_POP = 11 };

static int depth;

static int push(const char *name) {
  printf("range %s\n", name);
  return depth++;
}

static int pop(void) { return --depth; }

__attribute__((destructor)) static void end(void) { printf("%d ranges are open\n", depth); }

int InitializeInjectionNvtx2(const void *(*export_table)(unsigned)) {
  const Callbacks *callbacks = export_table(CALLBACKS);
  const VersionInfo *info = export_table(VERSION_INFO);
  info->set_tool_version(3);
  printf("NVTX %u, with slots", info->version);
  Function **table;
  unsigned slots;
  for (int module = CORE; callbacks->table_of(module, &table, &slots); module++) {
    printf(" %u", slots);
    for (unsigned slot = 1; slot < slots; slot++)
      *table[slot] = abort;
  }
  printf("\n");
  callbacks->table_of(CORE, &table, NULL);
  *table[RANGE_PUSH] = (Function)push;
  *table[RANGE_POP] = (Function)pop;
  return !getenv("DECLINE");
}
