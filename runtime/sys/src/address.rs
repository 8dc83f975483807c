//! Host and device addresses, which never mix.

use std::fmt;
use std::ops::{Add, Sub};

macro_rules! address {
    ($name:ident) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        pub struct $name(pub usize);

        /// Wraps, since the base of an array section may lie before its allocation.
        impl Add<usize> for $name {
            type Output = Self;
            #[inline]
            fn add(self, bytes: usize) -> Self {
                Self(self.0.wrapping_add(bytes))
            }
        }

        impl Sub for $name {
            type Output = usize;
            #[inline]
            fn sub(self, other: Self) -> usize {
                self.0.wrapping_sub(other.0)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                write!(out, "{:#x}", self.0)
            }
        }
    };
}

address!(HostAddress);
address!(DeviceAddress);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range<A> {
    pub start: A,
    pub bytes: usize,
}

/// Memory of the program, or a buffer of the runtime. One is made only from what the program
/// passes to an entry point or from a live buffer, and that is what makes it safe to copy.
pub type HostRange = Range<HostAddress>;
pub type DeviceRange = Range<DeviceAddress>;

impl<A: Copy + Ord + Add<usize, Output = A> + Sub<Output = usize>> Range<A> {
    #[inline]
    pub fn end(self) -> A {
        self.start + self.bytes
    }

    #[inline]
    pub fn holds(self, address: A) -> bool {
        self.start <= address && address < self.end()
    }

    #[inline]
    pub fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end() <= self.end()
    }

    #[inline]
    pub fn intersection(self, other: Self) -> Option<Self> {
        let (start, end) = (self.start.max(other.start), self.end().min(other.end()));
        (start < end).then(|| Range { start, bytes: end - start })
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.intersection(other).is_some()
    }

    /// At most `bytes`, from `offset` on.
    #[inline]
    pub fn part(self, offset: usize, bytes: usize) -> Self {
        Range { start: self.start + offset, bytes: bytes.min(self.bytes - offset) }
    }

    #[inline]
    pub fn pieces(self, bytes: usize) -> impl Iterator<Item = Self> {
        (0..self.bytes).step_by(bytes).map(move |offset| self.part(offset, bytes))
    }

    #[inline]
    pub fn between(std::ops::Range { start, end }: std::ops::Range<A>) -> Self {
        Range { start, bytes: end - start }
    }

    #[inline]
    pub fn span(self) -> std::ops::Range<A> {
        self.start..self.end()
    }
}

impl HostAddress {
    #[inline]
    pub fn as_ptr<T>(self) -> *mut T {
        self.0 as *mut T
    }

    /// The range of a pointer that is stored here.
    #[inline]
    pub fn slot(self) -> HostRange {
        Range { start: self, bytes: size_of::<usize>() }
    }

    #[inline]
    pub fn read_word(self) -> usize {
        // SAFETY: the program has said that a pointer is stored here.
        unsafe { self.as_ptr::<usize>().read_unaligned() }
    }

    #[inline]
    pub fn write_word(self, word: usize) {
        // SAFETY: the program has said that a pointer is stored here.
        unsafe { self.as_ptr::<usize>().write_unaligned(word) }
    }
}

impl HostRange {
    /// The caller keeps the bytes alive while it uses the range.
    #[inline]
    pub fn of(bytes: &[u8]) -> HostRange {
        Range { start: HostAddress(bytes.as_ptr() as usize), bytes: bytes.len() }
    }

    /// The caller keeps the bytes alive while it uses the range.
    #[inline]
    pub fn of_mut(bytes: &mut [u8]) -> HostRange {
        Range { start: HostAddress(bytes.as_mut_ptr() as usize), bytes: bytes.len() }
    }

    #[inline]
    pub fn clear(self) {
        // SAFETY: the range is the caller's to write.
        unsafe { self.start.as_ptr::<u8>().write_bytes(0, self.bytes) }
    }

    /// Its aligned words, which another thread may be writing.
    #[inline]
    pub fn words(self) -> impl Iterator<Item = HostAddress> {
        let word = size_of::<usize>();
        let starts =
            (self.start.0.next_multiple_of(word)..self.end().0 / word * word).step_by(word);
        // SAFETY: the range is the caller's to read.
        starts.map(|start| HostAddress(unsafe { (start as *const usize).read_volatile() }))
    }

    /// The words that start at its other bytes.
    pub fn unaligned_words(self) -> impl Iterator<Item = HostAddress> {
        let starts = self.start.0..self.end().0.saturating_sub(size_of::<usize>() - 1);
        // SAFETY: the range is the caller's to read.
        let read = |start| HostAddress(unsafe { (start as *const usize).read_unaligned() });
        starts.filter(|start| !start.is_multiple_of(size_of::<usize>())).map(read)
    }

    #[inline]
    pub fn copy_into(self, bytes: &mut [u8]) {
        self.part(0, bytes.len()).copy_to(HostRange::of_mut(bytes).start);
    }

    #[inline]
    pub fn copy_to(self, to: HostAddress) {
        // SAFETY: see `HostRange`.
        unsafe { std::ptr::copy(self.start.as_ptr::<u8>(), to.as_ptr(), self.bytes) }
    }

    /// Writes the bytes of `new` that differ from those of `old`, and touches no others.
    pub fn write_changes(self, old: &[u8], new: &[u8]) {
        const STEP: usize = 64;
        assert!(old.len() == self.bytes && new.len() == self.bytes);
        let steps = old.chunks(STEP).zip(new.chunks(STEP)).zip((0..).step_by(STEP));
        for ((old, new), start) in steps.filter(|((old, new), _)| old != new) {
            let mut spare = 0;
            for ((old, &new), offset) in old.iter().zip(new).zip(start..) {
                // The bytes that are the same follow no pattern, so a branch would be slow.
                let to = std::hint::select_unpredictable(
                    *old == new,
                    &raw mut spare,
                    (self.start + offset).as_ptr(),
                );
                // SAFETY: see `HostRange`.
                unsafe { to.write_volatile(new) };
            }
        }
    }
}
