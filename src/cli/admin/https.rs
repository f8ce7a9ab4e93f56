//! Whom the admin commands trust at an https address.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::runtime::tls::{Failure, authorities, provider};

/// The certificates in `ca`, or else the system's.
pub fn trusting(ca: Option<&Path>) -> Result<TlsConfig> {
    let roots = authorities(ca)?;
    let roots = roots
        .iter()
        .map(|der| Certificate::from_der(der).to_owned());
    let config = TlsConfig::builder().root_certs(RootCerts::Specific(Arc::new(roots.collect())));
    Ok(config
        .unversioned_rustls_crypto_provider(provider())
        .build())
}

/// In the words that the other commands have for it, if TLS is what has failed.
pub fn explain(error: std::io::Error) -> String {
    match error.get_ref().and_then(|own| own.downcast_ref()) {
        Some(cause) => Failure::of(cause).to_string(),
        None => error.to_string(),
    }
}
