//! Which [`Thread`] belongs to the calling thread.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Shared;
use super::thread::Thread;
use crate::floats::DefaultFloats;

thread_local! {
    /// The state for the recorder last used. It is taken out while in use, so a span made by an
    /// allocator or a signal handler meanwhile finds nothing and is ignored. Having no destructor
    /// makes it one load away.
    static ACTIVE: Cell<Option<ManuallyDrop<Box<Thread>>>> = const { Cell::new(None) };
    static MUTED: Cell<bool> = const { Cell::new(false) };
    static APART: Cell<bool> = const { Cell::new(false) };
    static ATTACHED: RefCell<Attached> = const { RefCell::new(Attached(Vec::new())) };
}

static FORKED: AtomicBool = AtomicBool::new(false);

/// The recorders that this thread has used, each with its state unless that is the active one.
struct Attached(Vec<(Arc<Shared>, Option<Box<Thread>>)>);

impl Attached {
    fn park(&mut self, thread: Box<Thread>) {
        if let Some((_, place)) = self.0.iter_mut().find(|(s, _)| Arc::ptr_eq(s, &thread.shared)) {
            *place = Some(thread);
        }
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        if is_forked() {
            return std::mem::forget(std::mem::take(&mut self.0));
        }
        match ACTIVE.take() {
            // Exit handlers run after this, and the main thread's regions are still theirs to end.
            Some(thread) if thread.tree.is_main() && !thread.shared.is_finished() => {
                ACTIVE.set(Some(thread));
            }
            Some(thread) => self.park(ManuallyDrop::into_inner(thread)),
            None => {}
        }
        for (shared, thread) in self.0.drain(..) {
            thread.into_iter().for_each(|thread| apart(|| shared.retire(thread)));
        }
    }
}

/// Runs `work` on this thread's state for `shared`, unless this thread does not record.
#[inline(always)]
pub(crate) fn with<R>(shared: &Arc<Shared>, work: impl FnOnce(&mut Thread) -> R) -> Option<R> {
    let mut thread = match ACTIVE.take() {
        Some(thread) if Arc::ptr_eq(&thread.shared, shared) => thread,
        other => switch(other, shared)?,
    };
    let result = work(&mut thread);
    ACTIVE.set(Some(thread));
    Some(result)
}

/// As [`with`], but only if this thread has recorded already.
pub(crate) fn with_attached(shared: &Arc<Shared>, work: impl FnOnce(&mut Thread)) {
    let known = |all: &RefCell<Attached>| {
        all.try_borrow().is_ok_and(|all| all.0.iter().any(|(s, _)| Arc::ptr_eq(s, shared)))
    };
    // Past the thread's destructors, only the main thread still has a state.
    if ATTACHED.try_with(known).unwrap_or(true) {
        with(shared, work);
    }
}

/// Runs `work` for the recorder that this thread last used, else for the one `fallback` gives.
#[inline(always)]
pub(crate) fn with_active(
    fallback: impl FnOnce() -> Option<&'static Arc<Shared>>,
    work: impl FnOnce(&mut Thread),
) {
    if let Some(mut thread) = ACTIVE.take().or_else(|| switch(None, fallback()?)) {
        work(&mut thread);
        ACTIVE.set(Some(thread));
    }
}

#[cold]
fn switch(
    active: Option<ManuallyDrop<Box<Thread>>>,
    shared: &Arc<Shared>,
) -> Option<ManuallyDrop<Box<Thread>>> {
    if is_muted() {
        return None;
    }
    let find = |attached: &RefCell<Attached>| {
        let mut attached = attached.try_borrow_mut().ok()?;
        if let Some(active) = active {
            attached.park(ManuallyDrop::into_inner(active));
        }
        if let Some((_, place)) = attached.0.iter_mut().find(|(s, _)| Arc::ptr_eq(s, shared)) {
            return place.take();
        }
        attached.0.retain(|(shared, thread)| thread.is_none() || !shared.is_finished());
        attached.0.push((shared.clone(), None));
        Some(shared.hire())
    };
    ATTACHED.try_with(find).ok().flatten().map(ManuallyDrop::new)
}

/// Lets `flops` and its kin on this thread go to the process's own recorder again.
pub(crate) fn deactivate(shared: &Arc<Shared>) {
    let Some(thread) = ACTIVE.take() else { return };
    // Past the thread's destructors there is nowhere to park it, and no need.
    if Arc::ptr_eq(&thread.shared, shared) && ATTACHED.try_with(|_| ()).is_ok() {
        ATTACHED.with_borrow_mut(|all| all.park(ManuallyDrop::into_inner(thread)));
    } else {
        ACTIVE.set(Some(thread));
    }
}

/// Stops the calling thread from recording, for good. For stagelog's own threads, whose libraries
/// make spans too.
pub fn mute_this_thread() {
    MUTED.set(true);
}

/// Runs stagelog's own `work` on one of the program's threads, so that hooks, which ask
/// [`is_apart`], do not take the files that it reads for the program's. It has the default
/// floating-point state, and so do the threads that it starts.
pub fn apart<R>(work: impl FnOnce() -> R) -> R {
    let _floats = DefaultFloats::new();
    let was_apart = APART.replace(true);
    let result = work();
    APART.set(was_apart);
    result
}

/// Stops all recording in the child of a `fork`, where a lock may be held by a thread that is gone.
/// Safe in a `pthread_atfork` handler.
pub fn mute_forked_child() {
    FORKED.store(true, Relaxed);
    ACTIVE.set(None);
}

/// Whether the calling thread records nothing.
pub fn is_muted() -> bool {
    is_own_thread() || is_forked()
}

/// Whether the calling thread is inside [`apart`].
pub fn is_apart() -> bool {
    APART.get()
}

pub(crate) fn is_own_thread() -> bool {
    MUTED.get()
}

pub(crate) fn is_forked() -> bool {
    FORKED.load(Relaxed)
}
