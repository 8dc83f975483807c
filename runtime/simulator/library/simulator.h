// What a GPU's intrinsics and instructions do, for device code that runs on the host's processor.
// The plugin links in the functions that a program calls. abi/src/simulator.rs has the formats.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { ROUNDS_TO_ZERO = 1, ROUNDS_DOWN = 2, ROUNDS_UP = 4, FLUSHES_TO_ZERO = 8 };

typedef struct {
  uint32_t traits;
} Site;

typedef struct {
  uint32_t tid[3], ntid[3], ctaid[3], nctaid[3], lane;
  char *shared;
} Registers;

typedef enum { FROM_LANE, FROM_BELOW, FROM_ABOVE, BUTTERFLY, BALLOT } Exchange;
typedef enum { GLOBAL, SHARED, LOCAL } Space;

// src/hooks.rs has these.
typedef struct {
  const Registers *(*registers)(void);
  // As `registers`, before what may differ from block to block, or be seen outside.
  const Registers *(*own_registers)(void);
  void *(*access)(const Site *site, void *frame, void *address, size_t bytes, void *variable);
  void (*converge)(const Site *site, void *frame);
  void (*enter)(const Site *site, void *frame);
  void (*local)(void *variable, size_t bytes);
  bool (*is_device_code)(void *function);
  void (*poll)(void);
  uint32_t (*exchange)(const Site *site, Exchange how, uint32_t lanes, uint32_t value,
                       uint32_t source, uint32_t bounds);
  void (*barrier)(const Site *site, uint32_t number, uint32_t threads);
  Space (*space_of)(const void *address);
  void *(*allocate)(size_t bytes);
  void (*free)(const Site *site, void *memory);
  void (*stop)(const Site *site, const char *reason);
} Hooks;

// The first word of the image's contents.
extern const Hooks *hooks __asm__("__berth_simulated_1");

// Starts the definition of the function that stands in for `name`.
#define SIMULATED(result, name, ...) SIMULATED_AS(__COUNTER__, result, name, __VA_ARGS__)
#define SIMULATED_AS(number, ...) NUMBERED(number, __VA_ARGS__)
#define NUMBERED(number, result, name, ...)                                                        \
  result OWN_NAME(number)(const Site *site __VA_OPT__(, ) __VA_ARGS__) __asm__("simulated." name); \
  result OWN_NAME(number)(const Site *site __VA_OPT__(, ) __VA_ARGS__)
#define OWN_NAME(number) simulated_##number
