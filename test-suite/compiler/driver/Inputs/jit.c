// Gives the mock of the NVIDIA driver a compiler of PTX: the toolkit's, in the folder $TOOLS.
// The program ends when it loads a cubin, with a list of that cubin's symbols.
#include <stdio.h>
#include <stdlib.h>

static char cubin[1 << 20], *errors;
static int pieces;

int cuLinkCreate_v2(unsigned count, int *options, void **values, void **state) {
  errors = values[0];
  return system("rm -f piece-*");
}

int cuLinkAddData_v2(void *state, int kind, const char *text) {
  char name[32];
  sprintf(name, "piece-%d.ptx", pieces++);
  FILE *file = fopen(name, "w");
  return fputs(text, file), fclose(file);
}

int cuLinkComplete(void *state, void **start, size_t *bytes) {
  const char *link = "for ptx in piece-*.ptx; do"
                     "  \"$TOOLS\"/ptxas -c -arch sm_86 $ptx -o $ptx.cubin 2> errors || exit;"
                     "done; \"$TOOLS\"/nvlink -arch sm_86 piece-*.cubin -o made.cubin";
  if (system(link))
    return fgets(errors, 1000, fopen("errors", "r")), 218;
  *start = cubin, *bytes = fread(cubin, 1, sizeof cubin, fopen("made.cubin", "r"));
  return 0;
}

int cuModuleLoadData(void **module, const char *image) {
  puts(image[49] == 86 || image[48] == 86 ? "loads sm_86" : "loads another");
  fflush(stdout);
  _Exit(pieces && system("llvm-nm made.cubin"));
}
