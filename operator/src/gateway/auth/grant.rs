//! What a link or a cookie lets a person do. It is signed, so any replica can check it.

use super::reviews::User;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use botscreen_protocol::{gateway::Access, status::Person};
use http::{HeaderMap, header};
use jiff::{SignedDuration, Timestamp};
use ring::{
    hmac,
    rand::{SecureRandom, SystemRandom},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

const COOKIE_PREFIX: &str = "botscreen_";
/// How long a person stays signed in.
pub const SESSION: SignedDuration = SignedDuration::from_hours(12);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub person: Person,
    /// The most that it allows.
    pub access: Access,
    pub scope: Scope,
    pub expires: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// The screen with this UID, and not a later one of the same name.
    Screen(String),
    /// Whatever RBAC allows this user at the time of each call.
    User(User),
}

/// The content of a link.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    /// Its name among the spent tickets.
    pub id: String,
    pub expires: Timestamp,
    /// Its `expires` is the latest that the session may end.
    pub grant: Grant,
}

/// A value that travels signed. The purpose is signed with it, so a ticket is never a cookie.
pub trait Signed: Serialize + DeserializeOwned {
    const PURPOSE: &str;

    fn expires(&self) -> Timestamp;

    fn sign(&self, key: &hmac::Key) -> String {
        let body = BASE64.encode(serde_json::to_vec(self).expect("plain data"));
        let tag = hmac::sign(key, format!("{}.{body}", Self::PURPOSE).as_bytes());
        format!("{body}.{}", BASE64.encode(tag))
    }

    /// Gives nothing for a forged, foreign or expired text.
    fn verify(text: &str, key: &hmac::Key, now: Timestamp) -> Option<Self> {
        let (body, tag) = text.split_once('.')?;
        hmac::verify(
            key,
            format!("{}.{body}", Self::PURPOSE).as_bytes(),
            &BASE64.decode(tag).ok()?,
        )
        .ok()?;
        let value: Self = serde_json::from_slice(&BASE64.decode(body).ok()?).ok()?;
        (now < value.expires()).then_some(value)
    }
}

impl Signed for Grant {
    const PURPOSE: &str = "cookie-1";

    fn expires(&self) -> Timestamp {
        self.expires
    }
}

impl Signed for Ticket {
    const PURPOSE: &str = "ticket-1";

    fn expires(&self) -> Timestamp {
        self.expires
    }
}

impl Grant {
    /// Each scope and access has its own cookie, so opening one link takes away nothing that an
    /// earlier one gave.
    pub fn cookie_name(&self) -> String {
        let scope = match &self.scope {
            Scope::Screen(uid) => uid,
            Scope::User(user) => &user.name,
        };
        format!(
            "{COOKIE_PREFIX}{}",
            &sha256(&format!("{scope} {:?}", self.access))[..12]
        )
    }
}

/// The names and values of our cookies.
pub fn cookies(headers: &HeaderMap) -> impl Iterator<Item = (&str, &str)> {
    let lines = headers
        .get_all(header::COOKIE)
        .into_iter()
        .filter_map(|line| line.to_str().ok());
    lines
        .flat_map(|line| line.split(';'))
        .filter_map(|pair| pair.trim().split_once('='))
        .filter(|(name, _)| name.starts_with(COOKIE_PREFIX))
}

pub fn sha256(text: &str) -> String {
    hex(ring::digest::digest(&ring::digest::SHA256, text.as_bytes()).as_ref())
}

pub fn random_id() -> String {
    let mut bytes = [0; 12];
    SystemRandom::new()
        .fill(&mut bytes)
        .expect("the kernel has random bytes");
    hex(&bytes)
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn key(byte: u8) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, &[byte; 32])
    }

    fn grant() -> Grant {
        let person = Person {
            id: "1".into(),
            name: "Zoë; \"x\"".into(),
        };
        Grant {
            person,
            access: Access::View,
            scope: Scope::Screen("uid".into()),
            expires: NOW + SESSION,
        }
    }

    #[test]
    fn a_grant_holds_only_under_its_key_and_until_it_expires() {
        let text = grant().sign(&key(1));
        assert_eq!(Grant::verify(&text, &key(1), NOW), Some(grant()));
        assert_eq!(Grant::verify(&text, &key(2), NOW), None);
        assert_eq!(Grant::verify(&text, &key(1), NOW + SESSION), None);
    }

    #[test]
    fn a_change_to_any_character_voids_a_grant() {
        let text = grant().sign(&key(1));
        for index in 0..text.len() {
            let mut changed = text.clone();
            changed.replace_range(
                index..=index,
                if &text[index..=index] == "A" {
                    "B"
                } else {
                    "A"
                },
            );
            assert_eq!(Grant::verify(&changed, &key(1), NOW), None, "at {index}");
        }
    }

    #[test]
    fn a_ticket_is_not_a_cookie() {
        let ticket = Ticket {
            id: random_id(),
            expires: NOW + SESSION,
            grant: grant(),
        };
        assert_eq!(Grant::verify(&ticket.sign(&key(1)), &key(1), NOW), None);
        assert_eq!(Ticket::verify(&grant().sign(&key(1)), &key(1), NOW), None);
    }
}
