//! `stagelog push` and `report --format openmetrics`, into real servers.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, SystemTime};

use serde_json::Value;
use stagelog_tests::mock::{Answer, Mock};
use stagelog_tests::otlp::{Rotel, ranks_in, whole_traces};
use stagelog_tests::prometheus::{Gateway, Prometheus};
use stagelog_tests::stored::{FLOPS, StoredRank};
use stagelog_tests::{Job, Mpi, get, stagelog, wait_for};
use tempfile::TempDir;

const METRICS: &str = "STAGELOG_REMOTE_WRITE";
const TRACES: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const HOUR: Duration = Duration::from_secs(3600);

/// A home folder, with a folder of runs.
struct User(TempDir);

impl User {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn run(&self) -> PathBuf {
        self.0.path().join("runs/r")
    }

    /// The first two ranks of a run that started so long ago.
    fn ranks(&self, of: u32, regions: u32, ago: Duration) -> [StoredRank; 2] {
        let start = SystemTime::now() - ago;
        [0, 1].map(|rank| StoredRank::new(&self.run(), rank, of, regions, start))
    }

    fn command(&self, path: &Path, settings: &[(&str, String)]) -> Command {
        let mut command = stagelog();
        command.arg("push").arg(path).env("HOME", self.0.path()).envs(settings.iter().cloned());
        command
    }

    /// Gives what it printed on standard error. It must succeed.
    fn push(&self, path: &Path, settings: &[(&str, String)]) -> String {
        let output = self.command(path, settings).output().unwrap();
        assert!(output.status.success(), "{}", stderr(&output));
        stderr(&output)
    }
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

struct Follower(Child);

impl Drop for Follower {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn total(server: &Prometheus, metric: &str) -> f64 {
    server.value(&format!("sum(last_over_time(stagelog_{metric}[30d]))"))
}

fn assert_no_counter_falls(server: &Prometheus) {
    let falls = r#"resets({__name__="stagelog_METRIC_total"}[30d]) > 0"#;
    for metric in ["calls", "self_seconds", "counter", "flops", "energy_joules"] {
        assert_eq!(server.query(&falls.replace("METRIC", metric)), [] as [Value; 0]);
    }
}

#[test]
fn a_run_without_backends_pushed_later_has_the_totals_of_a_live_one() {
    let (user, live, pushed) = (User::new(), Prometheus::start(), Prometheus::start());
    let job = || Job::new(Mpi::Mpich, 3, "known").env("STAGELOG_RUN", "same");
    job().env(METRICS, live.url()).run();
    let stored = job().run();
    assert_eq!(user.push(&stored.runs()[0], &[(METRICS, pushed.url())]), "");
    for metric in ["calls_total", "flops_total", "bytes_total", "value", "finished", "ranks"] {
        let totals = |server: &Prometheus| {
            let all = server.query(&format!("stagelog_{metric}"));
            all.iter()
                .map(|it| format!("{} {}", it["metric"], it["value"][1]))
                .collect::<BTreeSet<_>>()
        };
        assert!(totals(&live).len() >= 3);
        assert_eq!(totals(&pushed), totals(&live));
    }
}

#[test]
fn a_push_sends_the_very_samples_spans_and_exemplars_that_the_live_run_sent() {
    let (user, servers) = (User::new(), [Prometheus::start(), Prometheus::start()]);
    let receivers = [Rotel::start(), Rotel::start()];
    let to = |at: usize| [(METRICS, servers[at].url()), (TRACES, receivers[at].url("http"))];
    let job = Job::new(Mpi::OpenMpi, 3, "known").env("STAGELOG_INTERVAL", "200ms");
    let job = to(0).into_iter().fold(job, |job, (name, url)| job.env(name, url));
    let finished = job.args(["--solve-ms=30"]).run();
    user.push(&finished.runs()[0], &to(1));

    let [live, pushed] = servers.each_ref().map(Prometheus::everything);
    assert!(live.keys().eq(pushed.keys()));
    for (series, samples) in &pushed {
        // A slow disk may have missed a report, and then a zero stands earlier.
        let sent = |it: &Value| it[1] == "0" || live[series].as_array().unwrap().contains(it);
        assert!(samples.as_array().unwrap().iter().all(sent), "{series}");
        assert_eq!(samples.as_array().unwrap().last(), live[series].as_array().unwrap().last());
    }
    let [live, pushed] = receivers.each_ref().map(|receiver| {
        let mut spans = receiver.spans(|spans| spans.len() > 5 * 3 * (7 + 4));
        spans.sort_by_key(|span| span.id.clone());
        spans
    });
    assert_eq!(live, pushed);
    let flows = whole_traces(&live).into_iter().filter(|trace| trace[0].name == "flow");
    let flows: BTreeSet<_> = flows.map(|trace| trace[0].trace.as_str()).collect();
    assert_eq!(flows.len(), 5);
    for server in &servers {
        let query = r#"stagelog_seconds_total{stage="flow"}"#;
        let found = server.api("query_exemplars", &[("query", query)]);
        let exemplars = found[0]["exemplars"].as_array().unwrap().iter();
        assert_eq!(flows, exemplars.map(|it| it["labels"]["trace_id"].as_str().unwrap()).collect());
    }
}

#[test]
fn pushes_before_and_after_thinning_agree_where_the_budget_binds_and_estimates_fall() {
    let (user, twice, once) = (User::new(), Prometheus::shipped(None), Prometheus::shipped(None));
    let mut ranks = user.ranks(1024, 40, 72 * HOUR);
    ranks.iter_mut().for_each(|rank| rank.run(101, false));
    user.push(&user.run(), &[(METRICS, twice.url())]);
    ranks.iter_mut().for_each(|rank| rank.run(900, true));
    for server in [&twice, &twice, &once] {
        assert_eq!(user.push(&user.run(), &[(METRICS, server.url())]), "");
    }
    let reports = once.value(r#"count_over_time(stagelog_ranks{rank="1"}[30d])"#);
    assert!((100.0..600.0).contains(&reports), "{reports}");
    assert!(total(&twice, "unlisted_names") > 0.0);
    assert_eq!(total(&twice, "flops_total"), 2.0 * 1001.0 * 36.0 * FLOPS);
    for metric in ["calls_total", "counter_total", "self_seconds_total", "finished"] {
        assert!((total(&twice, metric) / total(&once, metric) - 1.0).abs() < 1e-12, "{metric}");
    }
    assert_no_counter_falls(&twice);
}

#[test]
fn a_default_prometheus_takes_hours_of_all_ranks_and_a_second_push() {
    let (user, server) = (User::new(), Prometheus::start());
    let mut ranks = user.ranks(16_384, 8, 5 * HOUR);
    ranks.iter_mut().for_each(|rank| rank.run(140, false));
    assert_eq!(user.push(&user.run(), &[(METRICS, server.url())]), "");
    assert_eq!(server.value("min(count_over_time(stagelog_ranks[1d]))"), 140.0);

    // What it has already is now too old or out of order, and the rest must still arrive.
    ranks.iter_mut().for_each(|rank| rank.run(5, true));
    let output = user.command(&user.run(), &[(METRICS, server.url())]).output().unwrap();
    assert_eq!(server.value("min(count_over_time(stagelog_ranks[1d]))"), 145.0);
    assert!(stderr(&output).contains("out_of_order_time_window"), "{}", stderr(&output));
    assert_no_counter_falls(&server);
}

#[test]
fn a_repeat_that_a_default_prometheus_has_no_use_for_succeeds() {
    let (user, server) = (User::new(), Prometheus::start());
    user.ranks(2, 8, HOUR).iter_mut().for_each(|rank| rank.run(9, true));
    user.push(&user.run(), &[(METRICS, server.url())]);
    let before = server.everything();
    assert!(user.push(&user.run(), &[(METRICS, server.url())]).contains("It has the totals"));
    assert_eq!(server.everything(), before);
}

#[test]
fn old_samples_that_are_refused_get_the_reason_the_setting_and_a_backfill_that_works() {
    let (user, default, shipped) = (User::new(), Prometheus::start(), Prometheus::shipped(None));
    let job = Job::serial("metered").env("STAGELOG_RUN", "now");
    for server in [&default, &shipped] {
        job.clone().env(METRICS, server.url()).run();
    }
    let mut ranks = user.ranks(2, 9, 48 * HOUR);
    for rank in &mut ranks {
        rank.snapshot.regions[8].name = "say \"hi\"\\\n".into();
        rank.run(20, true);
    }
    let output = user.command(&user.run(), &[(METRICS, default.url())]).output().unwrap();
    assert!(!output.status.success());
    for words in ["out of bounds", "out_of_order_time_window", "--format openmetrics"] {
        assert!(stderr(&output).contains(words), "{}", stderr(&output));
    }
    assert_eq!(user.push(&user.run(), &[(METRICS, shipped.url())]), "");

    let text = stagelog().args(["report", "--format=openmetrics"]).arg(user.run()).output();
    fs::write(user.0.path().join("run.om"), text.unwrap().stdout).unwrap();
    let promtool = |words: &str| {
        let output = Command::new("promtool").args(words.split(' ')).current_dir(&user.0).output();
        let output = output.unwrap();
        assert!(output.status.success(), "{}", stderr(&output));
        String::from_utf8(output.stdout).unwrap()
    };
    promtool("tsdb create-blocks-from openmetrics run.om data");
    fs::create_dir(user.0.path().join("data/wal")).unwrap();
    let dump = promtool("tsdb dump data");
    let fields = dump.lines().map(|line| line.rsplitn(3, ' ').collect::<Vec<_>>());
    let mut backfilled: Vec<_> =
        fields.map(|it| [it[0], it[1]].map(|it| it.parse().unwrap())).collect();
    let all = shipped.query(r#"{run="r",__name__=~"stagelog_.+"}[30d]"#);
    let samples = all.iter().flat_map(|series| series["values"].as_array().unwrap());
    let pair = |it: &Value| {
        [(it[0].as_f64().unwrap() * 1e3).round(), it[1].as_str().unwrap().parse().unwrap()]
    };
    let mut pushed: Vec<[f64; 2]> = samples.map(pair).collect();
    for all in [&mut backfilled, &mut pushed] {
        all.sort_by(|a, b| a.partial_cmp(b).unwrap());
    }
    assert!(pushed.len() > 1000 && backfilled == pushed);
    assert!(dump.contains(r#"event="say \"hi\"\\\n""#));
}

#[test]
fn a_push_that_broke_off_resumes_and_small_requests_are_found() {
    let (user, server) = (User::new(), Prometheus::start());
    user.ranks(2, 20, HOUR).iter_mut().for_each(|rank| rank.run(100, true));
    let url = server.url();
    let link = Mock::start(move |seen| match seen.number {
        3 => Answer::Reply(401, &[], b"the token has expired".into()),
        4.. if seen.body.len() > 4000 => Answer::status(413),
        _ => Answer::forward(&url),
    });
    let broken = user.command(&user.run(), &[(METRICS, link.url())]).output().unwrap();
    assert!(!broken.status.success() && stderr(&broken).contains("the token has expired"));
    // A sample sent twice would have been refused, with a warning.
    assert_eq!(user.push(&user.run(), &[(METRICS, link.url())]), "");
    assert_eq!(server.value("min(count_over_time(stagelog_flops_total[1d]))"), 101.0);
    assert_eq!(user.0.path().join(".local/state/stagelog").read_dir().unwrap().count(), 0);
}

#[test]
fn a_follower_relays_runs_that_appear_and_resumes_without_sending_anything_twice() {
    let (user, server, rotel) = (User::new(), Prometheus::start(), Rotel::start());
    let output = user.0.path().join("output");
    let follow = |path: &Path| {
        let stdout = fs::File::create(&output).unwrap();
        let mut command =
            user.command(path, &[(METRICS, server.url()), (TRACES, rotel.url("http"))]);
        Follower(command.arg("--follow").stdout(stdout).stderr(Stdio::null()).spawn().unwrap())
    };
    let follower = follow(user.run().parent().unwrap());
    // Long enough for the follower to see the folder before it holds a run.
    fs::create_dir_all(user.run()).unwrap();
    std::thread::sleep(Duration::from_secs(2));
    let [mut leader, mut other] = user.ranks(2, 8, HOUR);
    leader.run(2, false);
    other.run(4, false);
    server.wait_for(r#"sum(last_over_time(stagelog_calls_total{stage="flow",event=""}[1d])) == 6"#);
    let said = || fs::read_to_string(&output).ok().filter(|text| text.ends_with('\n'));
    assert_eq!(wait_for("the follower's first line", said), "Following the run \"r\".\n");
    // Two calls of rank 1 wait for their roots.
    assert_eq!(whole_traces(&rotel.spans(|spans| spans.len() >= 2 * 2 * 7)).len(), 2 * 3);
    let state = user.0.path().join(".local/state/stagelog");
    let size = || Some(state.read_dir().ok()?.next()?.ok()?.metadata().ok()?.len());
    wait_for("the state of both ranks", || size().filter(|&bytes| bytes > 2 * 6 * 8));
    drop(follower);

    leader.run(3, true);
    other.run(2, true);
    let mut follower = follow(&user.run());
    assert!(wait_for("the follower's end", || follower.0.try_wait().unwrap()).success());
    assert_eq!(total(&server, "flops_total"), 11.0 * 4.0 * FLOPS);
    let spans = rotel.spans(|spans| spans.len() >= 11 * 7 + 3);
    let traces = whole_traces(&spans);
    assert!(traces.len() == 6 * 3 && traces.iter().all(|trace| ranks_in(trace) == 2));
}

#[test]
fn a_follower_relays_a_real_job_as_it_runs() {
    let (user, server) = (User::new(), Prometheus::start());
    let job = Job::new(Mpi::OpenMpi, 2, "metered").env("STAGELOG_INTERVAL", "200ms");
    let mut command = user.command(&job.folder().join("stagelog-runs"), &[(METRICS, server.url())]);
    let _follower = Follower(command.arg("--follow").stdout(Stdio::null()).spawn().unwrap());
    let running = job.clone().args(["stage:first", "await:go", "end", "stage:last"]).start();
    server.wait_for(r#"sum(stagelog_calls_total{stage="first"}) == 2"#);
    fs::write(job.folder().join("go"), "").unwrap();
    running.wait().successfully();
    server.wait_for("sum(stagelog_finished) == 2");
    assert_eq!(server.value(r#"sum(stagelog_calls_total{stage="last"})"#), 2.0);
}

#[test]
fn victoria_metrics_and_the_gateway_take_a_pack() {
    let (user, server, gateway) = (User::new(), Prometheus::victoria_metrics(), Gateway::start());
    user.ranks(2, 8, 48 * HOUR).iter_mut().for_each(|rank| rank.run(9, true));
    assert!(
        stagelog()
            .arg("pack")
            .arg(user.run())
            .current_dir(&user.0)
            .output()
            .unwrap()
            .status
            .success()
    );
    for _ in 0..2 {
        let to = [(METRICS, server.url()), ("STAGELOG_PUSHGATEWAY", gateway.url())];
        user.push(&user.0.path().join("r.stagepack"), &to);
    }
    server.wait_for(&format!("sum(last_over_time(stagelog_flops_total[30d])) == {}", 72.0 * FLOPS));
    assert_eq!(server.value("max(count_over_time(stagelog_ranks[30d]))"), 9.0);
    let page = get(gateway.port(), "/metrics").unwrap();
    assert_eq!(
        page.lines().filter(|it| it.starts_with("stagelog_finished") && it.ends_with(" 1")).count(),
        2
    );
}

#[test]
fn bad_input_is_named_and_costs_nothing_else() {
    let (user, server) = (User::new(), Prometheus::start());
    let failure = |settings: &[(&str, String)]| {
        let output = user.command(&user.run(), settings).output().unwrap();
        assert!(!output.status.success());
        stderr(&output)
    };
    let to = [(METRICS, server.url())];
    assert!(failure(&to).contains("cannot open"));
    user.ranks(2, 8, Duration::ZERO).iter_mut().for_each(|rank| rank.run(200, true));
    assert!(failure(&[]).contains("STAGELOG_REMOTE_WRITE"));
    assert!(failure(&to).contains("minutes ahead"));
    assert!(server.everything().is_empty());

    user.ranks(2, 8, HOUR).iter_mut().for_each(|rank| rank.run(3, true));
    fs::write(user.run().join("rank-00001.stagelog"), "junk").unwrap();
    assert!(user.push(&user.run(), &to).contains("rank 1"));
    assert_eq!(total(&server, "flops_total"), 12.0 * FLOPS);
}

#[test]
fn only_a_terminal_gets_a_progress_bar() {
    let (user, server) = (User::new(), Mock::start(|_| Answer::status(204)));
    user.ranks(2, 8, HOUR).iter_mut().for_each(|rank| rank.run(3, true));
    assert_eq!(user.push(&user.run(), &[(METRICS, server.url())]), "");
    let mut terminal = Command::new("script");
    terminal.args(["--quiet", "--return", "--command", r#""$STAGELOG" push runs"#, "/dev/null"]);
    terminal.env_clear().env("STAGELOG", stagelog().get_program()).env(METRICS, server.url());
    terminal.env("HOME", user.0.path()).env("TERM", "xterm").current_dir(&user.0);
    let shown = String::from_utf8(terminal.output().unwrap().stdout).unwrap();
    assert!(shown.contains("%, "), "{shown:?}");
    assert!(shown.trim_end().ends_with("samples and 0 spans of the run \"r\"."), "{shown:?}");
}
