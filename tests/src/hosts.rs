//! Simulated hosts. Launchers reach them through `tests/ssh`, which reads the files made here.

use std::fs;
use std::path::Path;

/// A host of a job: a hostname and an environment of its own, on this machine.
#[derive(Clone)]
pub struct Host {
    name: String,
    pub(crate) ranks: u32,
    variables: Vec<String>,
}

impl Host {
    /// A host that gets the next `ranks` ranks.
    pub fn new(name: &str, ranks: u32) -> Self {
        Self { name: name.to_owned(), ranks, variables: Vec::new() }
    }

    /// Sets a variable on this host alone, such as `STAGELOG_SYSFS`.
    pub fn env(mut self, name: &str, value: impl AsRef<Path>) -> Self {
        self.variables.push(format!("{name}={}\n", value.as_ref().display()));
        self
    }
}

/// Launchers know a host by a loopback address, which they take for remote and need not look up.
pub(crate) fn address(index: usize) -> String {
    format!("127.0.9.{}", index + 1)
}

/// Makes a folder for each host in `scratch`.
pub(crate) fn lay_out(hosts: &[Host], scratch: &Path) {
    let mut names = fs::read_to_string("/etc/hosts").unwrap();
    for (index, host) in hosts.iter().enumerate() {
        let folder = scratch.join(address(index));
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("hostname"), &host.name).unwrap();
        fs::write(folder.join("environment"), host.variables.concat()).unwrap();
        names += &format!("\n{} {}\n", address(index), host.name);
    }
    fs::write(scratch.join("hosts"), names).unwrap();
}
