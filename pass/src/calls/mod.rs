//! What calls do: the libraries' effects, the call graph, and inlining.

pub mod call_graph;
pub mod host_library;
pub mod inlining;
pub mod library;
pub mod mathematics;
pub mod openmp;
pub mod prototype;
pub mod table;
