use stagelog_layer::snapshot::{Kind, OTHER};
use stagelog_layer::{Call, limits};

use crate::support::{both_fronts, config};

#[test]
fn calls_add_up_by_site_and_the_cheapest_sites_fold() {
    let sites = 5 * limits::CALL_SITES;
    let program = |recorder: &stagelog_layer::Recorder| {
        recorder.name_sites(Box::new(|address| format!("f+{address}")));
        let send = recorder.name("send", Kind::WaitPeer);
        for site in (1..=sites).chain([1]) {
            recorder.begin(send);
            recorder.end_call(send, Call { site, messages: 2, bytes: 8 });
        }
    };
    both_fronts(config(), program, |outcome, ()| {
        let (calls, all) = (sites as u64 + 1, &outcome.totals.sites);
        assert_eq!(outcome.main("send").self_bytes, 8.0 * calls as f64);
        assert!(all.len() <= limits::CALL_SITES + 1 && all.iter().any(|s| s.symbol == OTHER));
        assert_eq!(all.iter().map(|site| site.calls).sum::<u64>(), calls);
        assert_eq!(all.iter().map(|site| site.messages).sum::<u64>(), 2 * calls);
    });
}

#[test]
fn polls_are_counted_exactly_and_their_time_fits_their_parents() {
    let program = |recorder: &stagelog_layer::Recorder| {
        let (wait, test) = (recorder.name("wait", Kind::Event), recorder.name("test", Kind::Event));
        recorder.begin(wait);
        for _ in 0..100_000 {
            if recorder.begin_poll(test, 1) {
                recorder.end_poll(test, 1);
            }
        }
        recorder.end(wait);
    };
    both_fronts(config(), program, |outcome, ()| {
        let polls = outcome.main("wait/test");
        assert_eq!((polls.calls, outcome.totals.sites[0].calls), (100_000, 100_000));
        assert!(0 < polls.nanos && polls.nanos < outcome.main("wait").nanos);
    });
}
