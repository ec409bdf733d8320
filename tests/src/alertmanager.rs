//! The compose stack's Prometheus and Alertmanager, and a webhook that the alerts end at.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::build::clean_command;
use crate::mock::{Answer, Mock};
use crate::prometheus::Prometheus;
use crate::repository;
use crate::service::Service;

/// The shipped rules and settings, but evaluated every second and notified at once.
pub struct Alerting {
    /// Where runs send their metrics.
    pub prometheus: Prometheus,
    webhook: Mock,
    _alertmanager: Service,
}

impl Alerting {
    /// Starts all three on loopback.
    pub fn start() -> Self {
        let webhook = Mock::start(|_| Answer::status(200));
        let shipped = fs::read_to_string(repository().join("dashboards/stack/alertmanager.yml"));
        let config = shipped.unwrap().replace("group_wait: 10s", "group_wait: 0s")
            + &format!("    webhook_configs:\n      - url: {}\n", webhook.url());
        let alertmanager = Service::start("Listening on", |folder, port| {
            fs::write(folder.join("config.yml"), &config).unwrap();
            let mut command = clean_command("prometheus-alertmanager");
            command.args(["--config.file=config.yml", "--storage.path=data"]);
            command.args(["--cluster.listen-address=", "--web.external-url=http://127.0.0.1"]);
            command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
            command
        });
        let prometheus = Prometheus::shipped(Some(alertmanager.port));
        Self { prometheus, webhook, _alertmanager: alertmanager }
    }

    /// The name and summary of each alert that has reached the webhook.
    pub fn alerts(&self) -> BTreeSet<(String, String)> {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let mut all = BTreeSet::new();
        for request in self.webhook.seen() {
            let message: Value = serde_json::from_slice(&request.body).unwrap();
            for alert in message["alerts"].as_array().unwrap() {
                all.insert((
                    text(&alert["labels"]["alertname"]),
                    text(&alert["annotations"]["summary"]),
                ));
            }
        }
        all
    }
}
