//! A real Prometheus and a real Pushgateway.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::build::clean_command;
use crate::service::Service;
use crate::tls::Authority;
use crate::{get, repository, wait_for};

/// A Prometheus server that takes remote writes.
pub struct Prometheus(Service);

impl Prometheus {
    /// One that scrapes nothing.
    pub fn start() -> Self {
        Self::with(&json!({}), &json!({}))
    }

    /// One with the settings and rules of the compose stack. With an Alertmanager's port, it
    /// evaluates the rules every second.
    pub fn shipped(alertmanager: Option<u16>) -> Self {
        let stack = repository().join("dashboards/stack");
        let mut config = fs::read_to_string(stack.join("prometheus.yml")).unwrap();
        config = config.replace("/etc/stagelog", &stack.join("..").to_string_lossy());
        config = match alertmanager {
            Some(port) => (config.replace("alertmanager:9093", &format!("127.0.0.1:{port}")))
                .replace("evaluation_interval: 30s", "evaluation_interval: 1s"),
            None => config.replace("[alertmanager:9093]", "[]"),
        };
        Self::with(&config, &json!({}))
    }

    /// One that scrapes these loopback ports every second.
    pub fn scraping(ports: impl IntoIterator<Item = u16>) -> Self {
        let targets: Vec<_> = ports.into_iter().map(|port| format!("127.0.0.1:{port}")).collect();
        let job = json!({"job_name": "stagelog", "honor_labels": true, "scrape_interval": "1s",
                         "static_configs": [{"targets": targets}]});
        Self::with(&json!({"scrape_configs": [job]}), &json!({}))
    }

    /// One that speaks only TLS, to clients with a certificate. It cannot be queried from here.
    pub fn with_tls(authority: &Authority) -> Self {
        let tls = json!({
            "cert_file": authority.path("server.pem"), "key_file": authority.path("server.key"),
            "client_ca_file": authority.path("ca.pem"),
            "client_auth_type": "RequireAndVerifyClientCert",
        });
        Self::with(&json!({}), &json!({"tls_server_config": tls}))
    }

    fn with(config: &impl ToString, web: &Value) -> Self {
        Self(Service::start("Server is ready", |folder, port| {
            fs::write(folder.join("config.yml"), config.to_string()).unwrap();
            fs::write(folder.join("web.yml"), web.to_string()).unwrap();
            let mut command = clean_command("prometheus");
            command.args(["--config.file=config.yml", "--web.config.file=web.yml"]);
            command.args(["--storage.tsdb.path=data", "--web.enable-remote-write-receiver"]);
            command.arg("--enable-feature=exemplar-storage");
            command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
            command
        }))
    }

    /// VictoriaMetrics in its place, which answers the same queries.
    pub fn victoria_metrics() -> Self {
        Self(Service::start("started VictoriaMetrics", |_, port| {
            let mut command = clean_command("victoria-metrics");
            command.args(["-storageDataPath=data", "-dedup.minScrapeInterval=1ms"]);
            command.args(["-search.latencyOffset=1ms", "-search.disableCache"]);
            command.arg(format!("-httpListenAddr=127.0.0.1:{port}"));
            command
        }))
    }

    /// Its URL, without a path.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.0.port)
    }

    /// Its process's id.
    pub fn pid(&self) -> u32 {
        self.0.pid()
    }

    /// The data that a call of its API gives, such as `query_range`.
    pub fn api(&self, call: &str, arguments: &[(&str, &str)]) -> Value {
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(arguments).finish();
        let reply = wait_for("a pause in compaction", || {
            self.undisturbed(&format!("/api/v1/{call}?{query}"))
        });
        let mut reply: Value = serde_json::from_str(&reply).expect(&reply);
        assert_eq!(reply["status"], "success", "{arguments:?}: {reply}");
        reply["data"].take()
    }

    /// A page, unless a compaction overtook the query. Before Prometheus 2.49, such a query can
    /// fail, or miss samples that arrived out of order. Any push of hours starts a compaction.
    fn undisturbed(&self, path: &str) -> Option<String> {
        let reloads_of_blocks = || {
            let own = get(self.0.port, "/metrics").unwrap();
            own.lines().find(|it| it.starts_with("prometheus_tsdb_reloads_total")).map(String::from)
        };
        let before = reloads_of_blocks();
        let reply = get(self.0.port, path).unwrap();
        (!reply.contains("cannot populate chunk") && reloads_of_blocks() == before).then_some(reply)
    }

    /// Every sample that the ranks sent in the last 30 days, by its series's labels.
    pub fn everything(&self) -> BTreeMap<String, Value> {
        let all = self.query(r#"{__name__=~"stagelog_.+"}[30d]"#).into_iter();
        all.map(|mut series| (series["metric"].to_string(), series["values"].take())).collect()
    }

    /// The series that an instant query gives now.
    pub fn query(&self, query: &str) -> Vec<Value> {
        self.api("query", &[("query", query)])["result"].as_array().unwrap().clone()
    }

    /// The value of each series of a query, by the value of one label; "" where it has none.
    pub fn by(&self, label: &str, query: &str) -> BTreeMap<String, f64> {
        let key = |series: &Value| series["metric"][label].as_str().unwrap_or_default().to_owned();
        self.query(query).iter().map(|series| (key(series), sample(&series["value"]))).collect()
    }

    /// The value of a query that gives one series.
    pub fn value(&self, query: &str) -> f64 {
        let result = self.query(query);
        assert_eq!(result.len(), 1, "{query} gave {result:?}");
        sample(&result[0]["value"])
    }

    /// Every sample of each series that a selector matches.
    pub fn histories(&self, selector: &str) -> Vec<Vec<f64>> {
        let samples = |it: &Value| it["values"].as_array().unwrap().iter().map(sample).collect();
        self.query(&format!("{selector}[1h]")).iter().map(samples).collect()
    }

    /// Waits until a query gives any series.
    pub fn wait_for(&self, query: &str) {
        wait_for(query, || self.query(query).pop());
    }
}

fn sample(pair: &Value) -> f64 {
    pair[1].as_str().unwrap().parse().unwrap()
}

/// A Pushgateway.
pub struct Gateway(Service);

impl Gateway {
    /// One that keeps nothing on disk.
    pub fn start() -> Self {
        Self(Service::start("Listening on", |_, port| {
            let mut command = clean_command("prometheus-pushgateway");
            command
                .args(["--persistence.file=", &format!("--web.listen-address=127.0.0.1:{port}")]);
            command
        }))
    }

    /// Its loopback port.
    pub fn port(&self) -> u16 {
        self.0.port
    }

    /// Its URL, without a path.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port())
    }
}
