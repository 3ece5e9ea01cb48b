//! Asking for a key, and checking it.

use crate::commands::caller::Caller;
use crate::protocol::dialog::Field;
use crate::provider::registry::{Registry, StoredKeys, Verdict};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    Required,
    /// Enter alone says that there is none.
    Optional,
}

pub(super) enum Answer {
    Key(String),
    NoKey,
    Back,
}

pub(super) async fn ask(caller: &Caller, registry: &Registry, id: &str, base_url: &str, need: Need) -> Answer {
    let mut help = match registry.can_check(id) {
        true => format!("It is checked with {base_url} and stored in {}, for you alone to read.", place(caller)),
        false => {
            format!("It is stored in {}, for you alone to read. `omp doctor --live` then tries it.", place(caller))
        }
    };
    if need == Need::Optional {
        help.push_str("\nIf it needs none, just press Enter.");
    }
    let mut field = Field { title: format!("API key for {id}"), help, secret: true, ..Field::default() };
    let mut unchecked = None;
    loop {
        let Some(typed) = caller.events.ask(field.clone()).await else {
            return Answer::Back;
        };
        let key = typed.trim().trim_matches(['"', '\'']);
        match unchecked.take() {
            Some(kept) if key.is_empty() => return Answer::Key(kept),
            None if key.is_empty() && need == Need::Optional => return Answer::NoKey,
            _ => {}
        }
        if key.is_empty() || !key.chars().all(|character| character.is_ascii_graphic()) {
            field.problem = "A key is one word of ASCII characters. Paste it alone.".into();
            continue;
        }
        // The field stays up meanwhile, so that a second paste cannot land in the draft, and Esc gives up.
        let waiting = Field { help: "Checking the key…".into(), problem: String::new(), ..field.clone() };
        let closed = async { while caller.events.ask(waiting.clone()).await.is_some() {} };
        let verdict = tokio::select! {
            verdict = registry.check(id, Some(key)) => verdict,
            () = closed => return Answer::Back,
        };
        field.problem = match verdict {
            Verdict::Accepted | Verdict::Untried => return Answer::Key(key.into()),
            Verdict::Refused(status) => format!("{id} refused that key ({status}). Paste another."),
            Verdict::Unknown(reason) => {
                unchecked = Some(key.to_owned());
                format!("The key could not be checked: {reason}.\nEnter keeps it unchecked. Or paste another.")
            }
        };
    }
}

pub(super) fn place(caller: &Caller) -> String {
    caller.services.options.dirs.shorten(&StoredKeys::of(&caller.services.options.dirs).path)
}
