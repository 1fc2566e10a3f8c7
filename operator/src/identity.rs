//! The operator's own credentials: a Secret that the controller writes, and that both it and the
//! gateway follow.

use anyhow::Context;
use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api,
    runtime::{WatchStreamExt, watcher},
};
use ring::hmac;
use rustls::{
    ClientConfig, RootCertStore,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use std::sync::Arc;
use tokio::sync::watch;

/// The Secret's name, in the operator's namespace.
pub const SECRET: &str = "botscreen-identity";
/// The certificates, in PEM, that a pod's certificate may come from.
pub const CA_KEY: &str = "ca.crt";
/// The client-only certificate that every pod asks for, in PEM.
pub const CERTIFICATE_KEY: &str = "tls.crt";
pub const PRIVATE_KEY: &str = "tls.key";
/// 32 random bytes that sign links and cookies. Replacing them signs everyone out.
pub const SESSION_KEY: &str = "session.key";

pub struct Identity {
    pub tls: ClientConfig,
    pub session_key: hmac::Key,
}

/// The identity as it is now.
pub type Current = watch::Receiver<Arc<Identity>>;

impl Identity {
    fn from_secret(secret: &Secret) -> anyhow::Result<Self> {
        let value = |key: &str| {
            let found = secret.data.as_ref().and_then(|data| data.get(key));
            found
                .map(|bytes| bytes.0.as_slice())
                .with_context(|| format!("it has no {key}"))
        };
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_slice_iter(value(CA_KEY)?) {
            roots.add(certificate?)?;
        }
        let chain =
            CertificateDer::pem_slice_iter(value(CERTIFICATE_KEY)?).collect::<Result<_, _>>()?;
        let key = PrivateKeyDer::from_pem_slice(value(PRIVATE_KEY)?)?;
        let session_key = value(SESSION_KEY)?;
        anyhow::ensure!(
            session_key.len() >= 32,
            "{SESSION_KEY} is shorter than 32 bytes"
        );
        let provider = CryptoProvider::get_default().context("no TLS provider is installed")?;
        Ok(Self {
            tls: ClientConfig::builder_with_provider(provider.clone())
                .with_safe_default_protocol_versions()?
                .with_root_certificates(roots)
                .with_client_auth_cert(chain, key)?,
            session_key: hmac::Key::new(hmac::HMAC_SHA256, session_key),
        })
    }
}

/// Waits for the Secret, then follows it. A deleted or broken Secret leaves the last good identity.
pub async fn follow(client: kube::Client, namespace: &str) -> anyhow::Result<Current> {
    let config = watcher::Config::default().fields(&format!("metadata.name={SECRET}"));
    let mut identities = watcher(Api::<Secret>::namespaced(client, namespace), config)
        .default_backoff()
        .applied_objects()
        .filter_map(|secret| async move {
            let identity = secret
                .map_err(Into::into)
                .and_then(|secret| Identity::from_secret(&secret));
            identity
                .inspect_err(|error| tracing::warn!(%error, "cannot read Secret {SECRET}"))
                .ok()
        })
        .map(Arc::new)
        .boxed();
    let first = identities
        .next()
        .await
        .context("the watch of the identity ended")?;
    let (sender, current) = watch::channel(first);
    tokio::spawn(async move {
        while let Some(identity) = identities.next().await {
            sender.send_replace(identity);
        }
    });
    Ok(current)
}
