//! A private certificate authority, with certificates for a loopback server and a client.

use std::sync::Arc;

use tempfile::TempDir;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use crate::build::clean_command;

/// A folder with `ca`, `server` and `client`, each as `.pem` and `.key`.
pub struct Authority(TempDir);

impl Authority {
    /// Makes new keys.
    pub fn create() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let leaf = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE \
                    -addext subjectAltName=IP:127.0.0.1,DNS:localhost";
        for (name, options) in [("ca", ""), ("server", leaf), ("client", leaf)] {
            let words = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
                 -subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
            );
            let mut openssl = clean_command("openssl");
            let made = openssl.args(words.split_whitespace()).current_dir(&folder).output();
            assert!(made.as_ref().is_ok_and(|made| made.status.success()), "{made:?}");
        }
        Self(folder)
    }

    /// The path of one of its files.
    pub fn path(&self, file: &str) -> String {
        self.0.path().join(file).display().to_string()
    }

    /// The settings with this prefix that trust the authority and present the client's certificate.
    pub fn settings(&self, prefix: &str) -> Vec<(String, String)> {
        [
            ("CERTIFICATE", "ca.pem"),
            ("CLIENT_CERTIFICATE", "client.pem"),
            ("CLIENT_KEY", "client.key"),
        ]
        .map(|(suffix, file)| (format!("{prefix}_{suffix}"), self.path(file)))
        .into()
    }

    /// The server's side, which demands a client certificate.
    pub(crate) fn acceptor(&self) -> TlsAcceptor {
        let certificate = |file| CertificateDer::from_pem_file(self.path(file)).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(certificate("ca.pem")).unwrap();
        let key = PrivateKeyDer::from_pem_file(self.path("server.key")).unwrap();
        #[allow(deprecated, reason = "it only lacks post-quantum key exchange")]
        let ring = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), ring.clone());
        let mut config = ServerConfig::builder_with_provider(ring)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(verifier.build().unwrap())
            .with_single_cert(vec![certificate("server.pem")], key)
            .unwrap();
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Arc::new(config).into()
    }
}
