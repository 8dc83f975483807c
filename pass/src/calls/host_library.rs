//! What the C, C++, Fortran, OpenMP and CUDA libraries do when host code calls them. A call that is not here may do
//! anything.
//!
//! An entry matches by name and [`prototype`]. A name may still be the program's own, or be wrapped or
//! preloaded, so each entry has a [`Provider`], which the runtime compares with the function's address.

pub mod fortran;
pub mod mpi;
mod threads;

use super::library::{self, PINNING_MALLOC};
use super::prototype;
use super::table::{self, Trait};
use crate::llvm::Value;
use berth_abi::Touch;
use berth_abi::checks::Provider;

/// The numbers are indices of a call's operands. Fortran passes MPI's counts and handles by their addresses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// The other effects hold only if this function is the provider's.
    Provided(Provider, usize),
    /// So many bytes at a pointer, which may be null.
    Fixed(Touch, usize, u64),
    /// The bytes at a pointer, as many as the product of these arguments.
    Counted(Touch, usize, &'static [usize]),
    String(usize),
    /// A whole block of the heap.
    Block(Touch, usize),
    /// A Fortran array, by its descriptor, which may be null. Unless it only reads, it may change the descriptor too.
    Described(Touch, usize),
    /// `operator new`, which may call the program's handler.
    New,
    /// Output, to the standard output or to a `FILE`.
    File(Option<usize>),
    Stream(usize),
    /// It reads a clock, or ends a pin, so queued work must have finished.
    Wait,
    /// From here on, the work of `nowait` constructs counts for a [`Wait`].
    Join,
    /// Other threads may hear of this one here, and this one of them.
    Synchronise,
    /// It writes so many bytes at a pointer for each of a count.
    Each(usize, usize, u64),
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
use Touch::{Overwrite, Read, Write};

/// A prototype, and the effects.
type Entry = (&'static str, Vec<Effect>);

/// What a loop spins with.
const IDLE_ASSEMBLY: [&str; 2] = ["pause", "rep; nop"];
const VARIABLE_LIST_BYTES: u64 = 24;

/// libstdc++'s output of numbers, characters and manipulators to a `std::ostream`. A mangled name fixes
/// the prototype.
const STREAM_OUTPUT: &[&str] = &[
    "_ZNSo3putEc",
    "_ZNSo5flushEv",
    "_ZNSo9_M_insertI",
    "_ZNSolsEi",
    "_ZNSolsEs",
    "_ZSt4endlIcSt11char_traitsIcEE",
];
const STREAM_TEXT: &str = "_ZSt16__ostream_insertIcSt11char_traitsIcEE";
const FACET_START: &str = "_ZNKSt5ctypeIcE13_M_widen_initEv";

/// What the call does if its function is the library's, with the check of the provider first. `None` if it may
/// do anything.
pub fn checked_effects(call: Value) -> Option<Vec<Effect>> {
    let (provider, effects) = match mpi::effects(call) {
        Some(effects) => (Some(Provider::Mpi), effects),
        None => look_up(call).or_else(|| synchronising(call))?,
    };
    let function = if call.calls(PINNING_MALLOC) { 1 } else { call.operands().count() - 1 };
    Some(provider.map(|provider| Provided(provider, function)).into_iter().chain(effects).collect())
}

/// The program defines a function that calls elsewhere may take for a library's.
pub fn names(function: Value) -> bool {
    let name = function.name();
    let starts = ["__wrap_", "MPI_", "mpi_", "_Znw", "_Zna", "_Zdl", "_Zda"];
    entries(&name, None).next().is_some()
        || starts.iter().any(|start| name.starts_with(start))
        || library::is_in_libm(function, &function.parameters())
}

fn synchronising(call: Value) -> Option<(Option<Provider>, Vec<Effect>)> {
    if let Some(text) = call.assembly() {
        return IDLE_ASSEMBLY.contains(&text.trim()).then(|| (None, vec![Synchronise]));
    }
    let name = call.callee().filter(|callee| callee.is_declaration())?.name();
    let entries = [
        (Provider::C, threads::posix(&name)),
        (Provider::Cxx, threads::cxx(&name)),
        (Provider::OpenMp, threads::openmp(&name)),
    ];
    let mut entries = entries.into_iter().filter_map(|(provider, entry)| Some((provider, entry?)));
    let fitting = entries.find(|(_, (wanted, _))| prototype::fits(call, wanted));
    let of_library = fitting.map(|(provider, (_, effects))| (Some(provider), effects));
    of_library.or_else(|| Some((None, threads::libomp(call, &name)?)))
}

fn look_up(call: Value) -> Option<(Option<Provider>, Vec<Effect>)> {
    if !call.accesses_memory() && !call.may_throw() {
        return Some((None, Vec::new()));
    }
    let callee = call.callee()?;
    let name = callee.name();
    // Inline definitions of the C++ library's templates are the library's too.
    if let Some(effects) = stream_output(&name) {
        return Some((callee.is_declaration().then_some(Provider::Cxx), effects));
    }
    callee.is_declaration().then_some(())?;
    if let Some(effects) = reserved(&name).or_else(|| fortran::effects(call, &name)) {
        return Some((None, effects));
    } else if callee.is_intrinsic() {
        let on_arguments = (0..call.arguments().len()).map(|index| call.argument_effects(index));
        let mut all = on_arguments.chain([call.call_effects()]);
        return all.all(|effects| !effects.reads && !effects.writes).then(|| (None, Vec::new()));
    } else if library::is_operator_new(callee) {
        return Some((Some(Provider::Operators), vec![New]));
    } else if library::is_operator_delete(callee) {
        return Some((Some(Provider::Operators), vec![Block(Overwrite, 0)]));
    } else if library::is_libm(call, callee) && !name.starts_with("lgamma") {
        // lgamma writes `signgam`.
        return Some((Some(Provider::C), Vec::new()));
    }
    let fitting = entries(&name, Some(call)).find(|(_, (wanted, _))| prototype::fits(call, wanted));
    fitting.map(|(provider, (_, effects))| (Some(provider), effects))
}

fn entries(name: &str, call: Option<Value>) -> impl Iterator<Item = (Provider, Entry)> {
    let all = [
        (Provider::Heap, heap(name)),
        (Provider::C, c(name, call)),
        (Provider::Cxx, cxx(name)),
        (Provider::OpenMp, directives(name)),
        (Provider::Cuda, cuda(name)),
        (Provider::Mpi, ["MPI_Wtime", "mpi_wtime_"].contains(&name).then(|| ("d()", vec![Wait]))),
    ];
    all.into_iter().filter_map(|(provider, entry)| Some((provider, entry?)))
}

fn reserved(name: &str) -> Option<Vec<Effect>> {
    Some(match name {
        "__berth_unpin" | "__berth_unpin_stack_below" | "__berth_acc_wait" => vec![Join, Wait],
        "llvm.readcyclecounter" | "llvm.x86.rdtsc" | "llvm.x86.rdtscp" => vec![Wait],
        "llvm.va_start.p0" => vec![Fixed(Write, 0, VARIABLE_LIST_BYTES)],
        "llvm.va_copy.p0" => {
            vec![Fixed(Read, 1, VARIABLE_LIST_BYTES), Fixed(Write, 0, VARIABLE_LIST_BYTES)]
        }
        "__berth_acc_read" => vec![Counted(Write, 0, &[2])],
        _ if table::has(name, Trait::Unchecked) => Vec::new(),
        _ => return None,
    })
}

fn heap(name: &str) -> Option<Entry> {
    let effects = match name {
        "free" => vec![Block(Overwrite, 0)],
        "realloc" => vec![Block(Write, 0)],
        "posix_memalign" => vec![Fixed(Write, 0, 8)],
        PINNING_MALLOC => return Some(("p(lp)", Vec::new())),
        _ => Vec::new(),
    };
    Some((library::allocator_prototype(name)?, effects))
}

fn c(name: &str, call: Option<Value>) -> Option<Entry> {
    let number = || vec![String(0), Fixed(Write, 1, 8)];
    Some(match name.strip_prefix("__isoc23_").unwrap_or(name) {
        "abs" => ("i(i)", Vec::new()),
        "labs" | "llabs" => ("l(l)", Vec::new()),
        "rand" => ("i()", Vec::new()),
        "random" | "lrand48" | "mrand48" => ("l()", Vec::new()),
        "drand48" => ("d()", Vec::new()),
        "srand" | "srandom" => ("v(i)", Vec::new()),
        "srand48" => ("v(l)", Vec::new()),
        "clock" => ("l()", vec![Wait]),
        "clock_gettime" => ("i(ip)", vec![Wait, Fixed(Write, 1, 16)]),
        "gettimeofday" => ("i(pp)", vec![Wait, Fixed(Write, 0, 16), Fixed(Write, 1, 8)]),
        "timespec_get" => ("i(pi)", vec![Wait, Fixed(Write, 0, 16)]),
        "time" => ("l(p)", vec![Wait, Fixed(Write, 0, 8)]),
        "sincos" => ("v(dpp)", vec![Fixed(Write, 1, 8), Fixed(Write, 2, 8)]),
        "sincosf" => ("v(fpp)", vec![Fixed(Write, 1, 4), Fixed(Write, 2, 4)]),
        "modf" => ("d(dp)", vec![Fixed(Write, 1, 8)]),
        "frexp" => ("d(dp)", vec![Fixed(Write, 1, 4)]),
        "modff" | "frexpf" => ("f(fp)", vec![Fixed(Write, 1, 4)]),
        "memcmp" | "bcmp" => ("i(ppl)", vec![Counted(Read, 0, &[2]), Counted(Read, 1, &[2])]),
        "strcmp" => ("i(pp)", vec![String(0), String(1)]),
        "strlen" | "atol" => ("l(p)", vec![String(0)]),
        "atoi" => ("i(p)", vec![String(0)]),
        "atof" => ("d(p)", vec![String(0)]),
        "strtol" | "strtoll" | "strtoul" | "strtoull" => ("l(ppi)", number()),
        "strtod" => ("d(pp)", number()),
        "strtof" => ("f(pp)", number()),
        "putchar" => ("i(i)", vec![File(None)]),
        "puts" => ("i(p)", vec![File(None), String(0)]),
        "fflush" => ("i(p)", vec![File(Some(0))]),
        "fputc" | "putc" => ("i(ip)", vec![File(Some(1))]),
        "fputs" => ("i(pp)", vec![File(Some(1)), String(0)]),
        "fwrite" => ("l(pllp)", vec![File(Some(3)), Counted(Read, 0, &[1, 2])]),
        "printf" => ("i(p...)", formatted(call, File(None), 0)?),
        "__printf_chk" => ("i(ip...)", formatted(call, File(None), 1)?),
        "fprintf" => ("i(pp...)", formatted(call, File(Some(0)), 1)?),
        "__fprintf_chk" => ("i(pip...)", formatted(call, File(Some(0)), 2)?),
        "snprintf" => ("i(plp...)", formatted(call, Counted(Write, 0, &[1]), 2)?),
        _ => return None,
    })
}

fn cxx(name: &str) -> Option<Entry> {
    Some(match name {
        FACET_START => ("v(p)", Vec::new()),
        "_ZNSt6chrono3_V212steady_clock3nowEv"
        | "_ZNSt6chrono3_V212system_clock3nowEv"
        | "_ZNSt3__16chrono12steady_clock3nowEv"
        | "_ZNSt3__16chrono12system_clock3nowEv" => ("l()", vec![Wait]),
        _ => return None,
    })
}

/// The routines of OpenMP and OpenACC.
fn directives(name: &str) -> Option<Entry> {
    Some(match name {
        "acc_get_default_async"
        | "acc_get_device_type"
        | "omp_get_default_device"
        | "omp_get_initial_device"
        | "omp_get_max_threads"
        | "omp_get_num_devices"
        | "omp_get_num_threads"
        | "omp_get_thread_num"
        | "omp_in_parallel" => ("i()", Vec::new()),
        "acc_get_device_num" | "acc_get_num_devices" | "acc_on_device" => ("i(i)", Vec::new()),
        "acc_is_present" => ("i(pl)", Vec::new()),
        "omp_target_is_present" => ("i(pi)", Vec::new()),
        "omp_set_num_threads" => ("v(i)", Vec::new()),
        "omp_get_wtime" => ("d()", vec![Wait]),
        "acc_wait" => ("v(i)", vec![Wait]),
        "acc_wait_all" => ("v()", vec![Wait]),
        "acc_async_test" => ("i(i)", vec![Wait]),
        "acc_async_test_all" => ("i()", vec![Wait]),
        _ => return None,
    })
}

/// CUDA orders these with the runtime's streams by itself. Its allocations are not here, since kept copies
/// must go before one can fail.
fn cuda(name: &str) -> Option<Entry> {
    Some(match name {
        "cudaDeviceSynchronize" | "cudaGetLastError" | "cudaPeekAtLastError" => ("i()", Vec::new()),
        "cudaEventSynchronize" | "cudaStreamSynchronize" | "cudaFree" => ("i(p)", Vec::new()),
        "cudaEventRecord" => ("i(pp)", Vec::new()),
        "cudaGetErrorName" | "cudaGetErrorString" => ("p(i)", Vec::new()),
        "cudaEventElapsedTime" => ("i(ppp)", vec![Fixed(Write, 0, 4)]),
        "cudaMemcpy" => ("i(ppli)", vec![Counted(Read, 1, &[2]), Counted(Write, 0, &[2])]),
        "cudaMemcpyToSymbol" => ("i(pplli)", vec![Counted(Read, 1, &[2])]),
        _ => return None,
    })
}

fn stream_output(name: &str) -> Option<Vec<Effect>> {
    if name.starts_with(STREAM_TEXT) {
        return Some(vec![Stream(0), Counted(Read, 1, &[2])]);
    }
    STREAM_OUTPUT.iter().any(|prefix| name.starts_with(prefix)).then(|| vec![Stream(0)])
}

/// The facet of `std::endl`'s virtual call of `do_widen`, which follows its first use of that facet.
pub fn facet_of(call: Value) -> Option<Value> {
    let is_widen = call.callee().is_none() && prototype::fits(call, "c(pc)");
    let facet = is_widen.then(|| call.operand(0))?;
    let is_just_before =
        |user: Value| user.block() == call.block() || call.block().predecessors() == [user.block()];
    let mut starts = facet.users().into_iter().filter(|user| user.calls(FACET_START));
    starts.any(is_just_before).then_some(facet)
}

/// Refuses a format that is not constant, that writes, that numbers its arguments, or that reads a
/// string which need not end.
fn formatted(call: Option<Value>, output: Effect, format: usize) -> Option<Vec<Effect>> {
    let Some(call) = call else { return Some(vec![output]) };
    let arguments = call.arguments();
    let text = arguments.get(format)?.constant_string()?;
    let (mut rest, mut argument, mut effects) = (text.as_str(), format, vec![output]);
    while let Some((_, directive)) = rest.split_once('%') {
        let (modifiers, end) =
            directive.split_at(directive.find(|c| !"#0123456789-+ '.*hlLjzt".contains(c))?);
        argument += modifiers.matches('*').count();
        match end.chars().next()? {
            '%' => {}
            's' if !modifiers.contains(['.', 'l', 'L', 'j', 'z', 't']) => {
                argument += 1;
                arguments.get(argument).filter(|one| one.type_of().is_pointer())?;
                effects.push(String(argument));
            }
            conversion => argument += "diouxXeEfFgGaAcp".contains(conversion).then_some(1)?,
        }
        rest = &end[1..];
    }
    Some(effects)
}
