//! Where the C and the C++ library can go beyond what a call is given.

use crate::address::{HostAddress, HostRange};
use crate::files::Owner;
use crate::foreign::{self, Abilities};
use crate::os;
use std::ffi::CString;
use std::sync::OnceLock;

/// These use a pointer from an earlier call, run other code or processes, change the address space or the stack, or
/// may do anything at all.
const UNBOUNDED: &str = "strtok hsearch getopt getopt_long getopt_long_only __posix_getopt \
    fork _Fork vfork clone daemon forkpty system popen posix_spawn posix_spawnp wordexp \
    execl execle execlp execv execve execvp execvpe fexecve \
    dlopen dlmopen dlclose dlsym dlvsym __cxa_finalize __cxa_end_catch __cxa_rethrow \
    brk sbrk mmap mmap64 munmap mremap mprotect pkey_mprotect madvise posix_madvise shmat shmdt \
    setcontext swapcontext raise kill pthread_kill signal sigaction sigset pthread_cancel \
    syscall ioctl prctl ptrace";

/// These write blocks of the heap that the C library keeps, and has shown to the program.
const WITH_BUFFERS: &str = "getpwnam getpwuid getpwent fgetpwent getgrnam getgrgid getgrent fgetgrent \
    getspnam getspent gethostbyname gethostbyname2 gethostbyaddr gethostent getnetbyname getnetbyaddr getnetent \
    getservbyname getservbyport getservent getprotobyname getprotobynumber getprotoent getmntent getfsent \
    getutent getutid getutline getutxent getutxid getutxline getusershell getpass ttyname fcvt qfcvt \
    strerror strerror_l strsignal dlerror setlocale setenv unsetenv clearenv";

/// The standard streams of C++, which the program may have given a buffer, a locale or a tie of its own.
const STREAMS: &str = "_ZSt3cin _ZSt4cout _ZSt4cerr _ZSt4clog _ZSt4wcin _ZSt5wcout _ZSt5wcerr _ZSt5wclog";

struct Names {
    unbounded: Vec<HostAddress>,
    streams: Vec<HostRange>,
    /// libstdc++ was there to ask.
    has_cxx: bool,
}

static NAMES: OnceLock<Names> = OnceLock::new();

/// It takes the loader's lock.
pub fn look_up_names() {
    let each = |names: &'static str| names.split_whitespace().flat_map(CString::new);
    let stream = |start| {
        let (_, entry) = os::symbol_at(start)?;
        Some(HostRange { start, bytes: entry.st_size as usize })
    };
    let streams: Vec<_> = each(STREAMS).map_while(|name| stream(os::symbol(&name)?)).collect();
    let unbounded = each(UNBOUNDED).chain(each(WITH_BUFFERS)).map(|name| os::next_definition(&name)).collect();
    _ = NAMES.set(Names { unbounded, has_cxx: streams.len() == each(STREAMS).count(), streams });
}

pub fn standard_stream_at(address: HostAddress) -> Option<HostRange> {
    NAMES.get()?.streams.iter().copied().find(|stream| stream.holds(address))
}

/// The function reaches only what its arguments lead to, and the library's own state.
pub fn is_searched(function: HostAddress, abilities: &Abilities) -> bool {
    let Some(names) = NAMES.get() else { return false };
    let is_known = match abilities.files.owner_of(function) {
        Owner::C => true,
        Owner::Cxx => names.has_cxx && foreign::hooks().has_plain_operators && !os::has_new_handler(),
        _ => false,
    };
    is_known
        && foreign::hooks().heap
        && !abilities.hooks_into_c
        && !abilities.defeats_search
        && !names.unbounded.contains(&function)
}
