//! `parking_lot`'s locks, each with a [`rank`] in its type.
//!
//! With the feature `lock-order`, a thread that takes them out of order stops the program, also in a run that
//! would not have deadlocked. Without it, ranks cost nothing.

mod held;
pub mod rank;
mod turns;

#[cfg(feature = "turns")]
pub use turns::give_way_with;

use held::Held;
use rank::Rank;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

#[must_use]
pub struct Guard<Inner> {
    inner: Inner,
    held: Held,
}

pub type MutexGuard<'a, T> = Guard<parking_lot::MutexGuard<'a, T>>;
pub type MappedMutexGuard<'a, T> = Guard<parking_lot::MappedMutexGuard<'a, T>>;
pub type ReentrantMutexGuard<'a, T> = Guard<parking_lot::ReentrantMutexGuard<'a, T>>;
pub type RwLockReadGuard<'a, T> = Guard<parking_lot::RwLockReadGuard<'a, T>>;
pub type RwLockWriteGuard<'a, T> = Guard<parking_lot::RwLockWriteGuard<'a, T>>;

#[derive(Default)]
pub struct Mutex<T, R>(parking_lot::Mutex<T>, PhantomData<R>);

impl<T, R: Rank> Mutex<T, R> {
    pub const fn new(value: T) -> Self {
        Mutex(parking_lot::Mutex::new(value), PhantomData)
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        turns::wait_until(|| !self.0.is_locked());
        Guard { held: Held::waiting::<R>(), inner: self.0.lock() }
    }

    #[inline]
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock().map(Guard::tried::<R>)
    }

    #[inline]
    pub fn try_lock_for(&self, most: Duration) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock_for(most).map(Guard::tried::<R>)
    }

    /// # Safety
    /// The thread has forgotten its guard of this lock.
    #[allow(unsafe_code)]
    pub unsafe fn force_unlock(&self) {
        // SAFETY: the caller's promise.
        unsafe { self.0.force_unlock() };
        held::release::<R>();
    }
}

#[derive(Default)]
pub struct ReentrantMutex<T, R>(parking_lot::ReentrantMutex<T>, PhantomData<R>);

impl<T, R: Rank> ReentrantMutex<T, R> {
    pub const fn new(value: T) -> Self {
        ReentrantMutex(parking_lot::ReentrantMutex::new(value), PhantomData)
    }

    #[inline]
    pub fn lock(&self) -> ReentrantMutexGuard<'_, T> {
        Guard { held: Held::reentering::<R>(), inner: self.0.lock() }
    }
}

/// A reader has the same rank as a writer, since a waiting writer holds up later readers.
#[derive(Default)]
pub struct RwLock<T, R>(parking_lot::RwLock<T>, PhantomData<R>);

impl<T, R: Rank> RwLock<T, R> {
    pub const fn new(value: T) -> Self {
        RwLock(parking_lot::RwLock::new(value), PhantomData)
    }

    #[inline]
    pub fn read(&self) -> RwLockReadGuard<'_, T> {
        turns::wait_until(|| !self.0.is_locked_exclusive());
        Guard { held: Held::waiting::<R>(), inner: self.0.read() }
    }

    #[inline]
    pub fn try_read(&self) -> Option<RwLockReadGuard<'_, T>> {
        self.0.try_read().map(Guard::tried::<R>)
    }

    #[inline]
    pub fn write(&self) -> RwLockWriteGuard<'_, T> {
        turns::wait_until(|| !self.0.is_locked());
        Guard { held: Held::waiting::<R>(), inner: self.0.write() }
    }
}

/// A wait takes the guard's lock again, and so has that lock's rank.
#[derive(Default)]
pub struct Condvar {
    inner: parking_lot::Condvar,
    /// Counted only while threads take turns.
    notifications: AtomicUsize,
}

impl Condvar {
    pub const fn new() -> Condvar {
        Condvar { inner: parking_lot::Condvar::new(), notifications: AtomicUsize::new(0) }
    }

    #[inline]
    pub fn notify_all(&self) {
        if turns::are_taken() {
            self.notifications.fetch_add(1, Relaxed);
        }
        self.inner.notify_all();
    }

    #[inline]
    pub fn wait_while<T>(&self, guard: &mut MutexGuard<T>, mut waits: impl FnMut(&mut T) -> bool) {
        while turns::are_taken() && waits(guard) {
            let seen = self.notifications.load(Relaxed);
            MutexGuard::unlocked(guard, || {
                turns::wait_until(|| self.notifications.load(Relaxed) != seen)
            });
        }
        guard.held.released(|| self.inner.wait_while(&mut guard.inner, waits));
    }

    #[inline]
    pub fn wait_while_for<T>(
        &self,
        guard: &mut MutexGuard<T>,
        waits: impl FnMut(&mut T) -> bool,
        most: Duration,
    ) {
        guard.held.released(|| self.inner.wait_while_for(&mut guard.inner, waits, most));
    }
}

impl<Inner> Guard<Inner> {
    #[inline]
    fn tried<R: Rank>(inner: Inner) -> Self {
        Guard { inner, held: Held::without_waiting::<R>() }
    }
}

impl<'a, T> MutexGuard<'a, T> {
    #[inline]
    pub fn map<U>(guard: Self, part: impl FnOnce(&mut T) -> &mut U) -> MappedMutexGuard<'a, U> {
        Guard { inner: parking_lot::MutexGuard::map(guard.inner, part), held: guard.held }
    }

    #[inline]
    pub fn unlocked<U>(guard: &mut Self, body: impl FnOnce() -> U) -> U {
        let mutex = parking_lot::MutexGuard::mutex(&guard.inner);
        parking_lot::MutexGuard::unlocked(&mut guard.inner, || {
            let result = guard.held.released(body);
            turns::wait_until(|| !mutex.is_locked());
            result
        })
    }
}

impl<Inner: Deref> Deref for Guard<Inner> {
    type Target = Inner::Target;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.inner
    }
}

impl<Inner: DerefMut> DerefMut for Guard<Inner> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.inner
    }
}
