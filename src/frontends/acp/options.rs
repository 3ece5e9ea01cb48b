//! What an editor offers to change: the mode, the model and the thinking level.

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::{self as acp, SessionConfigOptionCategory as Category};
use anyhow::Result;
use serde_json::json;

use super::session::Session;
use super::{INVALID_PARAMS, failed};
use crate::config::keys::{APPROVAL_MODE, ApprovalMode};
use crate::protocol::event::Status;
use crate::protocol::outcome::ModelInfo;
use crate::protocol::request::Request;

struct Mode {
    id: &'static str,
    name: &'static str,
    meaning: &'static str,
    /// Plan mode leaves it as it is.
    approval: Option<ApprovalMode>,
}

const MODES: [Mode; 4] = [
    Mode {
        id: "default",
        name: "Ask",
        meaning: "Edits and commands need your approval",
        approval: Some(ApprovalMode::AlwaysAsk),
    },
    Mode {
        id: "write",
        name: "Accept edits",
        meaning: "Commands need your approval",
        approval: Some(ApprovalMode::Write),
    },
    Mode { id: "yolo", name: "Never ask", meaning: "Everything runs unasked", approval: Some(ApprovalMode::Yolo) },
    Mode { id: "plan", name: "Plan", meaning: "Nothing changes until you approve a plan", approval: None },
];

pub fn mode_id(status: &Status) -> &'static str {
    let approval = status.approval.as_deref().unwrap_or(ApprovalMode::Yolo.name());
    let wanted = (!status.is_planning).then_some(approval);
    MODES.iter().find(|mode| mode.approval.map(ApprovalMode::name) == wanted).expect("each approval mode is listed").id
}

pub fn modes(current: &'static str) -> acp::SessionModeState {
    let modes = MODES.iter().map(|mode| acp::SessionMode::new(mode.id, mode.name).description(mode.meaning));
    acp::SessionModeState::new(current, modes.collect())
}

impl Session {
    pub async fn options(&mut self) -> Result<Vec<acp::SessionConfigOption>> {
        let models = self.ask(Request::Models).await?.into_models()?;
        let state = self.state().await?;
        self.view.mark_options_known();
        let option = |id, name, category, current: String, choices: Vec<acp::SessionConfigSelectOption>| {
            acp::SessionConfigOption::select(id, name, current, choices).category(category)
        };
        let plain = |value: String| acp::SessionConfigSelectOption::new(value.clone(), value);
        let modes = MODES.iter().map(|it| acp::SessionConfigSelectOption::new(it.id, it.name).description(it.meaning));
        let current = state.model.as_ref().map(ModelInfo::selector).unwrap_or_default();
        let mut selectors = Vec::from_iter(models.iter().map(ModelInfo::selector));
        if !selectors.contains(&current) {
            selectors.push(current.clone());
        }
        let mut options = vec![
            option("mode", "Mode", Category::Mode, self.view.mode().into(), modes.collect()),
            option("model", "Model", Category::Model, current, selectors.into_iter().map(plain).collect()),
        ];
        let levels = state.model.iter().flat_map(|model| &model.thinking_levels);
        let levels: Vec<_> = levels.map(|level| plain(level.name().into())).collect();
        if let Some(level) = state.thinking_level.filter(|_| !levels.is_empty()) {
            options.push(option("thinking", "Thinking", Category::ThoughtLevel, level.name().into(), levels));
        }
        Ok(options)
    }

    pub async fn announce_options(&mut self) {
        if let Ok(options) = self.options().await {
            self.view.editor.update(acp::SessionUpdate::ConfigOptionUpdate(acp::ConfigOptionUpdate::new(options)));
        }
    }

    pub async fn set_option(&mut self, option: &str, value: &str) -> Result<(), Error> {
        let invalid = |problem: String| Error::new(INVALID_PARAMS, problem);
        let request = match option {
            "model" => Request::SetModel(value.into()),
            "thinking" => Request::SetThinking(value.parse().map_err(|error| invalid(format!("{error}")))?),
            "mode" => {
                let unknown = || invalid(format!("There is no mode `{value}`. Use default, write, yolo or plan"));
                let mode = MODES.iter().find(|mode| mode.id == value).ok_or_else(unknown)?;
                if let Some(approval) = mode.approval {
                    // Coming from plan mode, the status still says "plan", so the editor sees only the last change.
                    self.ask(Request::Pin(APPROVAL_MODE.name.into(), json!(approval))).await.map_err(failed)?;
                }
                Request::Command("plan".into(), if mode.approval.is_some() { "off" } else { "on" }.into())
            }
            _ => return Err(invalid(format!("There is no option `{option}`. Use mode, model or thinking"))),
        };
        self.view.is_quiet = true;
        let answer = self.ask(request).await;
        self.view.is_quiet = false;
        answer.map(drop).map_err(|error| invalid(format!("{error:#}")))
    }
}
