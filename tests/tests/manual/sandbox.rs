//! A folder that has every program, run and log that the examples name.

use std::path::Path;

use stagelog_tests::otlp::Rotel;
use stagelog_tests::prometheus::Prometheus;
use stagelog_tests::{Job, Mpi, repository};

/// The servers that stand for those on the examples' ports.
pub struct Backends(Prometheus, Rotel);

impl Backends {
    pub fn start() -> Self {
        Self(Prometheus::shipped(None), Rotel::start())
    }
}

pub struct Sandbox<'a> {
    shell: Job,
    backends: &'a Backends,
}

impl<'a> Sandbox<'a> {
    pub fn new(backends: &'a Backends) -> Self {
        let programs = Mpi::OpenMpi.program("stagelog").parent().unwrap().to_owned();
        let shell = Job::serial("/bin/bash").env("PROGRAMS", programs);
        let sandbox = Self { shell: shell.env("REPOSITORY", repository()), backends };
        sandbox.run("furnish");
        sandbox
    }

    pub fn folder(&self) -> &Path {
        self.shell.folder()
    }

    /// Every command must succeed, without a warning.
    pub fn run(&self, script: &str) {
        let Backends(metrics, traces) = self.backends;
        let urls = [
            ("http://localhost:9090", metrics.url()),
            ("http://localhost:4318", traces.url("http/protobuf")),
        ];
        let is_ours = |at: usize| urls.iter().any(|(url, _)| script[at..].starts_with(url));
        assert!(script.match_indices("http").all(|(at, _)| is_ours(at)), "a new URL in\n{script}");
        let script =
            urls.iter().fold(script.to_owned(), |text, (url, ours)| text.replace(url, ours));
        let script = format!("source \"$REPOSITORY/tests/stand-ins\"\n{script}");
        let job = self.shell.clone().args(["-c", &script]).run();
        assert!(!job.stderr.contains("stagelog: warning"), "{script}\n{}", job.stderr);
    }
}
