// A mock of the NVIDIA driver, with one sm_86 GPU that does no work. INIT is what cuInit answers,
// and VERSION the driver's. The test defines every other entry point, to succeed and do nothing.
#ifndef INIT
#define INIT 0
#endif
#ifndef VERSION
#define VERSION 13000
#endif
#ifndef GPUS
#define GPUS 1
#endif

#ifdef SHUTS_DOWN
#include <stdio.h>
#include <stdlib.h>

static void shut_down(void) { puts("the driver shuts down"); }

int cuInit(unsigned flags) {
  static int is_started;
  return is_started++ ? 0 : atexit(shut_down);
}
#elif defined TELLS
#include <stdio.h>

int cuInit(unsigned flags) {
  static int is_started;
  return is_started++ ? 0 : fclose(fopen("started", "w"));
}
#else
int cuInit(unsigned flags) { return INIT; }
#endif

int cuDriverGetVersion(int *version) { return *version = VERSION, INIT; }
int cuDeviceGetCount(int *count) { return *count = GPUS, INIT; }
int cuGetErrorString(int status, const char **text) { return *text = "a mock's failure", 0; }
int cuCtxGetCurrent(void **context) { return *context = (void *)8, INIT; }

int cuDeviceGetAttribute(int *value, int which, int device) {
  enum { MAJOR = 75, MINOR = 76 };
  return *value = which == MAJOR ? 8 : which == MINOR ? 6 : 1, INIT;
}
