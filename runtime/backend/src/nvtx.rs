//! Ranges for a tool such as Nsight Systems, through NVTX's injection interface.
//!
//! The tool names a library in [`NVTX_VARIABLE`]. That library asks for a table of slots for each of NVTX's
//! modules, and fills them with its functions. NVTX's `nvtxTypes.h` has the layouts and the numbers.

use berth_sys::settings::NVTX_VARIABLE;
use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStringExt;
use std::ptr::{from_ref, null, null_mut};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicPtr, Ordering::Acquire};

const NVTX_VERSION: u32 = 3;
const CALLBACKS: u32 = 1;
const VERSION_INFO: u32 = 3;
/// The number of slots in modules 1 to 6: core, CUDA, OpenCL, the CUDA runtime, core 2 and sync.
const SLOT_COUNTS: [usize; 6] = [16, 9, 15, 7, 16, 7];
const RANGE_PUSH: usize = 9;
const RANGE_POP: usize = 11;

type Slot = AtomicPtr<c_void>;
type Table = [Option<&'static Slot>; 17];
type Push = extern "C" fn(*const c_char) -> c_int;
type Pop = extern "C" fn() -> c_int;

static SLOTS: [[Slot; 16]; 6] = [const { [const { Slot::new(null_mut()) }; 16] }; 6];
/// Each has null for its first slot, and after its last.
static TABLES: LazyLock<[Table; 6]> = LazyLock::new(|| {
    let slot =
        |module: usize, id| (1..SLOT_COUNTS[module]).contains(&id).then(|| &SLOTS[module][id]);
    std::array::from_fn(|module| std::array::from_fn(|id| slot(module, id)))
});

static HAS_TOOL: LazyLock<bool> = LazyLock::new(|| attach().is_some());

#[repr(C)]
struct Callbacks {
    bytes: usize,
    table_of: extern "C" fn(c_uint, Option<&mut &Table>, Option<&mut c_uint>) -> c_int,
}

#[repr(C)]
struct VersionInfo {
    bytes: usize,
    version: u32,
    reserved: u32,
    set_tool_version: extern "C" fn(u32),
}

/// Runs `work` within a range, if a tool is attached.
pub fn range<T>(name: impl FnOnce() -> String, work: impl FnOnce() -> T) -> T {
    let Some((push, pop)) = functions() else { return work() };
    push(CString::new(name()).unwrap_or_default().as_ptr());
    let result = work();
    pop();
    result
}

fn functions() -> Option<(Push, Pop)> {
    HAS_TOOL.then_some(())?;
    let [push, pop] = [RANGE_PUSH, RANGE_POP].map(|id| SLOTS[0][id].load(Acquire));
    // SAFETY: these slots are null, or hold the tool's nvtxRangePushA and nvtxRangePop.
    unsafe {
        let push = std::mem::transmute::<*mut c_void, Option<Push>>(push);
        push.zip(std::mem::transmute::<*mut c_void, Option<Pop>>(pop))
    }
}

/// As in NVTX itself, a library that does not load or that declines gets no ranges.
fn attach() -> Option<()> {
    type Initialise = extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;
    let path = CString::new(std::env::var_os(NVTX_VARIABLE)?.into_vec()).ok()?;
    // SAFETY: both names are C strings, the library stays open, and NVTX gives the function this type.
    let initialise = unsafe {
        let library = std::ptr::NonNull::new(libc::dlopen(path.as_ptr(), libc::RTLD_LAZY))?;
        let function = libc::dlsym(library.as_ptr(), c"InitializeInjectionNvtx2".as_ptr());
        std::mem::transmute::<*mut c_void, Option<Initialise>>(function)?
    };
    (initialise(export_table) != 0).then_some(())
}

extern "C" fn export_table(id: u32) -> *const c_void {
    extern "C" fn set_tool_version(_: u32) {}
    static MODULES: Callbacks = Callbacks { bytes: size_of::<Callbacks>(), table_of };
    static VERSION: VersionInfo = VersionInfo {
        bytes: size_of::<VersionInfo>(),
        version: NVTX_VERSION,
        reserved: 0,
        set_tool_version,
    };
    match id {
        CALLBACKS => from_ref(&MODULES).cast(),
        VERSION_INFO => from_ref(&VERSION).cast(),
        _ => null(),
    }
}

extern "C" fn table_of(
    module: c_uint,
    table: Option<&mut &Table>,
    slots: Option<&mut c_uint>,
) -> c_int {
    let index = (module as usize).wrapping_sub(1);
    let Some(found) = TABLES.get(index) else { return 0 };
    if let Some(table) = table {
        *table = found;
    }
    if let Some(slots) = slots {
        *slots = SLOT_COUNTS[index] as c_uint;
    }
    1
}
