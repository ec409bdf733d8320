//! The Pushgateway: each rank replaces its own group with its latest frame.

use base64::prelude::{BASE64_URL_SAFE, Engine};
use bytes::Bytes;
use reqwest::Method;

use super::{Latest, request, text};
use crate::export::metrics::rank_labels;
use crate::export::net::{Client, Target, with_retries};
use crate::export::{Context, Probe};
use crate::identity::Identity;

const OUTPUT: &str = "Pushgateway";

pub async fn run(target: Target, mut latest: Latest, context: Context) {
    let client = group(target, &context.identity);
    let relay = async {
        while latest.changed().await.is_ok() {
            // A retry sends whatever is latest by then.
            let newest = parking_lot::Mutex::new(&mut latest);
            let attempt = || {
                let frame = newest.lock().borrow_and_update().clone();
                let body = frame.map(|frame| text::encode(&frame)).unwrap_or_default();
                request(&client, Method::PUT, &[("content-type", text::CONTENT_TYPE)], body)
            };
            if let Err(failure) = with_retries(&context.closing, attempt).await {
                context.health.failed(OUTPUT, failure, 0);
            }
        }
    };
    if context.closing.limit(relay).await.is_none() {
        context.health.failed(OUTPUT, client.too_slow(), 0);
    }
}

/// Deletes a group that does not exist, which takes the same rights as a push.
pub fn probe(target: Target, identity: &Identity) -> Probe {
    let name = format!("{OUTPUT} {}", target.address());
    let nobody = Identity { run: format!("probe-{:x}", fastrand::u64(..)), ..identity.clone() };
    let delete = async move {
        let reply = request(&group(target, &nobody), Method::DELETE, &[], Bytes::new()).await;
        reply.map(drop).map_err(|failure| failure.to_string())
    };
    (name, Box::pin(delete))
}

/// In base64, the gateway takes any text as a label of a group.
fn group(mut target: Target, identity: &Identity) -> Client {
    let [job, run, rank, _] = rank_labels(identity);
    let [job, run] = [job, run].map(|label| BASE64_URL_SAFE.encode(&*label));
    let base = target.url.path().trim_end_matches('/').trim_end_matches("/metrics");
    target.route_to(&format!("{base}/metrics/job@base64/{job}/run@base64/{run}/rank/{rank}"));
    Client::new(target, false)
}
