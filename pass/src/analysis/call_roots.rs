//! The arguments through which the C or the C++ library could reach the program's memory, with their objects' sizes
//! where those are known.

use crate::llvm::{Module, Opcode, Value};
use berth_summary::checks::{NO_POINTERS, Links, MOST_ROOTS};

/// The starts of the mangled names in `std`.
const STANDARD: [&str; 5] = ["_ZSt", "_ZNS", "_ZNKS", "_ZNRS", "_ZNOS"];
/// Its references are to whole objects, since nothing in `std` derives from it. Its other pointers are to
/// characters, or to a new string.
const STRING: &str = "St7__cxx1112basic_stringI";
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
    let is_standard = STANDARD.iter().any(|start| name.starts_with(start));
    (is_standard || !name.starts_with("_Z")).then_some(())?;
    let nodes = ON_NODES.iter().find(|(start, ..)| name.starts_with(start));
    let is_of_string = name.trim_start_matches(['_', 'Z', 'N', 'K', 'R', 'O']).starts_with(STRING);
    let has_sized_references = !call.function().has_attribute("null_pointer_is_valid");
    let mut words = Vec::new();
    for (index, argument) in call.arguments().into_iter().enumerate() {
        let of = argument.type_of();
        if nodes.is_some_and(|&(.., new)| new == Some(index)) {
            words.push((argument, NO_POINTERS));
        } else if of.is_pointer() && nodes.is_none() {
            match is_of_string.then(|| call.dereferenceable_bytes(index)) {
                Some(0) if has_sized_references => words.push((argument, NO_POINTERS)),
                whole => words.extend(root_at(module, argument, whole.unwrap_or(0))),
            }
        } else if of.is_pointer() || (of.integer_bits() == Some(64) && !argument.is_integer()) {
            words.push((argument, 0));
        } else if !of.is_floating_point() && of.integer_bits().is_none_or(|bits| bits > 64) {
            return None;
        }
    }
    let links = nodes.map_or(Links::Any, |&(_, links, _)| links);
    (words.len() <= MOST_ROOTS).then_some(Roots { words, links })
}

/// `None` for null and for text.
fn root_at(module: &Module, pointer: Value, known_bytes: u64) -> Option<(Value, u32)> {
    let object = pointer.underlying_object();
    let is_defined = object.is(Opcode::LLVMAlloca) || (object.is_variable() && object.is_final());
    if pointer.is_zero() || (is_defined && object.is_immutable() && object.constant_string().is_some()) {
        return None;
    }
    let whole = is_defined.then(|| module.size_of_object(object)).flatten();
    let (start, bytes) = match whole.filter(|_| known_bytes == 0 && !object.is_thread_local()) {
        Some(bytes) => (object, bytes),
        None => (pointer, known_bytes),
    };
    Some((start, bytes.min((NO_POINTERS - 1).into()) as u32))
}
