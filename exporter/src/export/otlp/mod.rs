//! Traces by OTLP: from `queue` through `relay`, as the messages of `spans`, onto the `wire`.

mod queue;
mod relay;
pub(super) mod spans;
pub(super) mod wire;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinSet;

use self::queue::Queue;
use self::relay::Relay;
use self::spans::Resource;
use self::wire::{Endpoint, Wire};
use super::{Backend, Context, Inlet, Probe};
use crate::identity::Identity;
use crate::settings::{SettingError, Settings};

const OUTPUT: &str = "OTLP";
/// As protobuf. JSON takes some three times as much, and receivers take 4 MiB by default.
pub const MOST_BYTES_A_REQUEST: usize = 512 << 10;

pub struct Otlp {
    pub endpoint: Endpoint,
    pub resource: Resource,
}

impl Otlp {
    pub fn from_settings(settings: &Settings) -> Result<Self, SettingError> {
        let endpoint = Endpoint::from_settings(settings)?;
        Ok(Self { endpoint, resource: Resource::from_settings(settings)? })
    }
}

impl Backend for Otlp {
    fn start(self: Box<Self>, context: &Context, tasks: &mut JoinSet<()>) -> Inlet {
        let queue = Arc::new(Mutex::new(Queue::new(context.identity.clone())));
        let (arrived, arrivals) = watch::channel(());
        let (health, address) = (context.health.clone(), self.endpoint.address());
        let (queued, context) = (queue.clone(), context.clone());
        tasks.spawn(async move { Relay::new(*self, queued, arrivals, context).run().await });
        Box::new(move |update| {
            let lost = queue.lock().add(update) as u64;
            arrived.send_replace(());
            if lost > 0 {
                health.failed(OUTPUT, format_args!("{address}: too slow for all traces"), lost);
            }
        })
    }

    fn probes(self: Box<Self>, _: &Identity) -> Vec<Probe> {
        let name = format!("{OUTPUT} {}", self.endpoint.address());
        let empty_export = async {
            let wire = Wire::new(self.endpoint);
            let reply = wire.send(wire.encode(&Default::default())).await;
            reply.map(drop).map_err(|failure| failure.to_string())
        };
        vec![(name, Box::pin(empty_export))]
    }
}
