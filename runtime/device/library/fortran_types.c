// Derived types, as Flang's module `__fortran_type_info` describes them.
#include "fortran.h"

// A pointer component of a description: a descriptor of which only the address matters.
#define POINTER(Target, name, rank, addendum)                                                      \
  const Target *name;                                                                              \
  char name##_rest[sizeof(Descriptor) - sizeof(void *) + (rank) * sizeof(Dimension) + (addendum)]

typedef struct {
  int64_t genre, value;
} Value;

typedef struct {
  POINTER(char, name, 0, 0);
  uint8_t genre, category, kind, rank;
  uint64_t offset;
  Value length;
  POINTER(struct Type, type, 0, ADDENDUM_BYTES);
  POINTER(Value, lengths, 1, ADDENDUM_BYTES);
  POINTER(Value, bounds, 2, ADDENDUM_BYTES);
  const void *initial;
} Component;

typedef struct Type {
  POINTER(void, bindings, 1, ADDENDUM_BYTES);
  POINTER(char, name, 0, 0);
  uint64_t bytes;
  POINTER(struct Type, generic, 0, ADDENDUM_BYTES);
  POINTER(void, kinds, 1, 0);
  POINTER(void, lengths, 1, 0);
  POINTER(Component, components, 1, ADDENDUM_BYTES);
  POINTER(void, procedures, 1, ADDENDUM_BYTES);
  POINTER(void, specials, 1, ADDENDUM_BYTES);
  uint32_t special_set;
  bool has_parent, no_initialisation, no_destruction, no_finalisation, no_defined_assignment;
} Type;

enum { DATA = 1, DATA_POINTER = 2 };
enum { COMPLEX_COMPONENT = 3, CHARACTER_COMPONENT = 4 };

static const Type *type_of(const Descriptor *array) {
  return array->extra & HAS_ADDENDUM ? *(const Type **)&array->dimensions[array->rank] : nullptr;
}

bool _FortranIsPlain(const Descriptor *array) {
  const Type *type = category_of(array) == DERIVED ? type_of(array) : nullptr;
  return !type || (type->no_destruction && type->no_finalisation && type->no_defined_assignment);
}

static size_t bytes_of(const Component *part) {
  if (part->genre == DATA_POINTER)
    return descriptor_bytes(part->initial);
  size_t bytes = part->type                              ? part->type->bytes
                 : part->category == CHARACTER_COMPONENT ? part->kind * part->length.value
                 : part->category == COMPLEX_COMPONENT   ? 2 * part->kind
                                                         : part->kind;
  for (const Value *pair = part->bounds; pair < part->bounds + 2L * part->rank; pair += 2)
    bytes *= pair[1].value < pair[0].value ? 0 : pair[1].value - pair[0].value + 1;
  return bytes;
}

// Uses no recursion, so that the linker can tell a kernel's stack size.
static void initialise(char *object, const Type *type, SOURCE) {
  enum { DEEPEST = 8 };
  struct Level {
    char *at, *end;
    const Type *type;
    int64_t next;
  } levels[DEEPEST] = {{object, object + type->bytes, type, 0}};
  for (int depth = 0; depth >= 0;) {
    struct Level *level = &levels[depth];
    if (level->at == level->end) {
      depth--;
    } else if (level->next == elements((const Descriptor *)&level->type->components)) {
      level->at += level->type->bytes, level->next = 0;
    } else {
      const Component *part = &level->type->components[level->next++];
      char *at = level->at + part->offset;
      if (part->genre > DATA_POINTER || level->type->procedures || depth + 1 == DEEPEST)
        stop("initialisation", "a component is allocatable, a procedure, or nested too deeply",
             file, line);
      if (part->initial)
        __builtin_memcpy(at, part->initial, bytes_of(part));
      else if (part->genre == DATA && part->type && !part->type->no_initialisation)
        levels[++depth] = (struct Level){at, at + bytes_of(part), part->type, 0};
    }
  }
}

void _FortranAInitialize(const Descriptor *array, SOURCE) {
  for (int64_t number = 0; number < elements(array); number++)
    initialise(element(array, number), type_of(array), file, line);
}
