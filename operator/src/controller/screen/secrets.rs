//! Builds a screen's two Secrets: the bot's tokens, and the pod's certificate.

use crate::controller::{
    authority::{self, Authority, SecretData},
    children::Owner,
};
use botscreen_crds::names::{
    self, BOT_TOKEN_PREFIX, CDP_TOKEN_PREFIX, CDP_URL_KEY, MCP_URL_KEY, TOKEN_KEY,
};
use botscreen_protocol::{gateway, screend};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use ring::digest::{SHA256, digest};

/// A digest of a certificate Secret's contents and of whom they were issued for and by.
const ISSUED_ANNOTATION: &str = "botscreen.dev/issued";
const CDP_ROUTE: &str = "/cdp/t/";
const TOKEN_DIGITS: usize = 64;

pub struct Tokens {
    bot: String,
    cdp: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenHashes {
    pub bot: String,
    pub cdp: String,
}

impl Tokens {
    /// Those in the Secret. One that is missing or was not made here is made anew.
    pub fn kept_or_new(found: Option<&Secret>) -> Self {
        let stored = |key| authority::text(found?.data.as_ref()?, key);
        let cdp = stored(CDP_URL_KEY).and_then(|url| Some(url.rsplit_once(CDP_ROUTE)?.1));
        Self {
            bot: kept_or_new(stored(TOKEN_KEY), BOT_TOKEN_PREFIX),
            cdp: kept_or_new(cdp, CDP_TOKEN_PREFIX),
        }
    }

    pub fn hashes(&self) -> TokenHashes {
        let hash = |token: &str| hex(digest(&SHA256, token.as_bytes()).as_ref());
        TokenHashes {
            bot: hash(&self.bot),
            cdp: hash(&self.cdp),
        }
    }

    pub fn secret(&self, owner: &Owner, gateway_url: &str) -> Secret {
        let path = gateway::screen_path(&owner.namespace, owner.name());
        let base = format!("{}{path}", gateway_url.trim_end_matches('/'));
        Secret {
            metadata: owner.child(names::bot_secret(owner.name())),
            data: Some(authority::secret_data([
                (TOKEN_KEY, self.bot.clone()),
                (MCP_URL_KEY, format!("{base}/mcp")),
                (CDP_URL_KEY, format!("{base}{CDP_ROUTE}{}", self.cdp)),
            ])),
            ..Default::default()
        }
    }
}

fn kept_or_new(stored: Option<&str>, prefix: &str) -> String {
    let digits = stored.and_then(|token| token.strip_prefix(prefix));
    match digits.filter(|d| d.len() == TOKEN_DIGITS && d.bytes().all(|b| b.is_ascii_hexdigit())) {
        Some(digits) => format!("{prefix}{digits}"),
        None => format!("{prefix}{}", hex(&authority::random_bytes())),
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn tls_name(owner: &Owner) -> String {
    names::child_name(owner.name(), "desktop-tls")
}

/// Keeps the certificate that was found, if it is untouched, this screen's and this authority's.
pub fn tls(
    owner: &Owner,
    found: Option<&Secret>,
    authority: &Authority,
) -> Result<Secret, rcgen::Error> {
    let uid = &owner.reference.uid;
    let seal = |data: &SecretData| {
        let contents = serde_json::json!([uid, authority.certificate(), data]).to_string();
        hex(digest(&SHA256, contents.as_bytes()).as_ref())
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
        metadata: owner.child(tls_name(owner)),
        ..Default::default()
    };
    secret
        .annotations_mut()
        .insert(ISSUED_ANNOTATION.into(), seal(&data));
    secret.data = Some(data);
    Ok(secret)
}
