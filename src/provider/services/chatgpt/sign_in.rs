//! Signing in to ChatGPT, and out again.

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use oauth2::{CsrfToken, PkceCodeChallenge, PkceCodeVerifier};
use reqwest::Url;
use serde_json::Value;

use super::store::{Registration, Store, Tokens};
use super::{RESOURCE, TOKEN_PATH, USAGE_PAGE};
use crate::base::http::web_url;
use crate::base::redirect::{Redirect, parameter};
use crate::provider::account::oauth::{self, Denial, Grant};
use crate::provider::services::Machine;

const ISSUER: &str = "https://auth.openai.com";
/// Asks for a new client, whose own id comes back with the code.
const NEW_CLIENT: &str = "dynamic_agent_client";
const PLAN_SCOPE: &str = "chatgpt.tokens.use.direct";
const USUAL_PORT: u16 = 1455;
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);

/// A sign-in that waits for the user.
pub struct Attempt {
    /// The page on which they agree.
    pub page: Url,
    store: Store,
    issuer: String,
    /// The registration that is used again.
    earlier: Option<Registration>,
    redirect: Redirect,
    redirect_uri: String,
    verifier: PkceCodeVerifier,
    nonce: String,
}

impl Attempt {
    /// A client belongs to one account, so another account needs a new one.
    pub async fn begin(machine: &Machine, is_new_account: bool) -> Result<Self> {
        let issuer = machine.first_of(&["OMP_CHATGPT_AUTH_URL"]).unwrap_or(ISSUER.into());
        let issuer = issuer.trim_end_matches('/').to_owned();
        let store = Store::of(&machine.dirs);
        let mut record = store.lock().await?;
        let host_id = record.host_id.get_or_insert_with(|| uuid::Uuid::new_v4().urn().to_string()).clone();
        let earlier = record.registration.clone().filter(|it| it.issuer == issuer && !is_new_account);
        record.save().await?;

        // OpenAI lets the port vary. The usual one is what people forward over SSH.
        let redirect = match Redirect::listen(USUAL_PORT).await {
            Ok(redirect) => redirect,
            Err(_) => Redirect::listen(0).await.context("no port is free for the browser to come back to")?,
        };
        let redirect_uri = format!("http://127.0.0.1:{}/auth/callback", redirect.port());
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let nonce = CsrfToken::new_random().into_secret();

        let mut page = web_url(&issuer).context("OMP_CHATGPT_AUTH_URL is not an http or https address")?;
        page.set_path("/api/accounts/authorize");
        let mut query = page.query_pairs_mut();
        query.extend_pairs([
            ("response_type", "code"),
            ("client_id", earlier.as_ref().map_or(NEW_CLIENT, |it| &it.client_id)),
            ("ext_agent_host_id", &host_id),
            ("redirect_uri", &redirect_uri),
            ("scope", &format!("openid profile email offline_access resource.invoke {PLAN_SCOPE}")),
            ("resource", RESOURCE),
            ("state", CsrfToken::new_random().secret()),
            ("nonce", &nonce),
            ("code_challenge", challenge.as_str()),
            ("code_challenge_method", "S256"),
        ]);
        match &earlier {
            None => _ = query.append_pair("agent_name_hint", "omp"),
            Some(earlier) => {
                query.extend_pairs(earlier.email.iter().map(|email| ("login_hint", email)));
                query.extend_pairs(earlier.needs_consent.then_some(("prompt", "consent")));
            }
        }
        drop(query);
        Ok(Self { page, store, issuer, earlier, redirect, redirect_uri, verifier, nonce })
    }

    /// Waits for the browser, or for the address that it ended at, and stores the sign-in. Returns what to tell the user.
    pub async fn finish(self, pasted: impl Future<Output = Option<String>>) -> Result<String> {
        let answer = self.redirect.answer(&self.page, pasted).await?;
        let code = parameter(&answer, "code").context("the address has no code. Paste all of it")?;
        let mut registration = self.registration(parameter(&answer, "client_id"))?;
        let form = [
            ("grant_type", "authorization_code"),
            ("client_id", &registration.client_id),
            ("code", &code),
            ("code_verifier", self.verifier.secret()),
            ("redirect_uri", &self.redirect_uri),
            ("resource", RESOURCE),
        ];
        let grant = oauth::request_grant(&Url::parse(&self.issuer)?.join(TOKEN_PATH)?, &form).await;
        let outcome = grant.map_err(explain).and_then(|grant| self.accept(&grant, &mut registration));

        let mut record = self.store.lock().await?;
        let account = registration.email.as_ref().map(|email| format!(" as {email}")).unwrap_or_default();
        // A failure ends no sign-in that works. Otherwise the client is kept for the next attempt.
        if outcome.is_ok() || record.tokens().is_none() {
            record.registration = Some(registration);
            record.save().await?;
        }
        outcome?;
        Ok(format!(
            "Signed in to ChatGPT{account}. Requests to openai-codex now use your plan. Manage that at {USAGE_PAGE}"
        ))
    }

    fn registration(&self, issued: Option<String>) -> Result<Registration> {
        if let Some(earlier) = &self.earlier {
            let is_same = issued.is_none_or(|issued| issued == earlier.client_id);
            ensure!(is_same, "it was answered for another client. Try again");
            return Ok(Registration { tokens: None, ..earlier.clone() });
        }
        let client_id = issued.filter(|id| id != NEW_CLIENT).context("OpenAI registered no client. Try again")?;
        let issuer = self.issuer.clone();
        Ok(Registration { issuer, client_id, subject: None, email: None, needs_consent: false, tokens: None })
    }

    /// The identity token came straight from the token endpoint, for which OpenID Connect takes TLS in place of its
    /// signature.
    fn accept(&self, grant: &Grant, registration: &mut Registration) -> Result<()> {
        let token = grant.id_token.as_deref().context("OpenAI sent no identity token")?;
        let claims = oauth::claims_of(token).unwrap_or_default();
        let client = Value::from(&*registration.client_id);
        let is_for_us = claims["aud"] == client || claims["aud"].as_array().is_some_and(|all| all.contains(&client));
        let is_ours = is_for_us && claims["iss"] == *self.issuer && claims["nonce"] == *self.nonce;
        let subject = claims["sub"].as_str().filter(|_| is_ours);
        let subject = subject.context("the identity token does not belong to this sign-in. Try again")?;
        let is_current = oauth::expiry_of(token).is_some_and(|expires| expires > Timestamp::now() - CLOCK_SKEW);
        ensure!(is_current, "the identity token has expired. Check this machine's clock");
        let is_same_user = registration.subject.as_ref().is_none_or(|earlier| earlier == subject);
        ensure!(is_same_user, "that is not the account of last time. Start again, and choose another account");

        registration.subject = Some(subject.into());
        registration.email = claims["email"].as_str().map(String::from);
        registration.needs_consent =
            !grant.scope.iter().flat_map(|all| all.split(' ')).any(|scope| scope == PLAN_SCOPE);
        match grant.refresh_token.clone().filter(|_| !registration.needs_consent) {
            Some(refresh) => registration.tokens = Some(Tokens::new(grant, refresh)),
            None => bail!("the use of your plan was not allowed. Sign in again, and allow it"),
        }
        Ok(())
    }
}

fn explain(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<Denial>() {
        Some(denial) if denial.code == "invalid_grant" => {
            anyhow!("{denial}. The code may be used up, or your plan may not be one that apps can use. Try again")
        }
        _ => error,
    }
}

/// Deletes the tokens, has OpenAI revoke them, and says how that went. `None` if nobody was signed in.
pub async fn sign_out(machine: &Machine) -> Result<Option<String>> {
    let store = Store::of(&machine.dirs);
    if store.read()?.tokens().is_none() {
        return Ok(None);
    }
    let mut record = store.lock().await?;
    let Some(registration) = &mut record.registration else { return Ok(None) };
    let Some(tokens) = registration.tokens.take() else { return Ok(None) };
    let url = Url::parse(&registration.issuer)?.join("/api/accounts/oauth/revoke")?;
    let client_id = registration.client_id.clone();
    record.save().await?;
    let form = [("token", &*tokens.refresh), ("token_type_hint", "refresh_token"), ("client_id", &client_id)];
    Ok(Some(match oauth::post(&url, &form).await {
        Ok(_) => "Signed out of ChatGPT.".into(),
        Err(error) => format!(
            "Signed out of ChatGPT here, but OpenAI did not confirm it: {}. Disconnect omp in ChatGPT's settings.",
            error.root_cause()
        ),
    }))
}
