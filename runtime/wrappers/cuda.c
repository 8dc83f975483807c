// Stands in front of the CUDA runtime in one executable or shared library, through the linker's
// --wrap. So it also sees the objects there that were built without Berth, and works with the
// static runtime. It passes each call on to runtime/api/src/cuda.rs, which has the same
// structures.

#include <stddef.h>

typedef int Status;
typedef void *Stream;
typedef struct {
  unsigned x, y, z;
} Size;

typedef struct {
  Size grid, block;
  size_t shared_bytes;
} Geometry;

// A null stream is one of these, by how the calling file was compiled.
#define LEGACY ((Stream)1)
#define PER_THREAD ((Stream)2)

Status cudaGetDevice(int *);
Status cudaSetDevice(int);
Status cudaGetLastError(void);
Status cudaPeekAtLastError(void);
const char *cudaGetErrorString(Status);
Status cudaGetFuncBySymbol(void **function, const void *kernel);

// A call that the program did not make leaves no error for it to find.
static bool has_worked(Status earlier, Status status) {
  if (status != 0 && earlier == 0)
    cudaGetLastError();
  return status == 0;
}

void __berth_cuda_load(const char *(*start)(void));
void __berth_cuda_unload(const char *(*start)(void));

static const char *start(void) {
  int device = 0;
  Status status = cudaGetDevice(&device);
  status = status ? status : cudaSetDevice(device);
  return status ? cudaGetErrorString(status) : NULL;
}

[[gnu::constructor(101)]] static void load(void) { __berth_cuda_load(start); }

[[gnu::destructor(101)]] static void unload(void) { __berth_cuda_unload(start); }

// Allocations.

bool __berth_cuda_wants_padding(size_t bytes);
void __berth_cuda_padded(void *start, size_t bytes);

#define ALLOCATION(name, parameters, ...)                                                          \
  Status __real_##name parameters;                                                                 \
  Status __wrap_##name parameters {                                                                \
    const Status earlier = cudaPeekAtLastError();                                                  \
    if (!__berth_cuda_wants_padding(bytes) ||                                                      \
        !has_worked(earlier, __real_##name(start, bytes + 1 __VA_OPT__(, ) __VA_ARGS__)))          \
      return __real_##name(start, bytes __VA_OPT__(, ) __VA_ARGS__);                               \
    __berth_cuda_padded(*start, bytes);                                                            \
    return 0;                                                                                      \
  }

ALLOCATION(cudaMalloc, (void **start, size_t bytes))
ALLOCATION(cudaMallocManaged, (void **start, size_t bytes, unsigned flags), flags)

// Copies that pin.

typedef struct Copy {
  void *to;
  const void *from;
  size_t bytes;
  int kind;
  Stream stream;
  Status (*make)(const struct Copy *, const void *from);
} Copy;

Status __berth_cuda_copy(const Copy *);
Status __berth_cuda_copy_per_thread(const Copy *);

#define COPY(name, run)                                                                            \
  Status __real_##name(void *, const void *, size_t, int);                                         \
  static Status make_##name(const Copy *copy, const void *from) {                                  \
    return __real_##name(copy->to, from, copy->bytes, copy->kind);                                 \
  }                                                                                                \
  Status __wrap_##name(void *to, const void *from, size_t bytes, int kind) {                       \
    return run(&(Copy){to, from, bytes, kind, NULL, make_##name});                                 \
  }

#define ASYNCHRONOUS_COPY(name, usual)                                                             \
  Status __real_##name(void *, const void *, size_t, int, Stream);                                 \
  static Status make_##name(const Copy *copy, const void *from) {                                  \
    return __real_##name(copy->to, from, copy->bytes, copy->kind, copy->stream);                   \
  }                                                                                                \
  Status __wrap_##name(void *to, const void *from, size_t bytes, int kind, Stream stream) {        \
    return __berth_cuda_copy(&(Copy){to, from, bytes, kind, stream ?: (usual), make_##name});      \
  }

COPY(cudaMemcpy, __berth_cuda_copy)
COPY(cudaMemcpy_ptds, __berth_cuda_copy_per_thread)
ASYNCHRONOUS_COPY(cudaMemcpyAsync, LEGACY)
ASYNCHRONOUS_COPY(cudaMemcpyAsync_ptsz, PER_THREAD)

// Calls that would tell a pinned array from a pageable one. Their arrays go back to being pageable.
// None takes more than nine arguments, each in one word.

void __berth_cuda_give_up(const void *start, size_t bytes);

#define UNPINNING(name, ...)                                                                       \
  Status __real_##name(void *, void *, void *, void *, void *, void *, void *, void *, void *);    \
  Status __wrap_##name(void *a, void *b, void *c, void *d, void *e, void *f, void *g, void *h,     \
                       void *i) {                                                                  \
    __VA_ARGS__;                                                                                   \
    return __real_##name(a, b, c, d, e, f, g, h, i);                                               \
  }
#define UNPINNING_IN_STREAM(name, ...)                                                             \
  UNPINNING(name, __VA_ARGS__)                                                                     \
  UNPINNING(name##_ptsz, __VA_ARGS__)

static void give_up(const void *start) { __berth_cuda_give_up(start, 1); }

// The start of cudaMemcpy3DParms: for each side an array, a position and a pitched pointer.
typedef struct {
  void *array;
  size_t position[3];
  void *pointer;
  size_t pitch[3];
} Side;

static void give_up_sides(const Side *sides) {
  for (int side = 0; sides && side < 2; side++)
    give_up(sides[side].pointer);
}

UNPINNING(cudaHostRegister, __berth_cuda_give_up(a, (size_t)b))
UNPINNING(cudaHostUnregister, give_up(a))
UNPINNING(cudaHostGetDevicePointer, give_up(b))
UNPINNING(cudaHostGetFlags, give_up(b))
UNPINNING(cudaPointerGetAttributes, give_up(b))
UNPINNING_IN_STREAM(cudaMemcpy2DAsync, give_up(a), give_up(c))
UNPINNING_IN_STREAM(cudaMemcpy2DFromArrayAsync, give_up(a))
UNPINNING_IN_STREAM(cudaMemcpy2DToArrayAsync, give_up(d))
UNPINNING_IN_STREAM(cudaMemcpy3DAsync, give_up_sides(a))
UNPINNING_IN_STREAM(cudaMemcpyFromArrayAsync, give_up(a))
UNPINNING_IN_STREAM(cudaMemcpyToArrayAsync, give_up(d))
UNPINNING_IN_STREAM(cudaMemcpyFromSymbolAsync, give_up(a))
UNPINNING_IN_STREAM(cudaMemcpyToSymbolAsync, give_up(b))

// Calls that name host memory in ways of their own, for copies that are made later, or that lead
// around the wrappers. Not every CUDA runtime has them all.

void __berth_cuda_stop_pinning(void);

#define STOPPING(name)                                                                             \
  [[gnu::weak]] Status __real_##name(void *, void *, void *, void *, void *, void *, void *,       \
                                     void *, void *);                                              \
  UNPINNING(name, __berth_cuda_stop_pinning())
#define STOPPING_IN_STREAM(name)                                                                   \
  STOPPING(name)                                                                                   \
  STOPPING(name##_ptsz)
#define STOPPING_IN_EACH_FORM(name)                                                                \
  STOPPING(name)                                                                                   \
  STOPPING(name##1D)                                                                               \
  STOPPING(name##FromSymbol)                                                                       \
  STOPPING(name##ToSymbol)

STOPPING_IN_EACH_FORM(cudaGraphAddMemcpyNode)
STOPPING_IN_EACH_FORM(cudaGraphMemcpyNodeSetParams)
STOPPING_IN_EACH_FORM(cudaGraphExecMemcpyNodeSetParams)
STOPPING(cudaGraphAddNode)
STOPPING(cudaGraphAddNode_v2)
STOPPING(cudaGraphNodeSetParams)
STOPPING(cudaGraphExecNodeSetParams)
STOPPING_IN_STREAM(cudaMemcpyBatchAsync)
STOPPING_IN_STREAM(cudaMemcpy3DBatchAsync)
STOPPING_IN_STREAM(cudaMemcpy3DPeerAsync)
STOPPING_IN_STREAM(cudaGetDriverEntryPoint)
STOPPING_IN_STREAM(cudaGetDriverEntryPointByVersion)

// Waits, for the timeline.

Status __berth_cuda_wait(const char *name, Status (*make)(void *), void *on);
void __berth_cuda_resetting(void);

#define WAIT(name, shown)                                                                          \
  Status __real_##name(void *);                                                                    \
  Status __wrap_##name(void *on) { return __berth_cuda_wait(shown, __real_##name, on); }

WAIT(cudaEventSynchronize, "cudaEventSynchronize")
WAIT(cudaStreamSynchronize, "cudaStreamSynchronize")
WAIT(cudaStreamSynchronize_ptsz, "cudaStreamSynchronize")

Status __real_cudaDeviceSynchronize(void);
Status __real_cudaDeviceReset(void);

static Status wait_for_device([[maybe_unused]] void *on) { return __real_cudaDeviceSynchronize(); }

Status __wrap_cudaDeviceSynchronize(void) {
  return __berth_cuda_wait("cudaDeviceSynchronize", wait_for_device, NULL);
}

Status __wrap_cudaDeviceReset(void) {
  __berth_cuda_resetting();
  return __real_cudaDeviceReset();
}

// Launches.

// cudaLaunchConfig_t.
typedef struct {
  Geometry geometry;
  Stream stream;
  void *attributes;
  unsigned attribute_count;
} Configuration;

typedef Status Launcher(const void *kernel, Size, Size, void **list, size_t, Stream);
typedef Status ConfiguredLauncher(const Configuration *, const void *kernel, void **list);

typedef struct Launch {
  const void *kernel;
  Geometry geometry;
  void **list;
  Stream stream;
  bool is_ordinary, may_defer;
  Status (*make)(const struct Launch *, void **list, Stream);
  void *(*function_of)(const void *kernel);
  // The runtime reads no further.
  Launcher *launcher;
  ConfiguredLauncher *configured_launcher;
  const Configuration *configuration;
} Launch;

Status __berth_cuda_launch(const Launch *);

static Status make_launch(const Launch *launch, void **list, Stream stream) {
  const Geometry *of = &launch->geometry;
  if (launch->launcher)
    return launch->launcher(launch->kernel, of->grid, of->block, list, of->shared_bytes, stream);
  Configuration configuration = *launch->configuration;
  configuration.stream = stream;
  return launch->configured_launcher(&configuration, launch->kernel, list);
}

static void *function_of(const void *kernel) {
  const Status earlier = cudaPeekAtLastError();
  void *function = NULL;
  return has_worked(earlier, cudaGetFuncBySymbol(&function, kernel)) ? function : NULL;
}

static Status run(Launch launch) {
  launch.make = make_launch;
  launch.function_of = function_of;
  return __berth_cuda_launch(&launch);
}

#define LAUNCH(entry, name, usual, ...)                                                            \
  Launcher __real_##name;                                                                          \
  Status entry(const void *kernel, Size grid, Size block, void **list, size_t shared_bytes,        \
               Stream stream) {                                                                    \
    return run((Launch){.geometry = {grid, block, shared_bytes},                                   \
                        .list = list,                                                              \
                        .stream = stream ?: (usual),                                               \
                        .kernel = kernel,                                                          \
                        .launcher = __real_##name,                                                 \
                        __VA_ARGS__});                                                             \
  }

// The host pass turns the launches that may be deferred into calls of the second function.
#define ORDINARY_LAUNCH(name, usual)                                                               \
  LAUNCH(__wrap_##name, name, usual, .is_ordinary = true)                                          \
  LAUNCH(__berth_deferred_##name, name, usual, .is_ordinary = true, .may_defer = true)

#define CONFIGURED_LAUNCH(name, usual)                                                             \
  ConfiguredLauncher __real_##name;                                                                \
  Status __wrap_##name(const Configuration *configuration, const void *kernel, void **list) {      \
    if (!configuration)                                                                            \
      return __real_##name(configuration, kernel, list);                                           \
    return run((Launch){.geometry = configuration->geometry,                                       \
                        .list = list,                                                              \
                        .stream = configuration->stream ?: (usual),                                \
                        .is_ordinary = configuration->attribute_count == 0,                        \
                        .kernel = kernel,                                                          \
                        .configured_launcher = __real_##name,                                      \
                        .configuration = configuration});                                          \
  }

ORDINARY_LAUNCH(cudaLaunchKernel, LEGACY)
ORDINARY_LAUNCH(cudaLaunchKernel_ptsz, PER_THREAD)
LAUNCH(__wrap_cudaLaunchCooperativeKernel, cudaLaunchCooperativeKernel, LEGACY)
LAUNCH(__wrap_cudaLaunchCooperativeKernel_ptsz, cudaLaunchCooperativeKernel_ptsz, PER_THREAD)
CONFIGURED_LAUNCH(cudaLaunchKernelExC, LEGACY)
CONFIGURED_LAUNCH(cudaLaunchKernelExC_ptsz, PER_THREAD)
