//! The `interop` construct and its routines, which hand the CUDA driver's objects to the program.

use crate::or_fail;
use berth_backend::{DriverHandles, Queue};
use berth_core::{coherence, program};
use berth_sys::os::{self, Dependence};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null;

/// What an `omp_interop_t` points to. Clang passes `init(target, targetsync)` as `target` alone, so
/// every object has a stream.
struct Interop {
    number: usize,
    handles: DriverHandles,
    queue: Box<dyn Queue>,
}

#[derive(Clone, Copy)]
enum Value {
    Integer(usize),
    Pointer(usize),
    Text(&'static CStr),
}

/// `omp_interop_rc_t`.
const NO_VALUE: c_int = 1;
const SUCCESS: c_int = 0;
const EMPTY: c_int = -1;
const OUT_OF_RANGE: c_int = -2;
const IS_INTEGER: c_int = -3;
const IS_POINTER: c_int = -4;
const IS_TEXT: c_int = -5;

/// From OpenMP's Additional Definitions.
const CUDA_DRIVER: usize = 2;
const NVIDIA: usize = 11;

struct Property {
    name: &'static CStr,
    c_type: Option<&'static CStr>,
    value: Option<Value>,
}

/// `id` is an `omp_interop_property_t`.
fn property(object: Option<&Interop>, id: c_int) -> Result<Property, c_int> {
    use Value::{Integer, Pointer, Text};
    let Interop { number, handles, queue } = object.ok_or(EMPTY)?;
    let has = |name, c_type, value| Property { name, c_type: Some(c_type), value: Some(value) };
    Ok(match id {
        -1 => has(c"fr_id", c"omp_interop_fr_t", Integer(CUDA_DRIVER)),
        -2 => has(c"fr_name", c"const char *", Text(c"cuda_driver")),
        -3 => has(c"vendor", c"int", Integer(NVIDIA)),
        -4 => has(c"vendor_name", c"const char *", Text(c"nvidia")),
        -5 => has(c"device_num", c"int", Integer(*number)),
        -6 => Property { name: c"platform", c_type: None, value: None },
        -7 => has(c"device", c"CUdevice", Integer(handles.device)),
        -8 => has(c"device_context", c"CUcontext", Pointer(handles.context)),
        -9 => has(c"targetsync", c"CUstream", Pointer(queue.handle())),
        _ => return Err(OUT_OF_RANGE),
    })
}

/// The property if it has the type that `wanted` names, and otherwise 0.
fn get(object: Option<&Interop>, id: c_int, wanted: c_int, status: Option<&mut c_int>) -> usize {
    let word = property(object, id).and_then(|property| {
        let (kind, word) = match property.value.ok_or(NO_VALUE)? {
            Value::Integer(word) => (IS_INTEGER, word),
            Value::Pointer(word) => (IS_POINTER, word),
            Value::Text(text) => (IS_TEXT, text.as_ptr() as usize),
        };
        if kind == wanted { Ok(word) } else { Err(kind) }
    });
    if let Some(status) = status {
        *status = word.err().unwrap_or(SUCCESS);
    }
    word.unwrap_or(0)
}

/// Runs the construct as an undeferred task, which OpenMP allows under `nowait` too.
///
/// # Safety
/// The list has `count` dependences.
unsafe fn wait(count: c_int, list: *const Dependence, object: Option<&mut Interop>) {
    if count > 0 {
        // SAFETY: the caller's promise.
        os::wait_for_dependences(
            unsafe { std::slice::from_raw_parts(list, count as usize) }.into(),
        );
    }
    let _eager = or_fail(coherence::eager);
    or_fail(|| object.map_or(Ok(()), |object| object.queue.wait()));
}

/// The host and the CPU device have no foreign runtime, so they give `omp_interop_none`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_interop_init(
    _location: *const c_void,
    _thread: c_int,
    variable: *mut Option<Box<Interop>>,
    _kind: c_int,
    device: c_int,
    count: c_int,
    list: *const Dependence,
) {
    // SAFETY: Clang passes the list.
    unsafe { wait(count, list, None) };
    let object = or_fail(|| {
        let Some(device) = program::device_for_construct(device.into())? else { return Ok(None) };
        let Some(handles) = device.backend.driver_handles() else { return Ok(None) };
        let queue = device.backend.new_queue()?;
        Ok(Some(Box::new(Interop { number: device.number, handles, queue })))
    });
    // SAFETY: the variable is the program's, and may be uninitialised.
    unsafe { variable.write(object) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_interop_use(
    _location: *const c_void,
    _thread: c_int,
    variable: &mut Option<Box<Interop>>,
    _device: c_int,
    count: c_int,
    list: *const Dependence,
) {
    // SAFETY: Clang passes the list.
    unsafe { wait(count, list, variable.as_deref_mut()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_interop_destroy(
    _location: *const c_void,
    _thread: c_int,
    variable: &mut Option<Box<Interop>>,
    _device: c_int,
    count: c_int,
    list: *const Dependence,
) {
    // SAFETY: Clang passes the list.
    unsafe { wait(count, list, variable.take().as_deref_mut()) }
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_interop_int(
    object: Option<&Interop>,
    id: c_int,
    status: Option<&mut c_int>,
) -> usize {
    get(object, id, IS_INTEGER, status)
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_interop_ptr(
    object: Option<&Interop>,
    id: c_int,
    status: Option<&mut c_int>,
) -> usize {
    get(object, id, IS_POINTER, status)
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_interop_str(
    object: Option<&Interop>,
    id: c_int,
    status: Option<&mut c_int>,
) -> usize {
    get(object, id, IS_TEXT, status)
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_interop_name(object: Option<&Interop>, id: c_int) -> *const c_char {
    property(object, id).map_or(null(), |property| property.name.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_interop_type_desc(object: Option<&Interop>, id: c_int) -> *const c_char {
    property(object, id).ok().and_then(|property| property.c_type).map_or(null(), CStr::as_ptr)
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_interop_rc_desc(_: Option<&Interop>, status: c_int) -> *const c_char {
    let description = match status {
        NO_VALUE => c"the property has no value",
        SUCCESS => c"success",
        EMPTY => c"the object is omp_interop_none",
        OUT_OF_RANGE => c"there is no such property",
        IS_INTEGER => c"the property is an integer; use omp_get_interop_int",
        IS_POINTER => c"the property is a pointer; use omp_get_interop_ptr",
        IS_TEXT => c"the property is a string; use omp_get_interop_str",
        _ => c"another error",
    };
    description.as_ptr()
}
