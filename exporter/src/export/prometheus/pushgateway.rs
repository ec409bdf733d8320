//! The Pushgateway: each rank replaces its own group with its latest frame.

use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE, Engine};
use bytes::Bytes;
use reqwest::Method;

use super::{Latest, request, text};
use crate::export::net::{Client, Failure, Target, with_retries};
use crate::export::{Context, Probe};
use crate::identity::Identity;
use crate::metrics::{Frame, RankLabels};

const OUTPUT: &str = "Pushgateway";

pub async fn run(target: Target, mut latest: Latest, context: Context) {
    let rank = RankLabels::of(&context.identity);
    let client = group(target, &rank);
    let relay = async {
        while latest.changed().await.is_ok() {
            // A retry sends whatever is latest by then.
            let newest = parking_lot::Mutex::new(&mut latest);
            let attempt = || {
                let frame = newest.lock().borrow_and_update().clone();
                let (client, rank) = (&client, &rank);
                async move {
                    let Some(frame) = frame else { return Ok(()) };
                    replace(client, &frame, rank).await
                }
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

/// One attempt to replace the rank's [`group`].
pub async fn replace(client: &Client, frame: &Frame, rank: &RankLabels) -> Result<(), Failure> {
    let headers = [("content-type", text::CONTENT_TYPE)];
    let page = text::Page::new(Some(Arc::new(frame.clone())), rank.clone());
    request(client, Method::PUT, &headers, reqwest::Body::wrap(page)).await.map(drop)
}

/// Deletes a group that does not exist, which takes the same rights as a push.
pub fn probe(target: Target, identity: &Identity) -> Probe {
    let name = format!("{OUTPUT} {}", target.address());
    let nobody = RankLabels::of_run(&identity.job, &format!("probe-{:x}", fastrand::u64(..)), None);
    let delete = async move {
        let reply = request(&group(target, &nobody), Method::DELETE, &[], Bytes::new()).await;
        reply.map(drop).map_err(|failure| failure.to_string())
    };
    (name, Box::pin(delete))
}

/// In base64, the gateway takes any text as a label of a group.
pub fn group(mut target: Target, rank: &RankLabels) -> Client {
    let part = |(name, value)| format!("/{name}@base64/{}", BASE64_URL_SAFE.encode(value));
    let key: String = rank.pairs().filter(|&(name, _)| name != "host").map(part).collect();
    let base = target.url.path().trim_end_matches('/').trim_end_matches("/metrics");
    target.route_to(&format!("{base}/metrics{key}"));
    Client::new(target, false)
}
