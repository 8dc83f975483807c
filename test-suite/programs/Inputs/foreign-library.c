/* A library for another compiler to build. It hides the pointers that it keeps. */
#include "foreign-library.h"
#include <stdint.h>
#include <stdlib.h>

static uintptr_t hidden;
static int ticks;
static struct View own;

static int *kept(void) { return (int *)~hidden; }

int tick(void) { return ++ticks; }
int first(const int *values) { return values[0]; }
int first_in_packed(const struct Packed *packed) { return packed->values[0]; }
int before_view(const struct View *view) { return view->values[-1]; }
int at(const int *values, int index) { return values[index]; }
void keep(int *values) { hidden = ~(uintptr_t)values; }
int bump_kept(void) { return ++*kept(); }
int first_in_view(const struct View *view) { return view->values[0]; }
void keep_view(struct View *view) { hidden = ~(uintptr_t)view; }
int first_in_kept_view(void) { return first_in_view((struct View *)kept()); }
int first_from(int *(*source)(void)) { return source()[0]; }

struct View *new_view(void) {
  keep_view(calloc(1, sizeof(struct View)));
  return (struct View *)kept();
}

void put_view(struct View **place) { *place = new_view(); }

struct View *own_view(void) {
  keep_view(&own);
  return &own;
}

#ifdef NAMES_VARIABLE
int first_named(void) { return named[0]; }
#elif defined NAMES_FUNCTION
int first_named(void) { return get_named()[0]; }
#elif defined NAMES_SECTION
extern int **__start_listed[];
int first_named(void) { return (*__start_listed[0])[0]; }
#elif defined HAS_VARIABLE
int *named;
int first_named(void) { return named[0]; }
#endif
