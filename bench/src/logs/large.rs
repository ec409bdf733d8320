//! Large logs in each format, far past what the fixtures have.

use std::ops::Range;

pub const TABLE: &str = include_str!("../../../cli/tests/logs/petsc-text/solve.txt");
pub const CACTUS_RANK: &str =
    include_str!("../../../cli/tests/logs/cactus-schedule/TimerReport.000001.txt");
const XML: &str = include_str!("../../../cli/tests/logs/petsc-xml/solve.xml");
const TOP_TIMERS: &str = include_str!("../../../cli/tests/logs/cactus-top/wave.out");

pub type Log = (&'static str, fn() -> String);

pub const LOGS: [Log; 9] = [
    ("PETSc's table of 20,000 events", table),
    ("PETSc's CSV of 4,096 ranks", csv),
    ("PETSc's Python form of 1,024 ranks", python),
    ("PETSc's XML of 20,000 events", xml),
    ("PETSc's flame graph of 50,000 stacks", flame_graph),
    ("Cactus's top timers, 20,000 reports", top_timers),
    ("AllTimers.csv, 1,000 reports of 2,000 timers", all_timers),
    ("Cactus's text tree of 20,000 timers", text_tree),
    ("Cactus's XML tree of 20,000 timers", xml_tree),
];

fn each(numbers: Range<u32>, text: impl Fn(u32) -> String) -> String {
    numbers.map(text).collect()
}

pub fn table_row() -> &'static str {
    TABLE.lines().find(|line| line.starts_with("VecNorm")).unwrap_or_default()
}

fn table() -> String {
    let row = table_row();
    let rows = each(0..20_000, |event| row.replace("VecNorm", &format!("Ev{event:05}")) + "\n");
    TABLE.replacen(row, &(rows + row), 1)
}

fn csv() -> String {
    let rank = |rank| {
        let event =
            |n| format!("Main Stage,Event{n},{rank},13,0.0{rank},26.,1248.,0.,1.08319e+06\n");
        format!("Main Stage,summary,{rank},1,100.,0.,0.,8.,0.\n{}", each(0..300, event))
    };
    "Stage Name,Event Name,Rank,Count,Time,Num Messages,Message Length,Num Reductions,FLOP,4096\n"
        .to_owned()
        + &each(0..4096, rank)
}

fn python() -> String {
    const REST: &str =
        r#""numMessages" : 2., "messageLength" : 8., "numReductions" : 0., "flop" : 8."#;
    let rank = |rank| {
        let event = |n| {
            format!(
                "Stages[\"Main Stage\"][\"Event{n}\"][{rank}] = \
                 {{\"count\" : 4, \"time\" : 0.0{rank}, \"syncTime\" : 0., {REST}}}\n"
            )
        };
        format!(
            "LocalTimes[{rank}] = 100.\nStages[\"Main Stage\"][\"summary\"][{rank}] = \
             {{\"time\" : 100., {REST}}}\n{}",
            each(0..300, event)
        )
    };
    "size = 1024\nLocalTimes = {}\nStages = {}\nStages[\"Main Stage\"] = {}\n".to_owned()
        + &each(0..1024, rank)
}

fn xml() -> String {
    let event = |n| {
        format!(
            "<event>\n<name>Event{n}</name>\n<time>\n<value>0.0001</value>\n</time>\n\
             <ncalls>\n<value>2.</value>\n</ncalls>\n</event>\n"
        )
    };
    XML.replacen("<event>", &(each(0..20_000, event) + "<event>"), 1)
}

fn flame_graph() -> String {
    each(0..50_000, |n| format!("SNESSolve;Level{};KSPSolve;Event{} {n}\n", n / 250, n % 250))
}

fn top_timers() -> String {
    let report: String = TOP_TIMERS.split_inclusive('\n').skip(3).take(10).collect();
    each(1..20_001, |n| report.replace("iteration 100", &format!("iteration {n}")))
}

fn all_timers() -> String {
    let name = |n| format!(",\"t{n} (average)\",\"t{n} (minimum)\",\"t{n} (maximum)\"");
    let row = |at| format!("{at},{at}{}\n", format!(",{at}.5,{at},{at}.9").repeat(2000));
    format!("\"iteration\",\"simulation time\"{}\n{}", each(0..2000, name), each(1..1001, row))
}

fn text_tree() -> String {
    let rule = "-".repeat(98);
    let timer = |n| format!("   0.0%      0.0   10.0%  |_Timer{n:05}{:>50}\n", "0.005");
    format!(
        "{rule}\nTime      Time   Imblnc   Timer{:>56}\npercent   secs   percent{:>63}\n{rule}\n \
         100.0%    200.0    0.0%  Evolve{:>55}\n{}{rule}\n",
        "gettimeof",
        "secs",
        "200",
        each(0..20_000, timer)
    )
}

fn xml_tree() -> String {
    let open = |name: &str, seconds: f64| {
        format!(
            "<timer name = \"{name}\"> {seconds}\n\
             <value clock=\"gettimeofday\" unit=\"secs\">{seconds}</value>\n"
        )
    };
    let timer = |n| open(&format!("Timer{n}"), 0.005) + "</timer>\n";
    open("main", 200.0) + &each(0..20_000, timer) + "</timer>\n"
}
