//! Signing in through a browser.

use anyhow::{Context, Result};
use reqwest::Url;

use crate::base::redirect::{Cancelled, open_page};
use crate::protocol::dialog::{Choice, Field};
use crate::protocol::event::{Event, Level};
use crate::provider::services::chatgpt;
use crate::runtime::Host;
use crate::runtime::commands::panel;

/// Shows and opens the page. Gives the address that the user pastes, or `None` if they give up.
pub(in crate::runtime::commands) fn offer_page<'a>(
    host: &'a Host,
    title: String,
    page: &Url,
) -> impl Future<Output = Option<String>> + use<'a> {
    open_page(page);
    host.events.send(Event::Copy(page.to_string()));
    let help = format!(
        "Agree on this page, whose address is on the clipboard:\n{page}\n\n\
         If your browser is on another machine, paste the address that it ends at."
    );
    let field = Field { title, help, secret: true, ..Field::default() };
    async move {
        loop {
            let pasted = host.events.ask(|answer| Event::Input(field.clone(), answer)).await?;
            if !pasted.trim().is_empty() {
                return Some(pasted);
            }
        }
    }
}

/// False if the user went back.
pub(super) async fn sign_in_to_chatgpt(host: &Host) -> Result<bool> {
    let registry = host.registry();
    let mut is_new_account = false;
    if let Some(last) = chatgpt::last_account(registry.machine()) {
        let mut choices = vec![
            Choice::new("Continue with ChatGPT", format!("sign in again as {}", last.email)),
            Choice::new("Use another account", "or another workspace"),
        ];
        if last.is_signed_in {
            choices.insert(0, Choice::new("Stay signed in", format!("as {}", last.email)));
        }
        let count = choices.len();
        match panel::pick(host, "ChatGPT plan", choices, None).await {
            None => return Ok(false),
            Some(0) if last.is_signed_in => return Ok(true),
            Some(picked) => is_new_account = picked == count - 1,
        }
    }
    let sign_in = async {
        let attempt = chatgpt::Attempt::begin(registry.machine(), is_new_account).await?;
        let pasted = offer_page(host, "Continue with ChatGPT".into(), &attempt.page);
        attempt.finish(pasted).await
    };
    match sign_in.await {
        Err(error) if error.is::<Cancelled>() => Ok(false),
        outcome => {
            host.events.notice(Level::Info, outcome.context("Cannot sign in to ChatGPT")?);
            Ok(true)
        }
    }
}
