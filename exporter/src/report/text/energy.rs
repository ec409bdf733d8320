//! The tables of energy: by stage, and by host and meter.

use super::stages::{folded_name, partition, with_events};
use super::{Page, cells, marked, table_of};
use crate::figures::{percentages, scaled};
use crate::report::table::Table;
use crate::summary::{Energy, HostEnergy};

const MAX_HOSTS: usize = 8;
/// With more hosts than this, a short report leaves out their meters.
const MAX_HOSTS_WITH_METERS: usize = 2;

pub(super) fn joules(figure: Option<f64>) -> Option<String> {
    figure.map(|figure| scaled(figure, "J"))
}

pub(super) fn watts(figure: Option<f64>) -> Option<String> {
    figure.map(|figure| scaled(figure, "W"))
}

pub(super) fn tables(page: &Page) -> Vec<Table> {
    let both = |energy| [by_stage(page, energy), by_host(page, energy)];
    page.summary.energy.iter().flat_map(both).collect()
}

fn by_stage(page: &Page, energy: &Energy) -> Table {
    let mut lines = with_events(page, |measures| measures.joules.is_some());
    let mut amounts: Vec<Option<f64>> = lines.iter().map(|line| line.2?.joules).collect();
    let folded = partition(page).1;
    let in_folded: f64 = folded.iter().filter_map(|stage| stage.measures.joules).sum();
    let rest =
        [(folded_name(&folded), in_folded), ("(unattributed)".into(), energy.unattributed_joules)];
    // Less than this is what rounding leaves.
    for (name, amount) in rest.into_iter().filter(|rest| rest.1 > energy.joules * 1e-9) {
        lines.push((0, name, None));
        amounts.push(Some(amount));
    }
    let of_stages = lines.iter().zip(&amounts).map(|(line, amount)| amount.filter(|_| line.0 == 0));
    let of_stages: Vec<Option<f64>> = of_stages.collect();
    let shares = percentages(&of_stages.iter().map(|a| a.unwrap_or(0.0)).collect::<Vec<_>>());

    let mut table = table_of("Energy", &lines);
    table.column("%", of_stages.iter().zip(shares).map(|(amount, share)| amount.and(Some(share))));
    let energies = lines.iter().zip(amounts).map(|(line, amount)| match line.2 {
        Some(measures) => marked(measures, "joules", joules(amount)),
        None => joules(amount),
    });
    table.column("energy", energies);
    table.column("power", cells(&lines, |m| marked(m, "joules", watts(m.watts))));
    table
}

fn by_host(page: &Page, energy: &Energy) -> Table {
    let mut hosts: Vec<&HostEnergy> = energy.hosts.iter().collect();
    hosts.sort_by(|a, b| b.joules.unwrap_or(0.0).total_cmp(&a.joules.unwrap_or(0.0)));
    let (shown, rest) = hosts.split_at(page.shown(hosts.len(), MAX_HOSTS));
    let mut rows = Vec::new();
    for host in shown {
        let incomplete = host.meters.iter().any(|meter| meter.incomplete.is_some());
        let state =
            host.joules.map_or(Some("not measured"), |_| incomplete.then_some("incomplete"));
        rows.push(((0, host.name.clone()), host.joules, host.watts, state));
        if page.all || hosts.len() <= MAX_HOSTS_WITH_METERS {
            rows.extend(host.meters.iter().map(|meter| {
                let state = meter.incomplete.as_ref().map(|_| "incomplete");
                ((1, meter.name.clone()), meter.joules, meter.watts, state)
            }));
        }
    }
    if !rest.is_empty() {
        let sum =
            |of: fn(&&HostEnergy) -> Option<f64>| rest.iter().filter_map(of).reduce(|a, b| a + b);
        let name = format!("({} more hosts)", rest.len());
        rows.push(((0, name), sum(|host| host.joules), sum(|host| host.watts), None));
    }
    let mut table = Table::new("Energy by host", rows.iter().map(|row| row.0.clone()));
    table.column("energy", rows.iter().map(|row| joules(row.1)));
    table.column("power", rows.iter().map(|row| watts(row.2)));
    table.column("", rows.iter().map(|row| row.3.map(String::from)));
    table
}

/// Why the total is less than the truth, if it is.
pub(super) fn gaps(energy: &Energy) -> Vec<String> {
    let unmetered = energy.hosts.iter().filter(|host| host.joules.is_none()).count();
    let hosts = (unmetered > 0).then(|| {
        format!("Energy is partial: it leaves out {unmetered} of {} hosts.", energy.hosts.len())
    });
    let mut incomplete = energy.hosts.iter().flat_map(|host| {
        let why = |meter: &crate::summary::MeterTotal| {
            let why = meter.incomplete.as_ref()?;
            Some(format!("Energy is partial: {} on {} is incomplete: {why}", meter.name, host.name))
        };
        host.meters.iter().filter_map(why)
    });
    let first = incomplete.next().map(|first| match incomplete.count() {
        0 => first,
        more => format!("{first} (and {more} more)"),
    });
    hosts.into_iter().chain(first).collect()
}
