//! What the C, C++ and CUDA libraries do when host code calls them. A call that is not here may do anything.
//!
//! Output and allocation count as no synchronisation with other threads, as in C and C++.

pub mod mpi;

use super::library::{self, Known};
use crate::llvm::Value;
use berth_summary::Touch;

/// The numbers are indices of a call's arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// So many bytes at a pointer, which may be null.
    Fixed(Touch, usize, u64),
    /// The bytes at a pointer, as many as the product of these arguments.
    Counted(Touch, usize, &'static [usize]),
    String(usize),
    /// A whole block of the heap.
    Block(Touch, usize),
    /// `operator new`, or `operator delete` of a pointer.
    Operator(Option<usize>),
    /// Output, to the standard output or to a `FILE`.
    File(Option<usize>),
    Stream(usize),
    /// It reads a clock, or ends a pin, so queued work must have finished.
    Wait,
    /// It writes so many bytes at a pointer for each of a count.
    Each(usize, usize, u64),
    /// It may tell another process to use memory that it shares with this one.
    OtherRanks,
    Message(Touch, mpi::Buffer),
    /// It applies an `MPI_Op`, which may be the program's own code.
    Operation(usize),
    /// It may complete these requests. With no count there is one.
    Requests {
        count: Option<usize>,
        list: usize,
    },
}

use Effect::*;

const NOTHING: &[&str] = &[
    "__berth_acc_apart",
    "__berth_acc_device",
    "__berth_cuda_name",
    "__berth_cuda_site",
    "__berth_default_device",
    "__berth_end_local",
    "__berth_end_locals_below",
    "__berth_local",
    "__berth_pin_heap",
    "__berth_pin_stack",
    "__berth_region",
    "__berth_round",
    "__cudaPopCallConfiguration",
    "__cudaPushCallConfiguration",
    "__errno_location",
    "__kmpc_global_thread_num",
    "__kmpc_push_num_threads",
    "_ZNKSt5ctypeIcE13_M_widen_initEv",
    "abs",
    "acc_get_default_async",
    "acc_get_device_num",
    "acc_get_device_type",
    "acc_get_num_devices",
    "acc_is_present",
    "acc_on_device",
    "aligned_alloc",
    "calloc",
    "drand48",
    "labs",
    "llabs",
    "lrand48",
    "malloc",
    "memalign",
    "mrand48",
    "omp_get_default_device",
    "omp_get_initial_device",
    "omp_get_max_threads",
    "omp_get_num_devices",
    "omp_get_num_threads",
    "omp_get_thread_num",
    "omp_set_num_threads",
    "omp_target_is_present",
    "rand",
    "random",
    "srand",
    "srand48",
    "srandom",
    "valloc",
];

/// CUDA orders these with the runtime's streams by itself.
const CUDA_STATE: &[&str] = &[
    "cudaDeviceSynchronize",
    "cudaEventRecord",
    "cudaEventSynchronize",
    "cudaFree",
    "cudaGetErrorName",
    "cudaGetErrorString",
    "cudaGetLastError",
    "cudaPeekAtLastError",
    "cudaStreamSynchronize",
];

const HARMLESS_INTRINSICS: &[&str] = &[
    "llvm.assume",
    "llvm.experimental.noalias.scope.decl",
    "llvm.fake.use",
    "llvm.invariant.",
    "llvm.lifetime.",
    "llvm.prefetch",
    "llvm.stacksave",
    "llvm.stackrestore",
];

const CLOCKS: &[&str] = &[
    "MPI_Wtime",
    "_ZNSt6chrono3_V212steady_clock3nowEv",
    "_ZNSt6chrono3_V212system_clock3nowEv",
    "_ZNSt3__16chrono12steady_clock3nowEv",
    "_ZNSt3__16chrono12system_clock3nowEv",
    "clock",
    "llvm.readcyclecounter",
    "llvm.x86.rdtsc",
    "llvm.x86.rdtscp",
    "omp_get_wtime",
];

/// libstdc++'s output of numbers, characters and manipulators to a `std::ostream`.
const STREAM_OUTPUT: &[&str] = &[
    "_ZNSo3putEc",
    "_ZNSo5flushEv",
    "_ZNSo9_M_insertI",
    "_ZNSolsEi",
    "_ZNSolsEs",
    "_ZSt4endlIcSt11char_traitsIcEE",
];
const STREAM_TEXT: &str = "_ZSt16__ostream_insertIcSt11char_traitsIcEE";

/// `None` if the call may do anything.
pub fn effects(call: Value) -> Option<Vec<Effect>> {
    if !call.accesses_memory() && !call.may_throw() {
        return Some(Vec::new());
    }
    // Inline definitions of the C++ library's templates are the library's too.
    let callee = call
        .callee()
        .filter(|callee| callee.is_declaration() || is_stream_output(&callee.name()))?;
    let full_name = callee.name();
    let name = full_name.strip_prefix("__berth_pinned_").unwrap_or(&full_name);
    let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|one| name.starts_with(one));
    let effects = match name {
        "free" => vec![Block(Touch::Overwrite, 0)],
        "realloc" => vec![Block(Touch::Write, 0)],
        "posix_memalign" => vec![Fixed(Touch::Write, 0, 8)],
        "__berth_unpin" | "__berth_unpin_stack_below" => vec![Wait],
        "__berth_acc_wait" | "acc_wait" | "acc_wait_all" | "acc_async_test"
        | "acc_async_test_all" => vec![Wait],
        "__berth_acc_read" => vec![Counted(Touch::Write, 0, &[2])],
        "clock_gettime" => vec![Wait, Fixed(Touch::Write, 1, 16)],
        "gettimeofday" => vec![Wait, Fixed(Touch::Write, 0, 16), Fixed(Touch::Write, 1, 8)],
        "timespec_get" => vec![Wait, Fixed(Touch::Write, 0, 16)],
        "time" => vec![Wait, Fixed(Touch::Write, 0, 8)],
        "sincos" => vec![Fixed(Touch::Write, 1, 8), Fixed(Touch::Write, 2, 8)],
        "sincosf" => vec![Fixed(Touch::Write, 1, 4), Fixed(Touch::Write, 2, 4)],
        "modf" => vec![Fixed(Touch::Write, 1, 8)],
        "modff" | "frexp" | "frexpf" => vec![Fixed(Touch::Write, 1, 4)],
        "memcmp" | "bcmp" => vec![Counted(Touch::Read, 0, &[2]), Counted(Touch::Read, 1, &[2])],
        "strlen" | "atoi" | "atol" | "atof" => vec![String(0)],
        "strtol" | "strtoll" | "strtoul" | "strtoull" | "strtod" | "strtof" => {
            vec![String(0), Fixed(Touch::Write, 1, 8)]
        }
        "strcmp" => vec![String(0), String(1)],
        "cudaMalloc" => vec![Fixed(Touch::Write, 0, 8)],
        "cudaEventElapsedTime" => vec![Fixed(Touch::Write, 0, 4)],
        "cudaMemcpy" => vec![Counted(Touch::Read, 1, &[2]), Counted(Touch::Write, 0, &[2])],
        "cudaMemcpyToSymbol" => vec![Counted(Touch::Read, 1, &[2])],
        "putchar" => vec![File(None)],
        "puts" => vec![File(None), String(0)],
        "fflush" => vec![File(Some(0))],
        "fputc" | "putc" => vec![File(Some(1))],
        "fputs" => vec![File(Some(1)), String(0)],
        "fwrite" => vec![File(Some(3)), Counted(Touch::Read, 0, &[1, 2])],
        "printf" => formatted(call, File(None), 0)?,
        "__printf_chk" => formatted(call, File(None), 1)?,
        "fprintf" => formatted(call, File(Some(0)), 1)?,
        "__fprintf_chk" => formatted(call, File(Some(0)), 2)?,
        "snprintf" => formatted(call, Counted(Touch::Write, 0, &[1]), 2)?,
        _ if name.starts_with(STREAM_TEXT) => vec![Stream(0), Counted(Touch::Read, 1, &[2])],
        _ if starts_with_any(STREAM_OUTPUT) => vec![Stream(0)],
        _ if CUDA_STATE.contains(&name) => Vec::new(),
        _ if CLOCKS.contains(&name) => vec![Wait],
        _ if NOTHING.contains(&name) || starts_with_any(HARMLESS_INTRINSICS) => Vec::new(),
        _ if library::is_operator_new(callee) => vec![Operator(None)],
        _ if library::known(call) == Some(Known::Free) && callee.is_library_function() => {
            vec![Operator(Some(0))]
        }
        _ if library::is_libm(call, callee) => Vec::new(),
        _ => return None,
    };
    fitting(call, effects)
}

/// As [`effects`], with MPI's calls.
pub fn effects_with_mpi(call: Value) -> Option<Vec<Effect>> {
    mpi::effects(call).map_or_else(|| effects(call), |effects| fitting(call, effects))
}

/// A program may declare a library's name with other parameters.
fn fitting(call: Value, effects: Vec<Effect>) -> Option<Vec<Effect>> {
    let arguments = call.arguments();
    let is = |index: &usize, wanted: fn(Value) -> bool| {
        arguments.get(*index).is_some_and(|&one| wanted(one))
    };
    let is_pointer = |index| is(index, |one| one.type_of().is_pointer());
    let is_integer = |index| is(index, |one| one.type_of().integer_bits().is_some());
    let is_handle = |index| is_pointer(index) || is_integer(index);
    let fits = effects.iter().all(|effect| match effect {
        Counted(_, pointer, factors) => is_pointer(pointer) && factors.iter().all(is_integer),
        Each(pointer, count, _) => is_pointer(pointer) && is_integer(count),
        Message(_, [pointer, count, datatype]) => {
            is_pointer(pointer) && is_integer(count) && is_handle(datatype)
        }
        Operation(handle) => is_handle(handle),
        Requests { count, list } => is_pointer(list) && count.iter().all(is_integer),
        Fixed(_, pointer, _) | String(pointer) | Block(_, pointer) | Stream(pointer) => {
            is_pointer(pointer)
        }
        Operator(pointer) | File(pointer) => pointer.iter().all(is_pointer),
        Wait | OtherRanks => true,
    });
    fits.then_some(effects)
}

fn is_stream_output(name: &str) -> bool {
    STREAM_OUTPUT.iter().chain([&STREAM_TEXT]).any(|prefix| name.starts_with(prefix))
}

/// The facet of `std::endl`'s virtual call of `do_widen`, which follows its first use of that facet.
pub fn facet_of(call: Value) -> Option<Value> {
    let facet = *call.arguments().first().filter(|_| call.callee().is_none())?;
    let initialises = |user: &Value| user.calls("_ZNKSt5ctypeIcE13_M_widen_initEv");
    let is_just_before =
        |user: Value| user.block() == call.block() || call.block().predecessors() == [user.block()];
    facet.users().into_iter().filter(initialises).any(is_just_before).then_some(facet)
}

/// Refuses a format that is not constant, that writes, that numbers its arguments, or that reads a
/// string which need not end.
fn formatted(call: Value, output: Effect, format: usize) -> Option<Vec<Effect>> {
    let text = call.arguments().get(format)?.constant_string()?;
    let (mut rest, mut argument, mut effects) = (text.as_str(), format, vec![output]);
    while let Some((_, directive)) = rest.split_once('%') {
        let (modifiers, end) =
            directive.split_at(directive.find(|c| !"#0123456789-+ '.*hlLjzt".contains(c))?);
        argument += modifiers.matches('*').count();
        match end.chars().next()? {
            '%' => {}
            's' if !modifiers.contains(['.', 'l']) => {
                argument += 1;
                effects.push(String(argument));
            }
            conversion => argument += "diouxXeEfFgGaAcp".contains(conversion).then_some(1)?,
        }
        rest = &end[1..];
    }
    Some(effects)
}
