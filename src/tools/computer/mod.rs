//! `computer`: the user's desktop.

mod arguments;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use self::arguments::{Action, Request};
use crate::base::text::head;
use crate::clients::desktop::{Desktop, DesktopConnection, Limits};
use crate::config::{Settings, keys};
use crate::conversation::image::MAX_SIDE;
use crate::conversation::message::{Arguments, Image, Part};
use crate::interfaces::tool::{Exposure, Tier, Tool, ToolContext, ToolOutput, parse_arguments, required};
use crate::protocol::dialog::Preview;

pub const NAME: &str = "computer";
/// Claude's API shrinks a larger picture without saying so, and the model then points into the shrunken one.
const CLAUDE_SIZE: (u32, u32) = (1280, 896);
const LONGEST_CLIPBOARD: usize = 20_000;

/// Desktop control for one session.
pub struct Computer {
    settings: Arc<Settings>,
    /// What `/computer` has said, which wins over the setting.
    switch: Mutex<Option<bool>>,
    was_on_at_start: bool,
    desktop: Desktop,
}

impl Computer {
    pub fn new(settings: Arc<Settings>) -> Self {
        let was_on_at_start = settings.get(keys::COMPUTER_ENABLED);
        Self { settings, switch: Mutex::default(), was_on_at_start, desktop: Desktop::default() }
    }

    pub fn is_on(&self) -> bool {
        self.switch.lock().unwrap_or_else(|| self.settings.get(keys::COMPUTER_ENABLED))
    }

    pub fn switch(&self, on: bool) {
        *self.switch.lock() = Some(on);
    }

    pub fn tool(self: &Arc<Self>, model: &str) -> Arc<dyn Tool> {
        Arc::new(ComputerTool { computer: self.clone(), model: model.into() })
    }

    pub fn limits(&self, model: &str) -> Limits {
        let (width, height) = if model.to_lowercase().contains("claude") { CLAUDE_SIZE } else { (MAX_SIDE, MAX_SIDE) };
        Limits {
            width: self.settings.get(keys::COMPUTER_MAX_WIDTH).min(width),
            height: self.settings.get(keys::COMPUTER_MAX_HEIGHT).min(height),
            display: Some(self.settings.get(keys::COMPUTER_DISPLAY)).filter(|id| !id.eq_ignore_ascii_case("all")),
        }
    }

    pub async fn probe(&self) -> Result<Vec<(&'static str, Result<String>)>> {
        self.desktop.with(&CancellationToken::new(), |connection| Ok(connection.probe())).await
    }
}

struct ComputerTool {
    computer: Arc<Computer>,
    model: String,
}

#[async_trait]
impl Tool for ComputerTool {
    fn name(&self) -> &str {
        NAME
    }

    fn description(&self) -> &str {
        include_str!("computer.md")
    }

    fn parameters(&self) -> Value {
        arguments::schema()
    }

    fn tier(&self, args: &Arguments) -> Tier {
        let action = args.get("action").and_then(|action| serde_json::from_value::<Action>(action.clone()).ok());
        if action.is_some_and(Action::only_looks) { Tier::Read } else { Tier::Exec }
    }

    fn exposure(&self) -> Exposure {
        if self.computer.was_on_at_start { Exposure::Declared } else { Exposure::Unlisted }
    }

    fn is_on(&self) -> bool {
        self.computer.is_on()
    }

    fn asks_by_default(&self) -> bool {
        true
    }

    fn is_parallel(&self, _: &Arguments) -> bool {
        false
    }

    async fn preview(&self, args: &Arguments) -> Result<Preview> {
        let request: Request = parse_arguments(args)?;
        let mut lines: Vec<_> = args.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        // An id or a ref tells the user nothing.
        if !request.action.only_looks() {
            let name =
                move |connection: &mut DesktopConnection| connection.name_target(request.window(), request.element());
            lines.insert(0, self.computer.desktop.with(&CancellationToken::new(), name).await?);
        }
        Ok(Preview::Text(lines.join("\n")))
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let request = parse_arguments(args)?;
        let limits = self.computer.limits(&self.model);
        self.computer.desktop.with(&context.cancel, move |connection| act(connection, &request, &limits)).await
    }
}

fn act(connection: &mut DesktopConnection, request: &Request, limits: &Limits) -> Result<ToolOutput> {
    let window = request.window();
    let query = request.query();
    let element = || required(request.element(), "`ref`");
    let text = match request.action {
        Action::Screenshot => {
            let shot = connection.screenshot(&request.target(), request.region, limits)?;
            let image = Image { mime_type: "image/png".into(), data: BASE64_STANDARD.encode(shot.png) };
            let details = json!({"summary": shot.caption.trim_end_matches('.')});
            return Ok(ToolOutput {
                content: vec![Part::text(shot.caption), Part::Image(image)],
                details,
                is_error: false,
            });
        }
        Action::Displays => connection.list_displays()?,
        Action::Windows => connection.list_windows()?,
        Action::Tree => connection.tree(window, request.element())?,
        Action::Find => {
            connection.find(window, &query)?.unwrap_or_else(|| "No control matches. `tree` shows them all.".into())
        }
        Action::Wait if window.is_none() && query.is_empty() => {
            connection.pause(request.time(1.0)?).map(|()| "Waited.".into())?
        }
        Action::Wait => connection.wait_for(window, &query, request.time(10.0)?)?,
        Action::ClipboardRead => match connection.read_clipboard()?.filter(|text| !text.is_empty()) {
            Some(text) if text.len() > LONGEST_CLIPBOARD => {
                format!("{}\n[The first {LONGEST_CLIPBOARD} of {} bytes.]", head(&text, LONGEST_CLIPBOARD), text.len())
            }
            text => text.unwrap_or_else(|| "[The clipboard holds no text.]".into()),
        },
        Action::ClipboardWrite => {
            connection.write_clipboard(&required(request.text.as_ref(), "`text`")?.0)?;
            "The text is on the clipboard.".into()
        }
        Action::Press => connection.press(element()?)?,
        Action::SetValue => connection
            .set_value(element()?, &required(request.value.as_ref().or(request.text.as_ref()), "`value`")?.0)?,
        Action::Focus => connection.focus(window, request.element())?,
        Action::Click | Action::Move | Action::Drag | Action::Scroll | Action::Type | Action::Key => {
            connection.perform(&request.gesture()?, &request.target(), request.spot()?.as_ref(), request.delivery)?
        }
    };
    Ok(ToolOutput::text(text))
}
