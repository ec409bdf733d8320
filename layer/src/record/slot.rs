//! Pooled state of live spans. A span's id is its slot's number, so even an id from another
//! subscriber leads to valid memory.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tracing_core::Metadata;

use super::attach;
use super::numbers::Numbers;
use crate::keep::Link;
use crate::limits;
use crate::lockless::Handles;
use crate::regions::{NO_REGION, Name, RegionId};
use crate::snapshot::{Field, FieldValue};

const CHUNK: usize = 1024;
/// How many slots move between a thread and the pool at once.
const BATCH: usize = 64;

/// The first chunk, and in most programs the only one, is found without a load.
static FIRST: [Slot; CHUNK] = [const { Slot::new() }; CHUNK];
static CHUNKS: [OnceLock<Box<[Slot; CHUNK]>>; limits::LIVE_SPANS / CHUNK] =
    [const { OnceLock::new() }; limits::LIVE_SPANS / CHUNK];
static POOL: Mutex<Pool> = Mutex::new(Pool { free: Vec::new(), chunks: 0 });

struct Pool {
    free: Vec<&'static Slot>,
    chunks: usize,
}

/// What few spans have. Its memory is kept from one span to the next.
#[derive(Default)]
pub(crate) struct Extra {
    /// Fields that [`Numbers`] has no place for, by index.
    pub fields: Vec<(usize, FieldValue)>,
    /// The kept span of this call.
    pub own: Option<Link>,
    /// The kept span of its parent.
    pub inherited: Option<Link>,
}

/// Whole cache lines, so that spans of different threads share none. A plain span uses the first.
#[repr(C, align(64))]
pub(crate) struct Slot {
    id: AtomicU32,
    pub handles: Handles,
    name: AtomicU32,
    parent: AtomicU32,
    /// Where it was first entered.
    region: AtomicU32,
    /// Whether it has hand-counted work, or anything in `extra`.
    laden: AtomicBool,
    has_extra: AtomicBool,
    linked: AtomicBool,
    metadata: AtomicPtr<Metadata<'static>>,
    pub flops: AtomicU64,
    pub bytes: AtomicU64,
    extra: Mutex<Option<Box<Extra>>>,
    pub numbers: Numbers,
}

impl Slot {
    const fn new() -> Self {
        Self {
            id: AtomicU32::new(0),
            handles: Handles::none(),
            name: AtomicU32::new(0),
            parent: AtomicU32::new(0),
            region: AtomicU32::new(0),
            laden: AtomicBool::new(false),
            has_extra: AtomicBool::new(false),
            linked: AtomicBool::new(false),
            metadata: AtomicPtr::new(std::ptr::null_mut()),
            flops: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
            extra: Mutex::new(None),
            numbers: Numbers::new(),
        }
    }

    #[inline(always)]
    pub fn by_id(id: u64) -> Option<&'static Slot> {
        let id = id as usize;
        FIRST.get(id).or_else(|| Some(&CHUNKS.get(id / CHUNK)?.get()?[id % CHUNK]))
    }

    /// Never zero.
    #[inline(always)]
    pub fn id(&self) -> u64 {
        self.id.load(Relaxed).into()
    }

    #[inline(always)]
    pub fn open(&self, metadata: &'static Metadata<'static>, name: Name, parent: RegionId) {
        self.handles.renew();
        self.name.store(name.to_bits(), Relaxed);
        self.parent.store(parent, Relaxed);
        self.region.store(NO_REGION, Relaxed);
        self.metadata.store(std::ptr::from_ref(metadata).cast_mut(), Relaxed);
    }

    pub fn metadata(&self) -> Option<&'static Metadata<'static>> {
        // SAFETY: the pointer is null, or `open` made it from a `'static` reference.
        unsafe { self.metadata.load(Relaxed).as_ref() }
    }

    #[inline(always)]
    pub fn name(&self) -> Name {
        Name::from_bits(self.name.load(Relaxed))
    }

    pub fn rename(&self, name: Name) {
        self.name.store(name.to_bits(), Relaxed);
    }

    #[inline(always)]
    pub fn parent(&self) -> RegionId {
        self.parent.load(Relaxed)
    }

    /// Where it was first entered, if it has been.
    #[inline(always)]
    pub fn region(&self) -> Option<RegionId> {
        Some(self.region.load(Relaxed)).filter(|&region| region != NO_REGION)
    }

    #[inline(always)]
    pub fn place(&self, region: RegionId) {
        self.region.store(region, Relaxed);
    }

    #[inline(always)]
    pub fn is_linked(&self) -> bool {
        self.linked.load(Relaxed)
    }

    #[inline(always)]
    pub fn is_laden(&self) -> bool {
        self.laden.load(Relaxed)
    }

    pub fn mark_laden(&self) {
        self.laden.store(true, Relaxed);
    }

    pub fn extra(&self) -> MappedMutexGuard<'_, Extra> {
        self.mark_laden();
        self.has_extra.store(true, Relaxed);
        MutexGuard::map(self.extra.lock(), |extra| &mut **extra.get_or_insert_default())
    }

    /// For setting `own` or `inherited`: the span's entries will take the slow path.
    pub fn links(&self) -> MappedMutexGuard<'_, Extra> {
        self.linked.store(true, Relaxed);
        self.extra()
    }

    /// The fields that a kept span carries. `extra` is this slot's.
    pub fn fields(&self, extra: &Extra) -> Vec<Field> {
        let field = |field: tracing_core::Field| {
            let other = || extra.fields.iter().find(|(index, _)| *index == field.index());
            let value = self.numbers.get(field.index()).or_else(|| Some(other()?.1.clone()))?;
            Some(Field { name: field.name().to_owned(), value: Some(value) })
        };
        self.metadata().into_iter().flat_map(Metadata::fields).filter_map(field).collect()
    }

    /// Hands its fields to its kept span, and forgets what a plain span would not overwrite.
    pub fn unload(&self) {
        self.flops.store(0, Relaxed);
        self.bytes.store(0, Relaxed);
        self.laden.store(false, Relaxed);
        if !self.has_extra.load(Relaxed) {
            return;
        }
        let links = self.extra.lock().as_mut().map(|extra| {
            if let Some(own) = &extra.own {
                own.set_fields(self.fields(extra));
            }
            extra.fields.clear();
            (extra.own.take(), extra.inherited.take())
        });
        // The last link finishes its trace, which is too much to do under the lock.
        drop(links);
        self.linked.store(false, Relaxed);
        self.has_extra.store(false, Relaxed);
    }

    /// Frees the slot on a thread that has no cache.
    #[cold]
    pub fn give_to_pool(&'static self) {
        if !attach::is_forked() {
            POOL.lock().free.push(self);
        }
    }
}

/// One thread's free slots.
#[derive(Default)]
pub(crate) struct SlotCache(Vec<&'static Slot>);

impl SlotCache {
    #[inline(always)]
    pub fn take(&mut self) -> Option<&'static Slot> {
        self.0.pop().or_else(|| self.refill())
    }

    #[inline(always)]
    pub fn give(&mut self, slot: &'static Slot) {
        if self.0.len() >= 2 * BATCH {
            self.spill(BATCH);
        }
        self.0.push(slot);
    }

    #[cold]
    fn refill(&mut self) -> Option<&'static Slot> {
        let mut pool = POOL.lock();
        if pool.free.is_empty() {
            let make = || {
                let slots: Box<[Slot]> = (0..CHUNK).map(|_| Slot::new()).collect();
                slots.try_into().unwrap_or_else(|_| unreachable!("the range has CHUNK items"))
            };
            let chunk = if pool.chunks == 0 {
                &FIRST
            } else {
                &**CHUNKS.get(pool.chunks)?.get_or_init(make)
            };
            // No span has the id 0.
            for (id, slot) in (pool.chunks * CHUNK..).zip(chunk).filter(|(id, _)| *id > 0) {
                slot.id.store(id as u32, Relaxed);
                pool.free.push(slot);
            }
            pool.chunks += 1;
        }
        let keep = pool.free.len().saturating_sub(BATCH);
        self.0.extend(pool.free.drain(keep..));
        self.0.pop()
    }

    #[cold]
    fn spill(&mut self, keep: usize) {
        POOL.lock().free.extend(self.0.drain(keep..));
    }
}

impl Drop for SlotCache {
    fn drop(&mut self) {
        self.spill(0);
    }
}
