//! Follows each running screend with a long poll, and asks for a reconcile when it has news.
//!
//! All that screend says enters here, and is bounded before it can reach a status.

use super::{Watched, observed::Contact};
use crate::{
    controller::outcome::clip,
    pods::{Call, PROMPT, Pods, Target},
};
use botscreen_protocol::{
    limits::NOTE_CHARS,
    screend::{Caller, POLL},
    status::DesktopStatus,
    timeline::{Entry, Timeline},
};
use futures::{Stream, channel::mpsc};
use jiff::Timestamp;
use kube::runtime::reflector::ObjectRef;
use serde::Deserialize;
use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard},
    time::Duration,
};
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::task::AbortOnDropHandle;

/// How long a reconcile waits for a word from screend.
const GLANCE: Duration = Duration::from_secs(5);
const QUICKEST_RETRY: Duration = Duration::from_millis(40);
const SLOWEST_RETRY: Duration = Duration::from_secs(2);
/// A screend gets this many answers at once, and then one per [`ANSWER_INTERVAL`], so that it cannot
/// flood the API server with status writes.
const ANSWER_BURST: u32 = 40;
const ANSWER_INTERVAL: Duration = Duration::from_millis(500);
const TIMELINE_ENTRIES: usize = 30;
const LINE_CHARS: usize = 200;

struct Follower {
    screen: ObjectRef<Watched>,
    pod_uid: String,
    target: Target,
    latest: watch::Receiver<Contact>,
    _task: AbortOnDropHandle<()>,
}

pub struct Followers {
    screend: Pods,
    news: mpsc::UnboundedSender<ObjectRef<Watched>>,
    /// By the screen's UID.
    all: Mutex<HashMap<String, Follower>>,
}

impl Followers {
    pub fn new(screend: Pods) -> (Self, impl Stream<Item = ObjectRef<Watched>>) {
        let (news, changes) = mpsc::unbounded();
        (
            Self {
                screend,
                news,
                all: Mutex::default(),
            },
            changes,
        )
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, Follower>> {
        self.all.lock().expect("nothing panics under this lock")
    }

    /// Starts to follow this pod, unless it is followed already.
    pub fn follow(
        &self,
        screen: ObjectRef<Watched>,
        pod_uid: &str,
        target: &Target,
    ) -> watch::Receiver<Contact> {
        let mut all = self.all();
        if let Some(known) = all
            .get(&target.uid)
            .filter(|f| f.pod_uid == pod_uid && f.target == *target)
        {
            return known.latest.clone();
        }
        let (sender, latest) = watch::channel(Contact::None);
        let (news, changed) = (self.news.clone(), screen.clone());
        let task = tokio::spawn(poll(self.screend.clone(), target.clone(), move |contact| {
            if sender.send_replace(contact.clone()) != contact {
                // It fails only while the controller shuts down.
                let _ = news.unbounded_send(changed.clone());
            }
        }));
        let follower = Follower {
            screen,
            pod_uid: pod_uid.into(),
            target: target.clone(),
            latest: latest.clone(),
            _task: AbortOnDropHandle::new(task),
        };
        all.insert(target.uid.clone(), follower);
        latest
    }

    pub fn forget(&self, screen_uid: &str) {
        self.all().remove(screen_uid);
    }

    pub fn retain(&self, exists: impl Fn(&ObjectRef<Watched>) -> bool) {
        self.all().retain(|_, follower| exists(&follower.screen));
    }
}

/// Waits for a follower's first word.
pub async fn first_word(mut latest: watch::Receiver<Contact>) -> Contact {
    match timeout(GLANCE, latest.wait_for(|contact| *contact != Contact::None)).await {
        Ok(Ok(contact)) => contact.clone(),
        _ => Contact::Silent("it did not answer in time".into()),
    }
}

/// Asks now, for a decision that must not rest on what was heard a moment ago.
pub async fn glance(screend: &Pods, target: &Target) -> Contact {
    ask(screend, target, "/status".into(), GLANCE).await.0
}

async fn poll(screend: Pods, target: Target, report: impl Fn(Contact)) {
    let mut revision = None;
    let mut heard = Instant::now();
    let mut turn = Instant::now();
    loop {
        let (contact, next) = match revision {
            Some(after) => {
                ask(
                    &screend,
                    &target,
                    format!("/status?after={after}"),
                    POLL + PROMPT,
                )
                .await
            }
            None => ask(&screend, &target, "/status".into(), PROMPT).await,
        };
        let silent = next.is_none();
        // One broken long poll proves nothing: only a fresh try that fails is reported.
        if !silent || revision.is_none() {
            report(contact);
        }
        if !silent || revision.is_some() {
            heard = Instant::now();
        }
        revision = next;
        if silent {
            // Often at first, since a screend that is starting is about to listen.
            sleep((heard.elapsed() / 20).clamp(QUICKEST_RETRY, SLOWEST_RETRY)).await;
        } else {
            turn = turn.max(Instant::now()) + ANSWER_INTERVAL;
            if let Some(earliest) = turn.checked_sub(ANSWER_INTERVAL * ANSWER_BURST) {
                sleep_until(earliest).await;
            }
        }
    }
}

/// What screend says, and the revision to wait after.
async fn ask(
    screend: &Pods,
    target: &Target,
    path: String,
    patience: Duration,
) -> (Contact, Option<u64>) {
    let answer = screend
        .call::<serde_json::Value>(target, &Caller::Operator, &Call::get(path), patience)
        .await;
    let answer = match answer {
        Ok(answer) => answer,
        Err(error) => return (Contact::Silent(clip(&error.message, LINE_CHARS)), None),
    };
    // The version is read first: the rest of another version's answer may have any shape.
    let version = u32::deserialize(&answer["protocol"]).ok();
    if let Some(version) = version.filter(|version| !botscreen_protocol::is_supported(*version)) {
        return (Contact::Unsupported(version), None);
    }
    match DesktopStatus::deserialize(answer) {
        Ok(status) => {
            let revision = status.revision;
            (contact(status), Some(revision))
        }
        Err(_) => (Contact::Silent("its answer is not understood".into()), None),
    }
}

/// Bounds the status, and blanks what the controller does not act on, so that it is no news.
pub fn contact(mut status: DesktopStatus) -> Contact {
    (status.revision, status.viewers) = (0, 0);
    (status.browser_running, status.bot_active_since) = (false, None);
    if let Some(holder) = &mut status.holder {
        holder.connected = false;
        holder.person.name = clip(&holder.person.name, LINE_CHARS);
        holder.since = storable(holder.since);
    }
    if let Some(help) = &mut status.help {
        help.reason = clip(&help.reason, NOTE_CHARS);
        (help.since, help.expires) = (storable(help.since), storable(help.expires));
    }
    Contact::Answer(Box::new(status))
}

/// The end of the timeline, or nothing: a stop does not depend on it.
pub async fn timeline(screend: &Pods, target: &Target) -> Vec<Entry> {
    let answer = screend
        .call::<Timeline>(target, &Caller::Operator, &Call::get("/timeline"), GLANCE)
        .await;
    let entries = answer.unwrap_or_default().entries;
    let last = &entries[entries.len().saturating_sub(TIMELINE_ENTRIES)..];
    let bounded = |entry: &Entry| Entry {
        id: entry.id.min(i64::MAX as u64),
        time: storable(entry.time),
        kind: clip(&entry.kind, LINE_CHARS),
        actor: clip(&entry.actor, LINE_CHARS),
        summary: clip(&entry.summary, LINE_CHARS),
    };
    last.iter().map(bounded).collect()
}

/// The API server would refuse the whole status over a year before 1.
fn storable(time: Timestamp) -> Timestamp {
    time.max(Timestamp::UNIX_EPOCH)
}
