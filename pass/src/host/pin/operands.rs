//! Says at each launch whether the host arrays behind the kernel's variables are pinned.

use super::{
    allocated_bytes, allocator_name, is_heap_allocation, is_pinnable_global, may_be_large,
};
use crate::analysis::points_to::{Object, PointsTo};
use crate::analysis::transfers::{has_directives, launches};
use crate::llvm::{Module, Value};
use crate::options::Options;
use crate::remarks::{self, Id, line_of, variable_name};
use berth_abi::{Heap, PIN_BYTES};
use std::collections::{BTreeSet, HashSet};

/// Each with its reason.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Pinned(String),
    /// Its size is not known yet.
    PinnedIfLarge(String),
    NotPinned(String),
    LeftToRuntime(String),
}

pub fn remark(
    module: &Module,
    options: &Options,
    pointers: &PointsTo,
    transferred: &HashSet<Object>,
) {
    let mut launches = launches::of_regions(module, pointers);
    // Other CUDA kernels take device pointers.
    if options.auto || has_directives(module) {
        launches.extend(launches::of_cuda(module, pointers));
    }
    let mut said = HashSet::new();
    for launches::Launch { at, kernel, variables } in launches {
        for (name, objects) in variables {
            let judge = |object| verdict(module, options, object, transferred.contains(&object));
            for verdict in objects.into_keys().map(judge).collect::<BTreeSet<_>>() {
                let (is_done, text) = match verdict {
                    Verdict::Pinned(why) => (true, format!("is pinned on the host, because {why}")),
                    Verdict::PinnedIfLarge(why) => (
                        true,
                        format!(
                            "is pinned on the host when it has at least {PIN_BYTES} bytes, because {why}"
                        ),
                    ),
                    Verdict::NotPinned(why) => {
                        (false, format!("is not pinned on the host, because {why}"))
                    }
                    Verdict::LeftToRuntime(why) => {
                        (false, format!("is left for the runtime to pin, because {why}"))
                    }
                };
                let message = format!("kernel {kernel}: '{name}' {text}");
                let say = if is_done { remarks::done } else { remarks::missed };
                if said.insert(message.clone()) {
                    say(at.function(), Some(at), Id::HostArray, &message);
                }
            }
        }
    }
}

fn verdict(module: &Module, options: &Options, object: Object, is_transferred: bool) -> Verdict {
    let named = |kind: &str, one: Value| {
        variable_name(one)
            .filter(|_| !one.name().contains(".tmp"))
            .map_or(format!("a {kind} variable"), |name| format!("the {kind} '{name}'"))
    };
    let (subject, bytes, can_be_pinned) = match object {
        Object::Heap(call) if is_heap_allocation(call) => {
            let bytes = allocated_bytes(call);
            let subject = format!("the {} at {}", allocator_name(call), line_of(call));
            (subject, bytes, bytes.is_none_or(|bytes| bytes >= PIN_BYTES))
        }
        Object::Stack(one) => {
            (named("local", one), module.size_of_object(one), may_be_large(module, one))
        }
        Object::Global(one) if !one.is_function() => {
            (named("global", one), module.size_of_object(one), is_pinnable_global(module, one))
        }
        _ if options.heap == Heap::Managed => {
            return Verdict::NotPinned("the heap is in managed memory".to_owned());
        }
        _ => {
            return Verdict::LeftToRuntime("it may come from code that is not in sight".to_owned());
        }
    };
    match (object, bytes) {
        _ if can_be_pinned && is_transferred => {
            let pinned = if bytes.is_some() { Verdict::Pinned } else { Verdict::PinnedIfLarge };
            pinned(format!("{subject} reaches a transfer"))
        }
        (_, Some(bytes)) if bytes < PIN_BYTES => {
            Verdict::NotPinned(format!("{subject} has {bytes} bytes, fewer than {PIN_BYTES}"))
        }
        (Object::Heap(_), _) => {
            Verdict::LeftToRuntime(format!("{subject} reaches no transfer in this file"))
        }
        _ if can_be_pinned => {
            Verdict::NotPinned(format!("{subject} reaches no transfer in this file"))
        }
        _ => Verdict::NotPinned(format!("{subject} is constant, thread-local or of unknown size")),
    }
}
