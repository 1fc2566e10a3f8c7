//! A resource's tokens, and its pods' certificate.

use super::{
    authority::{self, Authority, SecretData},
    children::{Children, Owner, Setback},
    outcome::{Cause, Outcome, UNWATCHED},
};
use botscreen_protocol::screend;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use ring::digest::{SHA256, digest};

/// A digest of a certificate Secret's contents and of whom they were issued for and by.
const ISSUED_ANNOTATION: &str = "botscreen.dev/issued";
const TOKEN_DIGITS: usize = 64;

/// The stored token, unless it is missing or was not made here.
pub fn kept_or_new(stored: Option<&str>, prefix: &str) -> String {
    let digits = stored.and_then(|token| token.strip_prefix(prefix));
    match digits.filter(|d| d.len() == TOKEN_DIGITS && d.bytes().all(|b| b.is_ascii_hexdigit())) {
        Some(digits) => format!("{prefix}{digits}"),
        None => format!("{prefix}{}", hex(&authority::random_bytes())),
    }
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// SHA-256, in hexadecimal.
pub fn hash(text: &str) -> String {
    hex(digest(&SHA256, text.as_bytes()).as_ref())
}

/// Keeps the Secret `name` with the certificate of the owner's pods.
pub async fn certificate(
    secrets: &Children<Secret>,
    owner: &Owner,
    name: String,
    authority: &Authority,
) -> Result<(), Setback> {
    let found = secrets.find(owner, &name).await?;
    let secret = tls(owner, name, found.as_deref(), authority).map_err(|error| {
        let message = format!("the pod's certificate cannot be made: {error}");
        Setback::Obstacle(Outcome::Stalled(
            Cause::new("CertificateFailed", message).recheck(UNWATCHED),
        ))
    })?;
    secrets.put(found.as_deref(), secret).await
}

/// Keeps the certificate that was found, if it is untouched, this resource's and this authority's.
fn tls(
    owner: &Owner,
    name: String,
    found: Option<&Secret>,
    authority: &Authority,
) -> Result<Secret, rcgen::Error> {
    let uid = &owner.reference.uid;
    let seal = |data: &SecretData| {
        let contents = serde_json::json!([uid, authority.certificate(), data]).to_string();
        hash(&contents)
    };
    let kept = found.and_then(|found| {
        let sealed = found.annotations().get(ISSUED_ANNOTATION)?;
        found.data.clone().filter(|data| seal(data) == *sealed)
    });
    let data = match kept {
        Some(data) => data,
        None => authority.issue_for_pod(&screend::server_name(uid))?,
    };
    let mut secret = Secret {
        metadata: owner.child(name),
        ..Default::default()
    };
    secret
        .annotations_mut()
        .insert(ISSUED_ANNOTATION.into(), seal(&data));
    secret.data = Some(data);
    Ok(secret)
}
