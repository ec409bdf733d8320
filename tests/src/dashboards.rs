//! Runs the dashboards' queries as Grafana would: variables first, then each panel's targets.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::UNIX_EPOCH;

use regex_lite::{Captures, Regex};
use serde_json::Value;

use crate::prometheus::Prometheus;
use crate::repository;

/// The present, in Unix seconds.
pub fn now() -> f64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs_f64()
}

/// The name of each dashboard's file.
pub fn names() -> Vec<String> {
    let files = repository().join("dashboards/grafana").read_dir().unwrap();
    let name = |path: std::path::PathBuf| path.file_stem().unwrap().to_string_lossy().into_owned();
    let mut names: Vec<_> = files.map(|file| name(file.unwrap().path())).collect();
    names.sort();
    names
}

/// A dashboard that is open on a time range.
pub struct Dashboard<'a> {
    server: &'a Prometheus,
    json: Value,
    range: Range<f64>,
    values: BTreeMap<String, String>,
    /// What each variable offers.
    pub options: BTreeMap<String, Vec<String>>,
}

impl<'a> Dashboard<'a> {
    /// A variable takes its first option unless it is `chosen`. Each must offer something,
    /// but for the ranks of a log.
    pub fn open(
        server: &'a Prometheus,
        name: &str,
        range: Range<f64>,
        chosen: &[(&str, &str)],
    ) -> Self {
        let text = std::fs::read(repository().join(format!("dashboards/grafana/{name}.json")));
        let json: Value = serde_json::from_slice(&text.unwrap()).unwrap();
        let values = [("__range".into(), format!("{}s", (range.end - range.start).round()))].into();
        let mut open = Self { server, json: json.clone(), range, values, options: BTreeMap::new() };
        for variable in items(&json["templating"]["list"]).filter(|it| it["type"] == "query") {
            let (name, options) = (text_of(&variable["name"]), open.offered(variable));
            let wanted = chosen.iter().find(|(chosen, _)| *chosen == name).map(|(_, it)| *it);
            let value = options.iter().find(|it| wanted.is_none_or(|wanted| wanted == *it));
            let none = String::new();
            let value = value.or((name == "rank" && wanted.is_none()).then_some(&none));
            let value = value.unwrap_or_else(|| panic!("${name} offers {options:?}"));
            open.values.insert(name.into(), value.clone());
            open.options.insert(name.into(), options);
        }
        open
    }

    fn offered(&self, variable: &Value) -> Vec<String> {
        let query = interpolate(text_of(&variable["query"]), &self.values);
        let (function, argument) = query.strip_suffix(')').unwrap().split_once('(').unwrap();
        let [start, end] = [self.range.start, self.range.end].map(|time| time.to_string());
        if function == "label_values" {
            let (selector, label) = argument.rsplit_once(", ").unwrap();
            let arguments = [("match[]", selector), ("start", &start), ("end", &end)];
            let values = self.server.api(&format!("label/{label}/values"), &arguments);
            return items(&values).map(|value| text_of(value).into()).collect();
        }
        let pattern = Regex::new(text_of(&variable["regex"]).trim_matches('/')).unwrap();
        let option = |series: &Value| {
            let labels = series["metric"].as_object().unwrap().iter();
            let labels: Vec<_> =
                labels.map(|(name, it)| format!("{name}=\"{}\"", text_of(it))).collect();
            let line = format!("{{{}}} {} 1000", labels.join(","), text_of(&series["value"][1]));
            pattern.captures(&line).expect(&line)[1].to_owned()
        };
        let reply = self.server.api("query", &[("query", argument), ("time", &end)]);
        items(&reply["result"]).map(option).collect()
    }

    /// Every panel, those in rows too.
    pub fn panels(&self) -> impl Iterator<Item = &Value> {
        let all = items(&self.json["panels"]).flat_map(|it| items(&it["panels"]).chain([it]));
        all.filter(|panel| panel["type"] != "row")
    }

    /// The panel with this title.
    pub fn panel(&self, title: &str) -> &Value {
        self.panels().find(|panel| panel["title"] == title).expect(title)
    }

    /// The series that each of a panel's queries gives.
    pub fn answers(&self, panel: &Value) -> Vec<Vec<Value>> {
        let answer = |target: &Value| {
            let call = if target["instant"] == true { "query" } else { "query_range" };
            items(&self.ask(call, panel, target)["result"]).cloned().collect()
        };
        items(&panel["targets"]).map(answer).collect()
    }

    /// The ids of the traces that a panel's exemplars open.
    pub fn exemplars(&self, panel: &Value) -> Vec<String> {
        let targets = items(&panel["targets"]).filter(|target| target["exemplar"] == true);
        let replies: Vec<_> = targets.map(|it| self.ask("query_exemplars", panel, it)).collect();
        let all = replies.iter().flat_map(items).flat_map(|series| items(&series["exemplars"]));
        all.map(|exemplar| text_of(&exemplar["labels"]["trace_id"]).into()).collect()
    }

    fn ask(&self, call: &str, panel: &Value, target: &Value) -> Value {
        let least = interpolate(target["interval"].as_str().unwrap_or("1s"), &self.values);
        let least: f64 = least.trim_end_matches('s').parse().unwrap();
        let points = panel["maxDataPoints"].as_f64().unwrap_or(1000.0);
        let step = ((self.range.end - self.range.start) / points).round().max(least);
        let mut values = self.values.clone();
        values.insert("__rate_interval".into(), format!("{}s", (step + least).max(4.0 * least)));
        let query = interpolate(text_of(&target["expr"]), &values);
        let [start, end, step] = [self.range.start, self.range.end, step].map(|it| it.to_string());
        let arguments = [("query", &*query), ("start", &start), ("end", &end), ("step", &step)];
        self.server.api(call, &[&arguments[..], &[("time", &end)]].concat())
    }

    /// The answer to a panel's instant query, by the values of some labels with ` / ` between.
    pub fn figures(&self, title: &str, target: usize, labels: &[&str]) -> BTreeMap<String, f64> {
        let figure = |series: &Value| {
            let key: Vec<_> =
                labels.iter().map(|&label| text_of(&series["metric"][label])).collect();
            (key.join(" / "), text_of(&series["value"][1]).parse().unwrap())
        };
        self.answers(self.panel(title))[target].iter().map(figure).collect()
    }

    /// The titles of the panels with a query that gives anything at all.
    pub fn filled_panels(&self) -> Vec<&str> {
        let is_filled = |it: &&Value| self.answers(it).iter().any(|series| !series.is_empty());
        self.panels().filter(is_filled).map(|panel| text_of(&panel["title"])).collect()
    }

    /// The titles of the panels with a query that gives no finite figure.
    pub fn empty_panels(&self) -> Vec<&str> {
        let finite =
            |pair: &Value| pair[1].as_str().is_some_and(|it| it.parse().is_ok_and(f64::is_finite));
        let has_data =
            |series: &Value| items(&series["values"]).chain([&series["value"]]).any(finite);
        let is_empty = |it: &&Value| self.answers(it).iter().any(|all| !all.iter().any(has_data));
        self.panels().filter(is_empty).map(|panel| text_of(&panel["title"])).collect()
    }
}

fn interpolate(text: &str, values: &BTreeMap<String, String>) -> String {
    let variable = Regex::new(r"\$\{(\w+)(:doublequote)?\}|\$(\w+)").unwrap();
    let value = |found: &Captures| {
        let value = &values[found.get(1).or(found.get(3)).unwrap().as_str()];
        found.get(2).map_or(value.clone(), |_| format!("\"{}\"", value.replace('"', "\\\"")))
    };
    variable.replace_all(text, value).into_owned()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("expected text, got {value}"))
}
