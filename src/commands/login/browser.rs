//! Signing in through a browser.

use anyhow::{Context, Result};
use reqwest::Url;

use crate::base::redirect::{Cancelled, open_page};
use crate::commands::caller::Caller;
use crate::commands::panel;
use crate::protocol::choice::Choice;
use crate::protocol::dialog::Field;
use crate::protocol::event::{Event, Level};
use crate::provider::services::chatgpt;

/// Shows and opens the page. Gives the address that the user pastes, or `None` if they give up.
pub fn offer_page<'a>(caller: &'a Caller, title: String, page: &Url) -> impl Future<Output = Option<String>> + use<'a> {
    open_page(page);
    caller.events.send(Event::Copy(page.to_string()));
    let help = format!(
        "Agree on this page, whose address is on the clipboard:\n{page}\n\n\
         If your browser is on another machine, paste the address that it ends at."
    );
    let field = Field { title, help, secret: true, ..Field::default() };
    async move {
        loop {
            let pasted = caller.events.ask(field.clone()).await?;
            if !pasted.trim().is_empty() {
                return Some(pasted);
            }
        }
    }
}

/// False if the user went back.
pub(super) async fn sign_in_to_chatgpt(caller: &Caller) -> Result<bool> {
    let registry = caller.services.registry();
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
        match panel::pick(caller, "ChatGPT plan", choices, None).await {
            None => return Ok(false),
            Some(0) if last.is_signed_in => return Ok(true),
            Some(picked) => is_new_account = picked == count - 1,
        }
    }
    let sign_in = async {
        let attempt = chatgpt::Attempt::begin(registry.machine(), is_new_account).await?;
        let pasted = offer_page(caller, "Continue with ChatGPT".into(), &attempt.page);
        attempt.finish(pasted).await
    };
    match sign_in.await {
        Err(error) if error.is::<Cancelled>() => Ok(false),
        outcome => {
            caller.events.notice(Level::Info, outcome.context("Cannot sign in to ChatGPT")?);
            Ok(true)
        }
    }
}
