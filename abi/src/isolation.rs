//! When foreign code is *isolated*: it can learn an address of the program's only through a *watched* call, whose
//! arguments and result the runtime sees. docs/coherence.md has the argument.
//!
//! The driver applies these rules to a link's objects, and the runtime to the loaded files.

use xxhash_rust::xxh3::xxh3_64;

/// These use a pointer from an earlier call, run or find other code, change the address space or the stack, or may
/// do anything at all.
const UNBOUNDED: &str = "strtok hsearch *getopt* argp_* *obstack* fork _Fork vfork clone daemon forkpty \
    pthread_exit thrd_exit dl* __cxa_rethrow brk sbrk mmap* munmap mremap remap_file_pages *mprotect pkey_* \
    *madvise shmat shmdt *context raise *kill killpg sig* pthread_sig* pthread_cancel pthread_testcancel syscall \
    ioctl prctl ptrace";
/// These start threads, leave frames, or return a pointer that other code has stored.
const SHARING: &str = "pthread_create thrd_create _ZNSt6thread* *longjmp* pthread_getspecific tss_get epoll_* \
    process_vm_* __cxa_get_globals* _ZSt17current_exception* _ZSt*_handler*";
/// The libraries that keep the program's pointers or work on a device, and the names that the linker defines.
const LIBRARIES: &str = "MPI_* PMPI_* mpi_* pmpi_* shmem_* __kmpc_* GOMP_* GOACC_* omp_* acc_* __tgt_* \
    __berth_* berth_* cuda* __cuda* cublas* cufft* curand* cuCtx* cuMem* cuLaunch* cuStream* \
    __wrap_* __real_* __start_* __stop_* __bss_start __data_start data_start _edata _end";

/// Even a function of the C library's may reach more than its arguments lead to.
pub fn is_unbounded(name: &str) -> bool {
    is_among(UNBOUNDED, name)
}

/// Foreign code that uses this symbol is not isolated.
pub fn breaks_isolation(name: &str) -> bool {
    [UNBOUNDED, SHARING, LIBRARIES].iter().any(|patterns| is_among(patterns, name))
}

/// Spaces part the patterns, and a star stands for any text.
pub fn is_among(patterns: &str, name: &str) -> bool {
    patterns.split_whitespace().any(|pattern| matches(pattern, name))
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return name == pattern };
    let ends_as_rest =
        |name: &str| (0..=name.len()).filter_map(|at| name.get(at..)).any(|end| matches(rest, end));
    name.strip_prefix(start).is_some_and(ends_as_rest)
}

/// Stands for a symbol in a [`Note::Unwatched`](crate::checks::Note). Two that are alike only cost speed.
pub fn hash(name: &[u8]) -> u32 {
    let unversioned = name.split(|&byte| byte == b'@').next().unwrap_or(name);
    xxh3_64(unversioned.strip_prefix(b"\x01").unwrap_or(unversioned)) as u32
}

pub fn hashes_in(note: &[u8]) -> impl Iterator<Item = u32> {
    note.as_chunks().0.iter().copied().map(u32::from_le_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        for name in ["fork", "__longjmp_chk", "swapcontext", "_ZSt15get_new_handlerv", "MPI_Wait"] {
            assert!(breaks_isolation(name), "{name}");
        }
        for name in ["forks", "fprintf", "pthread_mutex_lock", "__cxa_finalize", "größe"] {
            assert!(!breaks_isolation(name), "{name}");
        }
    }
}
