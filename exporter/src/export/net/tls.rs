//! Whom a backend's connection trusts, and who it says it is.

use std::fmt::Display;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};

use super::target::Family;
use crate::settings::SettingError;

/// Several times the size of a system's whole bundle.
const MOST_PEM_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub struct Trust {
    /// In place of the system's roots.
    roots: Option<RootCertStore>,
    client: Option<Arc<CertifiedKey>>,
}

impl Trust {
    pub fn new(family: &Family) -> Result<Self, SettingError> {
        let [authority, certificate, key] =
            ["CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"].map(|suffix| family.name(suffix));
        let path = |name: &str| family.settings.path(name);
        let roots = path(&authority).map(|path| roots(&authority, &path)).transpose()?;
        let needs = |name, other| Err(SettingError::new(name, format!("needs {other} as well")));
        let client = match (path(&certificate), path(&key)) {
            (None, None) => None,
            (Some(_), None) => return needs(&certificate, &key),
            (None, Some(_)) => return needs(&key, &certificate),
            (Some(chain), Some(key_path)) => {
                Some(certified(certificates(&certificate, &chain)?, &key, &key_path)?)
            }
        };
        Ok(Self { roots, client })
    }

    /// Reads the system's roots only if `https` and no authority was named.
    pub fn config(&self, https: bool, protocol: &[u8]) -> Result<ClientConfig, rustls::Error> {
        let mut roots = self.roots.clone().unwrap_or_else(RootCertStore::empty);
        if https && self.roots.is_none() {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        // The process-wide default provider is the program's own to choose.
        let builder = ClientConfig::builder_with_provider(Arc::new(provider()))
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots);
        let mut config = match self.client.clone() {
            Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![protocol.to_vec()];
        Ok(config)
    }
}

// rustls prefers aws-lc for its post-quantum key exchange; ring builds with a plain C compiler.
#[allow(deprecated)]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn roots(name: &str, path: &Path) -> Result<RootCertStore, SettingError> {
    let mut roots = RootCertStore::empty();
    let (usable, _) = roots.add_parsable_certificates(certificates(name, path)?);
    if usable == 0 { Err(refusal(name, path, "its certificates are damaged")) } else { Ok(roots) }
}

fn certificates(name: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, SettingError> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(name, path)?).collect();
    let found = found.ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| refusal(name, path, "it holds no whole certificate"))
}

fn certified(
    chain: Vec<CertificateDer<'static>>,
    name: &str,
    path: &Path,
) -> Result<Arc<CertifiedKey>, SettingError> {
    let key = PrivateKeyDer::from_pem_slice(&read(name, path)?)
        .map_err(|_| refusal(name, path, "it holds no unencrypted private key"))?;
    let certified = CertifiedKey::from_der(chain, key, &provider());
    let mismatch = |error| format!("it does not go with the client certificate ({error})");
    certified.map(Arc::new).map_err(|error| refusal(name, path, mismatch(error)))
}

fn read(name: &str, path: &Path) -> Result<Vec<u8>, SettingError> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MOST_PEM_BYTES).read_to_end(&mut bytes))
        .map_err(|error| refusal(name, path, error))?;
    // Some editors start a file with a byte order mark.
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

fn refusal(name: &str, path: &Path, why: impl Display) -> SettingError {
    let path = path.to_string_lossy();
    // Someone may have put a key where its path belongs.
    let shown = if path.contains("-----") { "PEM text".to_owned() } else { format!("{path:?}") };
    SettingError::new(name, format!("expected the path of a PEM file, got {shown}: {why}"))
}
