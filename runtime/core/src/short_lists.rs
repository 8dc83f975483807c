//! A launch's short lists, which stay off the heap: allocating them would be a third of its cost.

pub type Few<T> = smallvec::SmallVec<[T; 8]>;
pub type Words = smallvec::SmallVec<[usize; 32]>;
