//! The recorder's lockless parts on loom's atomics, in every order that the memory model allows.

use loom::cell::UnsafeCell;
use loom::sync::{Arc, atomic};
use loom::thread;

#[path = "../src/lockless/durations.rs"]
mod durations;
#[path = "../src/lockless/handles.rs"]
mod handles;
#[path = "../src/lockless/place.rs"]
mod place;
#[path = "../src/lockless/word.rs"]
mod word;

use durations::{Durations, Histogram};
use handles::Handles;
use place::Place;
use word::{Stopwatch, Tally, Word};

/// Runs `work` on another thread.
fn beside<T: 'static, R: 'static>(shared: &Arc<T>, work: fn(&T) -> R) -> thread::JoinHandle<R> {
    let shared = shared.clone();
    thread::spawn(move || work(&shared))
}

/// A parent that runs from tick 100, but for its child's call from 130 to 150. The snapshot's
/// clock may be behind the thread's.
#[test]
fn a_snapshot_reads_times_that_the_regions_have_had() {
    for (now, parents, childs) in
        [(200, [100, 30, 80], [0, 70, 20]), (120, [20, 30, 0], [0, 0, 20])]
    {
        loom::model(move || {
            let regions = Arc::new((Stopwatch::default(), Stopwatch::default()));
            regions.0.start(100);
            let recording = beside(&regions, |(parent, child)| {
                parent.stop(130);
                child.start(130);
                child.stop(150);
                parent.start(150);
            });
            let (parent, child) = (regions.0.read(now).0, regions.1.read(now).0);
            assert!(parents.contains(&parent) && childs.contains(&child), "{parent} {child}");
            recording.join().unwrap();
            assert_eq!((regions.0.read(200), regions.1.read(200)), ((80, true), (20, false)));
        });
    }
}

#[test]
fn counts_never_fall_between_snapshots_and_end_exact() {
    const HUGE: u64 = 1 << 63;
    loom::model(|| {
        let figures = Arc::new((Word::default(), Tally::default()));
        let recording = beside(&figures, |(calls, flops)| {
            for _ in 0..2 {
                calls.add(1);
                flops.add(HUGE);
            }
        });
        let [first, second] = [(); 2].map(|()| (figures.0.get(), figures.1.get()));
        assert!(first.0 <= second.0 && first.1 <= second.1, "{first:?} {second:?}");
        recording.join().unwrap();
        assert_eq!((figures.0.get(), figures.1.get()), (2, 2.0 * HUGE as f64));
    });
}

#[test]
fn a_snapshot_reads_only_durations_that_calls_took() {
    loom::model(|| {
        let durations = Arc::new(Durations::default());
        [5, 5].into_iter().for_each(|ticks| durations.add(ticks));
        let recording = beside(&durations, |durations| [9, 9, 9].map(|ticks| durations.add(ticks)));
        let quantiles = || {
            let mut histogram = Histogram::default();
            histogram.add(&durations);
            [0.0, 0.5, 1.0].map(|part| histogram.quantile(part).unwrap())
        };
        assert!(matches!(quantiles(), [5, 5 | 9, 5 | 9]));
        recording.join().unwrap();
        assert_eq!(quantiles(), [5, 9, 9]);
    });
}

/// What each holder wrote, which loom reports if the slot is reused without seeing it.
struct Span {
    handles: Handles,
    written: [UnsafeCell<bool>; 3],
}

impl Span {
    /// Whether this holder entered it first, and whether it closed it.
    fn enter_and_drop(&self, holder: usize) -> [bool; 2] {
        let first = self.handles.claim_first_entry();
        // SAFETY: loom fails the test if another thread may be using the cell.
        self.written[holder].with_mut(|cell| unsafe { *cell = true });
        let last = self.handles.remove();
        if last {
            // SAFETY: as above.
            assert!(self.written.iter().all(|cell| cell.with(|cell| unsafe { *cell })));
        }
        [first, last]
    }
}

#[test]
fn a_shared_span_is_one_call_and_is_closed_once_after_every_holder() {
    loom::model(|| {
        let handles = Handles { count: Default::default(), entered: Default::default() };
        let span = Arc::new(Span { handles, written: Default::default() });
        span.handles.renew();
        span.handles.add();
        let other = beside(&span, |span| {
            span.handles.add();
            [span.enter_and_drop(1), span.enter_and_drop(2)]
        });
        let mut holders = vec![span.enter_and_drop(0)];
        holders.extend(other.join().unwrap());
        let times = |what: usize| holders.iter().filter(|holder| holder[what]).count();
        assert_eq!([times(0), times(1)], [1, 1]);
    });
}

#[test]
fn spans_that_compete_for_a_place_never_get_each_others_slot() {
    fn live(place: &Place, span: u64) -> bool {
        let claimed = place.claim(span, 10 * span);
        assert_eq!(place.slot_of(span), claimed.then_some(10 * span));
        place.release(span);
        claimed
    }
    loom::model(|| {
        let place = Arc::new(Place::default());
        let other = beside(&place, |place| live(place, 1));
        let claimed = live(&place, 2);
        assert!(other.join().unwrap() || claimed);
        assert!(live(&place, 3));
    });
}
