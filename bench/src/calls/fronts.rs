//! Contenders, from the inside: each installs one front and takes orders.

use std::sync::mpsc;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, fmt, registry};

use super::workloads::Workload;
use crate::rig::process_cpu_time;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Front {
    Init,
    /// As `Init`, with no stage around the calls.
    Bare,
    Layer,
    EmptyLayer,
    LayerAndFmt,
    Fmt,
    Fastrace,
    OpenTelemetry,
}

struct Empty;

impl<S: tracing::Subscriber> Layer<S> for Empty {}

impl fastrace::collector::Reporter for Empty {
    fn report(&mut self, _: Vec<fastrace::collector::SpanRecord>) {}
}

pub enum Installed {
    Stagelog(stagelog::Log),
    OpenTelemetry(SdkTracerProvider),
    Other,
}

impl Installed {
    /// Sends what is left, as a program does at its end. Gives the calls that stagelog counted.
    pub fn finish(self) -> Option<u64> {
        match self {
            Self::Stagelog(log) => {
                Some(log.finish().rows.iter().filter(|row| row.region > 0).map(|r| r.calls).sum())
            }
            // An error is a deadline missed, and the backend shows what that lost.
            Self::OpenTelemetry(provider) => {
                let _ = provider.shutdown();
                None
            }
            Self::Other => None,
        }
    }
}

pub fn install(front: Front) -> Result<Installed> {
    let printer = || fmt::layer().with_writer(std::io::stderr).with_filter(LevelFilter::INFO);
    match front {
        Front::Init | Front::Bare => return Ok(Installed::Stagelog(stagelog::init()?)),
        Front::Layer => {
            let (layer, log) = stagelog::layer()?;
            registry().with(layer).init();
            return Ok(Installed::Stagelog(log));
        }
        Front::LayerAndFmt => {
            let (layer, log) = stagelog::layer()?;
            registry().with(printer()).with(layer).init();
            return Ok(Installed::Stagelog(log));
        }
        Front::EmptyLayer => registry().with(Empty).init(),
        Front::Fmt => registry().with(printer()).init(),
        Front::Fastrace => fastrace::set_reporter(Empty, fastrace::collector::Config::default()),
        Front::OpenTelemetry => {
            #[expect(deprecated, reason = "no TLS is used; the client only needs some provider")]
            let installed = rustls::crypto::ring::default_provider().install_default();
            ensure!(installed.is_ok(), "another TLS provider is installed");
            let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build()?;
            let provider = SdkTracerProvider::builder().with_batch_exporter(exporter).build();
            registry()
                .with(tracing_opentelemetry::layer().with_tracer(provider.tracer("bench")))
                .init();
            return Ok(Installed::OpenTelemetry(provider));
        }
    }
    Ok(Installed::Other)
}

/// Takes orders of the form `CALLS THREADS WORKLOAD` until standard input ends.
pub fn contend(front: Front) -> Result<()> {
    let installed = install(front)?;
    let stage = (front != Front::Bare)
        .then(|| tracing::info_span!("stage", stagelog.stage = true).entered());
    let (order_worker, orders) = mpsc::channel::<(Workload, u64)>();
    let (report, worker_done) = mpsc::channel();
    std::thread::spawn(move || {
        orders.iter().try_for_each(|(work, calls)| report.send(work.run(calls)))
    });

    let (mut answered_at, mut spans) = (process_cpu_time(), u64::from(stage.is_some()));
    for order in std::io::stdin().lines() {
        let order = order?;
        let [calls, threads, workload] = order.split(' ').collect::<Vec<_>>()[..] else {
            bail!("a bad order: {order}")
        };
        let workload = Workload::from_str(workload, true).map_err(anyhow::Error::msg)?;
        let (calls, with_worker) = (calls.parse()?, threads == "2");
        if with_worker {
            order_worker.send((workload, calls))?;
        }
        spans += workload.run(calls);
        if with_worker {
            spans += worker_done.recv()?;
        }
        let now = process_cpu_time();
        println!("{}", (now - std::mem::replace(&mut answered_at, now)).as_nanos());
    }
    drop(stage);
    if let Some(recorded) = installed.finish() {
        ensure!(recorded == spans, "{spans} spans were made and {recorded} recorded");
    }
    Ok(())
}
