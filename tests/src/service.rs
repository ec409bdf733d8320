//! A real server on loopback, stopped when dropped.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;
use tokio::net::TcpSocket;

use crate::wait_for;

pub(crate) struct Service {
    process: Child,
    folder: TempDir,
    /// The first of two ports that it may use.
    pub port: u16,
}

impl Service {
    /// `command` gets a folder and the first port. The server is up once it has logged `ready`.
    pub fn start(ready: &str, command: impl Fn(&Path, u16) -> Command) -> Self {
        // Another process can take a port between its choice and its use.
        let mut output = String::new();
        for _ in 0..3 {
            let (folder, port) = (tempfile::tempdir().unwrap(), free_ports(2));
            let log = File::create(folder.path().join("log")).unwrap();
            let mut command = command(folder.path(), port);
            command.current_dir(folder.path()).stdin(Stdio::null());
            let process = command.stdout(log.try_clone().unwrap()).stderr(log).spawn();
            let process =
                process.unwrap_or_else(|error| panic!("{command:?}: {error}; try `make test`"));
            let mut service = Self { process, folder, port };
            if wait_for(ready, || service.is_up(ready)) {
                return service;
            }
            output = service.output();
        }
        panic!("the server does not start:\n{output}");
    }

    fn is_up(&mut self, ready: &str) -> Option<bool> {
        if self.process.try_wait().unwrap().is_some() {
            return Some(false);
        }
        let connects = || TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).is_ok();
        (self.output().contains(ready) && connects()).then_some(true)
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path().join("log")).unwrap()).into_owned()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The first of `count` loopback ports in a row that are free now.
pub fn free_ports(count: u16) -> u16 {
    // Below the ports that the kernel hands to clients.
    let free = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok();
    wait_for("free ports", || {
        let first = fastrand::u16(12_000..29_000);
        (first..first + count).all(free).then_some(first)
    })
}

/// A loopback port that refuses connections, and that nothing else can take meanwhile.
pub struct Closed(pub(crate) TcpSocket);

impl Closed {
    /// Takes a free port.
    pub fn port() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        Self(socket)
    }

    /// Its URL.
    pub fn url(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }
}

/// The body of a page on a loopback port, if anything answers there.
pub fn get(port: u16, path: &str) -> Option<String> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).ok()?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n").as_bytes()).ok()?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply).ok()?;
    Some(reply.split_once("\r\n\r\n")?.1.to_owned())
}
