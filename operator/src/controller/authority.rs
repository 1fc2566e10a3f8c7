//! The certificate authority, made at run time, and the operator's identity.
//!
//! The authority's key has a Secret of its own, which the gateway cannot read.

use super::MANAGER;
use crate::identity::{self, CA_KEY, CERTIFICATE_KEY, PRIVATE_KEY, SESSION_KEY};
use anyhow::Context;
use futures::StreamExt;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api,
    api::{ObjectMeta, PostParams},
    runtime::{WatchStreamExt, watcher},
};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use ring::rand::{SecureRandom, SystemRandom};
use std::{collections::BTreeMap, sync::Arc};
use time::{Duration, OffsetDateTime};

const SECRET: &str = "botscreen-ca";
const LIFETIME: Duration = Duration::days(3650);
/// A node's clock may be behind.
const CLOCK_SKEW: Duration = Duration::hours(24);

pub type SecretData = BTreeMap<String, ByteString>;

pub struct Authority {
    certificate: String,
    issuer: Issuer<'static, KeyPair>,
    fingerprints: ring::hmac::Key,
}

impl Authority {
    fn generate() -> Result<SecretData, rcgen::Error> {
        let key = KeyPair::generate()?;
        let mut params = params("BotScreen CA", Vec::new())?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(secret_data([
            (CERTIFICATE_KEY, params.self_signed(&key)?.pem()),
            (PRIVATE_KEY, key.serialize_pem()),
        ]))
    }

    fn read(data: &SecretData) -> anyhow::Result<Self> {
        let value = |key| text(data, key).with_context(|| format!("it has no {key}"));
        let certificate = value(CERTIFICATE_KEY)?.to_owned();
        let key = KeyPair::from_pem(value(PRIVATE_KEY)?)?;
        let fingerprints = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, key.serialized_der());
        let issuer = Issuer::from_ca_cert_pem(&certificate, key)?;
        Ok(Self {
            certificate,
            issuer,
            fingerprints,
        })
    }

    pub fn certificate(&self) -> &str {
        &self.certificate
    }

    /// Tells secret texts apart. It is keyed, so whoever sees it cannot check a guess against it.
    pub fn fingerprint(&self, text: &str) -> String {
        super::credentials::hex(ring::hmac::sign(&self.fingerprints, text.as_bytes()).as_ref())
    }

    /// Server-only, so that a key taken from a pod opens no other pod.
    pub fn issue_for_pod(&self, server_name: &str) -> Result<SecretData, rcgen::Error> {
        let params = params("BotScreen pod", vec![server_name.to_owned()])?;
        self.issue(params, ExtendedKeyUsagePurpose::ServerAuth)
    }

    fn issue_identity(&self) -> Result<SecretData, rcgen::Error> {
        let params = params("BotScreen operator", Vec::new())?;
        self.issue(params, ExtendedKeyUsagePurpose::ClientAuth)
    }

    fn issue(
        &self,
        mut params: CertificateParams,
        purpose: ExtendedKeyUsagePurpose,
    ) -> Result<SecretData, rcgen::Error> {
        let key = KeyPair::generate()?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        Ok(secret_data([
            (CA_KEY, self.certificate.clone()),
            (CERTIFICATE_KEY, params.signed_by(&key, &self.issuer)?.pem()),
            (PRIVATE_KEY, key.serialize_pem()),
        ]))
    }
}

fn params(common_name: &str, names: Vec<String>) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(names)?;
    params
        .distinguished_name
        .push(DnType::CommonName, common_name);
    params.not_before = OffsetDateTime::now_utc() - CLOCK_SKEW;
    params.not_after = OffsetDateTime::now_utc() + LIFETIME;
    Ok(params)
}

pub fn secret_data<const N: usize>(pairs: [(&str, String); N]) -> SecretData {
    let entry = |(key, value): (&str, String)| (key.to_owned(), ByteString(value.into_bytes()));
    pairs.map(entry).into()
}

pub fn text<'a>(data: &'a SecretData, key: &str) -> Option<&'a str> {
    str::from_utf8(&data.get(key)?.0).ok()
}

pub fn random_bytes() -> [u8; 32] {
    let mut bytes = [0; 32];
    let filled = SystemRandom::new().fill(&mut bytes);
    filled.expect("the kernel gives random bytes");
    bytes
}

/// Reads or makes the authority, and from then on keeps the identity Secret in place.
pub async fn establish(client: &kube::Client, namespace: &str) -> anyhow::Result<Arc<Authority>> {
    let secrets = Api::<Secret>::namespaced(client.clone(), namespace);
    let stored = match secrets.get_opt(SECRET).await? {
        Some(stored) => stored,
        None => match store(&secrets, SECRET, Authority::generate()?, None).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => {
                secrets.get(SECRET).await?
            }
            created => created?,
        },
    };
    let authority = Authority::read(&stored.data.unwrap_or_default()).with_context(|| {
        format!("cannot read Secret {SECRET}; delete it to have a new one made")
    })?;
    let authority = Arc::new(authority);
    tokio::spawn(keep_identity(secrets, authority.clone()));
    Ok(authority)
}

async fn keep_identity(secrets: Api<Secret>, authority: Arc<Authority>) {
    let config = watcher::Config::default().fields(&format!("metadata.name={}", identity::SECRET));
    let mut changes = watcher(secrets.clone(), config).default_backoff().boxed();
    // Only a Secret that is missing or incomplete is written after the first pass, so that two
    // controllers with different authorities do not overwrite each other without end.
    let mut first = true;
    while changes.next().await.is_some() {
        while let Err(error) = ensure_identity(&secrets, &authority, first).await {
            tracing::warn!(%error, "cannot write Secret {}", identity::SECRET);
            tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        }
        first = false;
    }
}

async fn ensure_identity(
    secrets: &Api<Secret>,
    authority: &Authority,
    check_issuer: bool,
) -> anyhow::Result<()> {
    let stored = secrets.get_opt(identity::SECRET).await?.unwrap_or_default();
    let old = stored.data.unwrap_or_default();
    let session_key = old.get(SESSION_KEY).filter(|key| key.0.len() >= 32);
    let complete = [CA_KEY, CERTIFICATE_KEY, PRIVATE_KEY]
        .iter()
        .all(|key| old.contains_key(*key));
    let trusted = !check_issuer || text(&old, CA_KEY) == Some(authority.certificate());
    if complete && trusted && session_key.is_some() {
        return Ok(());
    }
    let mut data = authority.issue_identity()?;
    let session_key = session_key
        .cloned()
        .unwrap_or_else(|| ByteString(random_bytes().into()));
    data.insert(SESSION_KEY.into(), session_key);
    store(
        secrets,
        identity::SECRET,
        data,
        stored.metadata.resource_version,
    )
    .await?;
    Ok(())
}

/// Creates the Secret, or replaces exactly the version that was read.
async fn store(
    secrets: &Api<Secret>,
    name: &str,
    data: SecretData,
    resource_version: Option<String>,
) -> kube::Result<Secret> {
    let secret = Secret {
        metadata: ObjectMeta {
            name: Some(name.into()),
            labels: Some([("app.kubernetes.io/name".into(), "botscreen".into())].into()),
            resource_version,
            ..Default::default()
        },
        data: Some(data),
        ..Default::default()
    };
    let params = PostParams {
        field_manager: Some(MANAGER.into()),
        ..Default::default()
    };
    match secret.metadata.resource_version {
        Some(_) => secrets.replace(name, &params, &secret).await,
        None => secrets.create(&params, &secret).await,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rustls::{
        RootCertStore,
        client::{WebPkiServerVerifier, danger::ServerCertVerifier},
        pki_types::{CertificateDer, UnixTime, pem::PemObject},
        server::WebPkiClientVerifier,
    };

    #[test]
    fn a_pods_certificate_serves_its_own_name_and_is_no_client_certificate() {
        let authority = Authority::read(&Authority::generate().unwrap()).unwrap();
        let der =
            |data: &SecretData, key: &str| CertificateDer::from_pem_slice(&data[key].0).unwrap();
        let pod = authority.issue_for_pod("a.pod.botscreen.internal").unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(der(&pod, CA_KEY)).unwrap();
        let (roots, now) = (Arc::new(roots), UnixTime::now());
        #[expect(deprecated, reason = "the provider that main installs")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());

        let servers = WebPkiServerVerifier::builder_with_provider(roots.clone(), provider.clone());
        let servers = servers.build().unwrap();
        let serves = |name: &'static str| {
            let name = name.try_into().unwrap();
            servers
                .verify_server_cert(&der(&pod, CERTIFICATE_KEY), &[], &name, &[], now)
                .is_ok()
        };
        assert!(serves("a.pod.botscreen.internal"));
        assert!(!serves("b.pod.botscreen.internal"));

        let clients = WebPkiClientVerifier::builder_with_provider(roots, provider)
            .build()
            .unwrap();
        let is_client = |data| {
            clients
                .verify_client_cert(&der(data, CERTIFICATE_KEY), &[], now)
                .is_ok()
        };
        let identity = authority.issue_identity().unwrap();
        assert!(is_client(&identity));
        assert!(!is_client(&pod));
    }
}
