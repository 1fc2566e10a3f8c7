//! Keeps what a screen has whether it runs or not: Secrets, claims, its policy and the console's account.

use super::{
    Context,
    observed::Provisions,
    pod,
    secrets::{self, TokenHashes, Tokens},
};
use crate::controller::{
    children::{Owner, Setback},
    credentials, volumes,
};
use botscreen_crds::{
    BotScreenSpec,
    names::{self, MANAGED_BY, MANAGED_BY_LABEL},
};
use botscreen_protocol::gateway::CONSOLE_SERVICE_ACCOUNT;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::api::ObjectMeta;

/// How much of it a screen needs.
#[derive(Clone, Copy)]
pub struct Needs {
    /// A screen that cannot run gets no storage, but tokens, so that its bot is told why.
    pub volumes: bool,
    pub policy: bool,
}

/// Each part is tried whatever becomes of the others.
pub async fn provision(
    context: &Context,
    owner: &Owner,
    spec: &BotScreenSpec,
    needs: Needs,
) -> kube::Result<Provisions> {
    let volume = async |role, volume| match needs.volumes {
        true => volumes::provide(&context.claims, owner, role, volume).await,
        false => Ok(Default::default()),
    };
    let (tokens, certificate, policy, account, profile, workspace) = tokio::join!(
        tokens(context, owner),
        credentials::certificate(
            &context.secrets,
            owner,
            secrets::tls_name(owner),
            &context.authority
        ),
        policy(context, owner, spec, needs.policy),
        console_account(context, &owner.namespace),
        volume(volumes::PROFILE, &spec.profile),
        volume(volumes::WORKSPACE, &spec.workspace),
    );
    let mut provisions = Provisions::default();
    let mut setbacks = vec![certificate.err(), policy.err(), account.err()];
    match tokens {
        Ok(hashes) => provisions.tokens = Some(hashes),
        Err(setback) => setbacks.push(Some(setback)),
    }
    for volume in [profile, workspace] {
        match volume {
            Ok(provided) => {
                provisions.unbound.extend(provided.unbound);
                provisions.shortfall = provisions.shortfall.or(provided.shortfall);
            }
            Err(setback) => setbacks.push(Some(setback)),
        }
    }
    provisions.obstacle = Setback::gravest(setbacks.into_iter().flatten())?;
    Ok(provisions)
}

async fn tokens(context: &Context, owner: &Owner) -> Result<TokenHashes, Setback> {
    let found = context
        .secrets
        .find(owner, &names::bot_secret(owner.name()))
        .await?;
    let tokens = Tokens::kept_or_new(found.as_deref());
    context
        .secrets
        .put(
            found.as_deref(),
            tokens.secret(owner, &context.args.gateway_url),
        )
        .await?;
    Ok(tokens.hashes())
}

async fn policy(
    context: &Context,
    owner: &Owner,
    spec: &BotScreenSpec,
    needed: bool,
) -> Result<(), Setback> {
    match needed {
        true => {
            context
                .policies
                .ensure(owner, pod::policy(owner, spec, &context.args))
                .await
        }
        false => {
            context
                .policies
                .ensure_absent(owner, &names::pod_name(owner.name()))
                .await
        }
    }
}

/// It is shared by the namespace's screens and has no rights, so one that is there already will do.
async fn console_account(context: &Context, namespace: &str) -> Result<(), Setback> {
    if context
        .accounts
        .any(namespace, CONSOLE_SERVICE_ACCOUNT)
        .await?
        .is_some()
    {
        return Ok(());
    }
    let account = ServiceAccount {
        metadata: ObjectMeta {
            name: Some(CONSOLE_SERVICE_ACCOUNT.into()),
            namespace: Some(namespace.into()),
            labels: Some([(MANAGED_BY_LABEL.into(), MANAGED_BY.into())].into()),
            ..Default::default()
        },
        automount_service_account_token: Some(false),
        ..Default::default()
    };
    context.accounts.put(None, account).await
}
