//! The arguments through which code without checks could reach the program's memory, with their objects' sizes where
//! those are known.

use super::transfers::is_construct;
use crate::calls::host_library;
use crate::llvm::{Module, Opcode, Value};
use berth_abi::checks::{Links, MOST_ROOTS, NO_POINTERS};
use berth_abi::isolation::{breaks_isolation, is_among, is_unbounded};
use std::cmp::Ordering;

/// The starts of the mangled names in `std`.
const STANDARD: [&str; 5] = ["_ZSt", "_ZNS", "_ZNKS", "_ZNRS", "_ZNOS"];
/// These run other processes, or code that the program has handed over earlier.
const RUNNING: &str = "system popen posix_spawn* wordexp exec* fexecve exit quick_exit abort err errx verr verrx \
    error error_at_line __cxa_finalize __cxa_end_catch *once*";
/// These write buffers that the C library keeps, on the heap or for each thread, and has shown to the program.
const WITH_BUFFERS: &str = "*ent getpw* getgr* getsp* getsg* gethostby* getnet* getserv* getproto* getrpc* \
    getalias* getfs* getut* gettty* *usershell getpass ttyname fcvt qfcvt inet_ntoa \
    strerror strerror_l strsignal setlocale setenv unsetenv clearenv";
/// `std::string`, from which nothing in `std` derives.
const STRING: &str = "St7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE";
const STRING_BYTES: u32 = 32;
/// What is compiled into libstdc++ of `std::map` and `std::list` knows only their links. Some of the functions
/// are given a new node, whose links hold nothing yet.
const ON_NODES: [(&str, Links, Option<usize>); 9] = [
    ("_ZSt18_Rb_tree_increment", Links::Tree, None),
    ("_ZSt18_Rb_tree_decrement", Links::Tree, None),
    ("_ZSt28_Rb_tree_rebalance_for_erase", Links::Tree, None),
    ("_ZSt29_Rb_tree_insert_and_rebalance", Links::Tree, Some(1)),
    ("_ZNSt8__detail15_List_node_base7_M_hook", Links::List, Some(0)),
    ("_ZNSt8__detail15_List_node_base9_M_unhook", Links::List, None),
    ("_ZNSt8__detail15_List_node_base10_M_reverse", Links::List, None),
    ("_ZNSt8__detail15_List_node_base11_M_transfer", Links::List, None),
    ("_ZNSt8__detail15_List_node_base4swap", Links::List, None),
];

pub struct Roots {
    /// Each with the bytes of the object that starts there, 0 if it may point anywhere, or [`NO_POINTERS`].
    pub words: Vec<(Value, u32)>,
    pub links: Links,
}

/// `None` if the callee is not such a library's, or its arguments cannot be told.
pub fn of(module: &Module, call: Value) -> Option<Roots> {
    let name = call.callee().filter(|callee| callee.is_declaration())?.name();
    let is_refused = || {
        name.starts_with("_Z")
            || is_unbounded(&name)
            || [RUNNING, WITH_BUFFERS].iter().any(|patterns| is_among(patterns, &name))
    };
    (is_standard(&name) || !is_refused()).then_some(())?;
    let nodes = ON_NODES.iter().find(|(start, ..)| name.starts_with(start));
    let of_string = StringMember::of(call, &name);
    let bytes_at = |index| match nodes {
        Some(&(.., new)) => Some(if new == Some(index) { NO_POINTERS } else { 0 }),
        None => of_string.as_ref()?.bytes_at(index),
    };
    let links = nodes.map_or(Links::Any, |&(_, links, _)| links);
    Some(Roots { words: words(module, call, bytes_at)?, links })
}

/// The runtime is shown the call's arguments and its result, should the callee be foreign code.
pub fn is_watched(call: Value) -> bool {
    call.callee().is_some_and(|callee| {
        let name = callee.name();
        callee.is_declaration()
            && !(callee.is_intrinsic() || is_standard(&name) || breaks_isolation(&name))
            && !is_construct(call)
            // A function that touches no memory may still return an address.
            && (host_library::checked_effects(call).is_none()
 || (!call.accesses_memory() && call.type_of().can_hold_pointer()))
    })
}

/// `None` if an argument or the result may hold an address, and is not one word.
pub fn of_any_callee(module: &Module, call: Value) -> Option<Roots> {
    let result = call.type_of();
    let is_word = result.is_pointer() || result.integer_bits() == Some(64);
    (is_word || !result.can_hold_pointer()).then_some(())?;
    Some(Roots { words: words(module, call, |_| None)?, links: Links::Any })
}

fn is_standard(name: &str) -> bool {
    STANDARD.iter().any(|start| name.starts_with(start))
}

/// `bytes_at` has what the callee's name says of the pointer at an index.
fn words(
    module: &Module,
    call: Value,
    bytes_at: impl Fn(usize) -> Option<u32>,
) -> Option<Vec<(Value, u32)>> {
    let mut words = Vec::new();
    for (index, argument) in call.arguments().into_iter().enumerate() {
        let of = argument.type_of();
        if of.is_pointer() {
            let named = bytes_at(index).map(|bytes| (argument, bytes));
            words.extend(named.or_else(|| root_at(module, argument)));
        } else if of.integer_bits() == Some(64) && !argument.is_integer() {
            words.push((argument, 0));
        } else if !of.is_floating_point() && of.integer_bits().is_none_or(|bits| bits > 64) {
            return None;
        }
    }
    (words.len() <= MOST_ROOTS).then_some(words)
}

/// What the mangled name of a member of `std::string` says of its pointers.
struct StringMember {
    this: usize,
    /// The size of what the others point to, if they are all alike.
    other_bytes: Option<u32>,
}

impl StringMember {
    fn of(call: Value, name: &str) -> Option<StringMember> {
        let rest = name.trim_start_matches(['_', 'Z', 'N', 'K', 'R', 'O']).strip_prefix(STRING)?;
        let has = |parts: &[&str]| parts.iter().any(|part| rest.contains(part));
        let returns_object = call.callee()?.returns_through_pointer();
        (!has(&["_S_", "_Alloc_hider", "__sv_wrapper"])).then(|| StringMember {
            this: returns_object.into(),
            other_bytes: match has(&["S4_"]) {
                true => ["ERKS4_", "EOS4_", "ERS4_"]
                    .iter()
                    .any(|end| rest.ends_with(end))
                    .then_some(STRING_BYTES),
                false => Some(NO_POINTERS),
            },
        })
    }

    fn bytes_at(&self, index: usize) -> Option<u32> {
        match index.cmp(&self.this) {
            Ordering::Less => Some(NO_POINTERS),
            Ordering::Equal => Some(STRING_BYTES),
            Ordering::Greater => self.other_bytes,
        }
    }
}

/// `None` for null and for text.
fn root_at(module: &Module, pointer: Value) -> Option<(Value, u32)> {
    let object = pointer.underlying_object();
    let is_defined = object.is(Opcode::LLVMAlloca) || (object.is_variable() && object.is_final());
    if pointer.is_zero()
        || (is_defined && object.is_immutable() && object.constant_string().is_some())
    {
        return None;
    }
    let whole = is_defined.then(|| module.size_of_object(object)).flatten();
    Some(match whole.filter(|_| !object.is_thread_local()) {
        Some(bytes) => (object, bytes.min((NO_POINTERS - 1).into()) as u32),
        None => (pointer, 0),
    })
}
