//! The calls with which threads start, wait for each other and share work. They touch nothing of the
//! program's but their own objects, and run only the functions that they are given.

use super::Effect::{self, Fixed, Join, Synchronise};
use super::Entry;
use crate::calls::openmp::{END_UNDEFERRED_TASK, TASK_ALLOC, TASK_REDUCTION};
use crate::calls::table::{self, Trait};
use crate::llvm::Value;
use berth_abi::Touch::{Read, Write};

/// The sizes of glibc's objects.
const MUTEX: u64 = 40;
const CONDITION: u64 = 48;
const READERS_LOCK: u64 = 56;
const SEMAPHORE: u64 = 32;
const ATTRIBUTES: u64 = 56;
const TIME: u64 = 16;

pub fn libomp(call: Value, name: &str) -> Option<Vec<Effect>> {
    // libomp combines and frees the variables of a task group's reductions unseen.
    let reduces = |other: &Value| other.callee_name().starts_with(TASK_REDUCTION);
    if name.ends_with("taskgroup") && call.function().call_sites().iter().any(reduces) {
        return None;
    } else if name == END_UNDEFERRED_TASK {
        // It frees the task's variables, and the task's function may have been inlined.
        let alloc = Some(call.operand(2)).filter(|task| task.calls(TASK_ALLOC))?;
        return Some(vec![Fixed(Write, 2, alloc.operand(3).as_integer()? as u64), Synchronise]);
    }
    match table::has(name, Trait::Joins) {
        true => Some(vec![Join, Synchronise]),
        false => table::has(name, Trait::Synchronises).then(|| vec![Synchronise]),
    }
}

fn on(prototype: &'static str, effects: &[Effect]) -> Option<Entry> {
    Some((prototype, [effects, &[Synchronise]].concat()))
}

pub fn posix(name: &str) -> Option<Entry> {
    let waits = [Fixed(Write, 0, CONDITION), Fixed(Write, 1, MUTEX)];
    match name.strip_prefix("pthread_").unwrap_or(name) {
        "sem_wait" | "sem_trywait" | "sem_post" => on("i(p)", &[Fixed(Write, 0, SEMAPHORE)]),
        "sched_yield" => on("i()", &[]),
        _ if !name.starts_with("pthread_") => None,
        "create" => on("i(pppp)", &[Fixed(Write, 0, 8), Fixed(Read, 1, ATTRIBUTES)]),
        "join" => on("i(lp)", &[Fixed(Write, 1, 8)]),
        "mutex_lock" | "mutex_trylock" | "mutex_unlock" => on("i(p)", &[Fixed(Write, 0, MUTEX)]),
        "spin_lock" | "spin_trylock" | "spin_unlock" => on("i(p)", &[Fixed(Write, 0, 4)]),
        "rwlock_rdlock" | "rwlock_wrlock" | "rwlock_unlock" => {
            on("i(p)", &[Fixed(Write, 0, READERS_LOCK)])
        }
        "barrier_wait" => on("i(p)", &[Fixed(Write, 0, SEMAPHORE)]),
        "cond_signal" | "cond_broadcast" => on("i(p)", &waits[..1]),
        "cond_wait" => on("i(pp)", &waits),
        "cond_timedwait" => on("i(ppp)", &[waits[0], waits[1], Fixed(Read, 2, TIME)]),
        "cond_clockwait" => on("i(ppip)", &[waits[0], waits[1], Fixed(Read, 3, TIME)]),
        _ => None,
    }
}

pub fn cxx(name: &str) -> Option<Entry> {
    let word = |index| Fixed(Write, index, 8);
    match name {
        "__cxa_guard_acquire" => on("i(p)", &[word(0)]),
        "__cxa_guard_release" | "_ZNSt6thread4joinEv" => on("v(p)", &[word(0)]),
        "_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE" => {
            on("v(ppp)", &[word(0), word(1)])
        }
        "_ZNSt6thread6_StateD2Ev" => on("v(p)", &[word(0)]),
        "_ZNSt18condition_variable10notify_oneEv" | "_ZNSt18condition_variable10notify_allEv" => {
            on("v(p)", &[Fixed(Write, 0, CONDITION)])
        }
        // The mutex is locked before and after, as its own check has seen.
        "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE" => {
            on("v(pp)", &[Fixed(Write, 0, CONDITION), word(1)])
        }
        _ => None,
    }
}

pub fn openmp(name: &str) -> Option<Entry> {
    let lock = [Fixed(Write, 0, 8)];
    match name.replace("_nest_", "_").as_str() {
        "omp_set_lock" | "omp_unset_lock" => on("v(p)", &lock),
        "omp_test_lock" => on("i(p)", &lock),
        _ => None,
    }
}
