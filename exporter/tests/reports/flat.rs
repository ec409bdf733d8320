use stagelog::flat::{FlatRow, figures, table};

use crate::runs::{SECOND, Tree, assert_near, random_work, tree_of};

fn row<'a>(tree: &'a Tree, workers: bool, stage: &str, event: Option<&str>) -> FlatRow<'a> {
    let mut rows = table(&tree.0, &figures(&tree.0)).into_iter();
    rows.find(|row| (row.workers, row.stage, row.event) == (workers, stage, event)).unwrap()
}

#[test]
fn recursion_counts_the_outermost_call_and_all_self_time() {
    let tree = Tree::new(0.0).main("#s/f", 2, 1.0).main("#s/f/g/f", 10, 3.0);
    let tree = tree.set("#s/f/g/f", |row| row.self_flops = 5.0);
    let f = row(&tree, false, "s", Some("f"));
    assert_eq!((f.calls, f.inclusive.nanos, f.own.nanos), (2, 4 * SECOND, 4 * SECOND));
    assert_eq!((f.inclusive.flops, f.own.flops), (5.0, 5.0));
}

#[test]
fn a_worker_under_the_main_threads_region_of_that_name_is_no_recursion() {
    let tree = Tree::new(0.0).main("f", 1, 1.0).workers("f/f", 8, 6.0);
    let tree = tree.set_on(true, "f/f", |row| row.self_flops = 5.0);
    let f = row(&tree, true, "main", Some("f"));
    assert_eq!((f.calls, f.inclusive.nanos, f.inclusive.flops), (8, 6 * SECOND, 5.0));
}

#[test]
fn time_inside_a_wait_is_waiting_unless_it_is_io() {
    let tree = Tree::new(0.0).main("?w/pack", 1, 2.0).main("?w/>write", 1, 3.0);
    assert_eq!(row(&tree, false, "main", Some("pack")).wait_nanos, 2 * SECOND);
    let write = row(&tree, false, "main", Some("write"));
    assert_eq!((write.wait_nanos, write.io_nanos), (0, 3 * SECOND));
}

#[test]
fn estimates_shrink_to_fit_what_was_read_around_them() {
    let tree = Tree::new(1.0).counting(&["page-faults"]).counts("", &[110.0]);
    let tree = tree.counts("#s", &[100.0]).counts("#s/exact", &[40.0]).counts("#s/gap", &[]);
    let tree = tree.counts("#s/gap/a", &[900.0]).counts("#s/b", &[300.0]);
    let tree = tree.set("#s/gap/a", |row| row.estimated = 1).set("#s/b", |row| row.estimated = 1);
    let own = |stage, event| row(&tree, false, stage, event).own.counters[0];
    assert_near(own("main", None), 10.0);
    assert_near(own("s", None), 0.0);
    assert_near(own("s", Some("exact")), 40.0);
    assert_near(own("s", Some("a")), 45.0);
    assert_near(own("s", Some("b")), 15.0);
    assert!(row(&tree, false, "s", Some("gap")).own.counters.is_empty());
}

#[test]
fn own_amounts_add_up_to_the_root_in_any_order_of_rows() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut tree = tree_of(&random_work(&mut random, &["#s", "#t", "a", "b"])).counting(&["c"]);
        for row in &mut tree.0.rows {
            row.estimated = u64::from(row.region > 0 && random.bool());
            let error = if row.estimated == 1 { random.f64() * 3.0 } else { 1.0 };
            let read = row.region == 0 || random.u8(..5) > 0;
            row.counters = vec![if read { row.nanos as f64 * error } else { f64::NAN }];
        }
        random.shuffle(&mut tree.0.rows);
        let rows = table(&tree.0, &figures(&tree.0));
        let counts = rows.iter().map(|row| row.own.counters[0]).filter(|count| !count.is_nan());
        assert!(counts.clone().all(|count| count >= 0.0));
        assert_near(counts.sum::<f64>(), tree.0.wall_nanos as f64);
        assert_eq!(rows.iter().map(|row| row.own.nanos).sum::<u64>(), tree.0.wall_nanos);
    }
}
