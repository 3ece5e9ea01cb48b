//! What each command does.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::frames::without_nulls;
use super::{Coded, Job, Server, is_abort, tools};
use crate::config::{Key, keys};
use crate::conversation::image;
use crate::conversation::message::{Image, Input};
use crate::conversation::todo::Phase;
use crate::protocol::event::{CommandSource, Delivery, Level};
use crate::protocol::op::Op;
use crate::protocol::request::Request;

const PAGE_MESSAGES: usize = 256;
/// Leaves room in a frame.
const PAGE_BYTES: usize = 768 << 10;

fn field<T: DeserializeOwned>(frame: &Value, name: &str) -> Result<T> {
    serde_path_to_error::deserialize(&frame[name]).map_err(|error| match frame.get(name) {
        None => anyhow!("`{name}` is missing"),
        Some(_) => anyhow!("`{name}` is wrong: {error}"),
    })
}

fn choice(frame: &Value, name: &str, values: [&str; 2]) -> Result<String> {
    let value: String = field(frame, name)?;
    ensure!(values.contains(&&*value), "`{name}` is `{}` or `{}`, not `{value}`", values[0], values[1]);
    Ok(value)
}

async fn input(frame: &Value) -> Result<Input> {
    let (text, images): (String, Option<Vec<Image>>) = (field(frame, "message")?, field(frame, "images")?);
    let images = image::admit_base64(images.into_iter().flatten().map(|image| image.data).collect()).await?;
    ensure!(!text.trim().is_empty() || !images.is_empty(), "`message` is empty");
    Ok(Input { text, images })
}

impl Server {
    /// The response's data, or `None` if the response comes later.
    pub(super) async fn execute(&mut self, name: &str, frame: &Value) -> Result<Option<Value>> {
        let mut data = Value::Null;
        match name {
            "negotiate_protocol" => {
                ensure!(frame["protocolVersion"] == 2, "Only protocol version 2 can be negotiated");
                self.frames.may_split = true;
                self.host.allow_splitting();
                data = json!({"protocolVersion": 2});
            }
            "prompt" => data = self.prompt(frame).await?,
            "steer" => _ = self.submit(input(frame).await?, Delivery::Steer).await?,
            "follow_up" => _ = self.submit(input(frame).await?, Delivery::FollowUp).await?,
            "abort_retry" if !self.view.is_retrying => {}
            "abort" | "abort_retry" => self.stop().await?,
            "abort_and_prompt" => {
                let input = input(frame).await?;
                self.stop().await?;
                self.submit(input, Delivery::Steer).await?;
            }
            "compact" => data = self.compact(Request::Compact, frame).await?,
            "handoff" => data = self.compact(Request::Handoff, frame).await.map(|_| json!({}))?,
            "bash" => {
                let id = self.session.ops.request(Request::Shell(field(frame, "command")?));
                self.shells.insert(id, frame["id"].clone());
                return Ok(None);
            }
            "abort_bash" => _ = self.ask(Request::StopShells).await?,

            "get_state" => data = self.state().await?,
            "get_session_stats" => data = without_nulls(self.ask(Request::Statistics).await?),
            "get_available_commands" => data = json!({"commands": self.view.command_list()}),
            "get_available_models" => data = json!({"models": self.ask(Request::Models).await?}),
            "get_login_providers" => data = json!({"providers": self.ask(Request::Providers).await?}),
            "get_branch_messages" => data = json!({"messages": self.ask(Request::Prompts).await?}),
            "get_last_assistant_text" => data = json!({"text": self.ask(Request::LastAnswer).await?}),
            "get_messages" => data["messages"] = self.ask(Request::Messages(0..usize::MAX)).await?["messages"].take(),
            "get_messages_page" => data = self.page(frame).await?,
            "get_subagents" => data = json!({"subagents": self.ask(Request::Agents).await?}),
            "get_subagent_messages" => {
                let agent = field(frame, if frame["sessionFile"].is_null() { "subagentId" } else { "sessionFile" })?;
                let from = field::<Option<u64>>(frame, "fromByte")?.unwrap_or(0);
                data = self.ask(Request::AgentJournal(agent, from)).await?;
            }

            "set_model" => {
                let (provider, id): (String, String) = (field(frame, "provider")?, field(frame, "modelId")?);
                self.ask(Request::SetModel(format!("{provider}/{id}"))).await?;
                data = self.ask(Request::State).await?["model"].take();
            }
            "cycle_model" => data = self.cycle_model().await?,
            "set_thinking_level" => _ = self.ask(Request::SetThinking(field(frame, "level")?)).await?,
            "cycle_thinking_level" => {
                self.quietly(Request::Command("thinking".into(), "next".into())).await.0?;
                data = self.view.status.thinking.map(|level| json!({"level": level})).into();
            }
            "set_steering_mode" => self.pin(keys::STEERING_MODE, field(frame, "mode")?).await?,
            "set_follow_up_mode" => self.pin(keys::FOLLOW_UP_MODE, field(frame, "mode")?).await?,
            "set_interrupt_mode" => {
                self.pin(keys::INTERRUPT_MODE, choice(frame, "mode", ["immediate", "wait"])?).await?
            }
            "set_auto_compaction" => self.pin(keys::COMPACTION_ENABLED, field(frame, "enabled")?).await?,
            "set_auto_retry" => self.pin(keys::RETRY_ENABLED, field(frame, "enabled")?).await?,
            "set_fast_mode" => {
                ensure!(!field::<bool>(frame, "enabled")?, "Fast mode is unavailable for the current model.");
                data = json!({"enabled": false, "active": false});
            }
            "set_todos" => {
                let phases: Vec<Phase> = field(frame, "phases")?;
                data = json!({"todoPhases": phases});
                self.ask(Request::SetTodos(phases)).await?;
            }
            "set_host_tools" | "set_host_uri_schemes" => {
                let mut offer = self.offer.clone();
                if name == "set_host_tools" {
                    offer.tools = field(frame, "tools")?;
                    data = json!({"toolNames": tools::check_tools(&mut offer.tools)?});
                } else {
                    offer.schemes = field(frame, "schemes")?;
                    data = json!({"schemes": tools::check_schemes(&mut offer.schemes)?});
                }
                self.offer = offer.clone();
                self.ask(Request::OfferTools(offer)).await?;
            }
            "set_subagent_subscription" => {
                self.view.subscription = field(frame, "level")?;
                data = json!({"level": frame["level"]});
            }
            "set_session_name" => {
                let title: String = field(frame, "name")?;
                ensure!(!title.trim().is_empty(), "Session name cannot be empty");
                self.quietly(Request::Command("rename".into(), title)).await.0?;
            }

            "new_session" => data = self.change_session(Request::New(field(frame, "parentSession")?)).await?,
            "switch_session" => data = self.change_session(Request::Switch(field(frame, "sessionPath")?)).await?,
            "branch" => data = self.change_session(Request::Branch(field(frame, "entryId")?)).await?,
            "export_html" => data = json!({"path": self.ask(Request::Export(field(frame, "outputPath")?)).await?}),
            "login" => bail!("Keys are not taken over RPC. Use /login in the terminal, or export the provider's key"),
            _ => bail!("Unknown command: {name}"),
        }
        Ok(Some(data))
    }

    /// Also returns the notices that it gave, which are not sent.
    async fn quietly(&mut self, request: Request) -> (Result<Value>, Vec<(Level, String)>) {
        self.view.output = Some(Vec::new());
        (self.ask(request).await, self.view.output.take().unwrap_or_default())
    }

    async fn stop(&mut self) -> Result<()> {
        // A request would wait behind the start, which may have a dialog open.
        self.session.ops.send(Op::Interrupt);
        self.ask(Request::Stop).await.map(drop)
    }

    async fn submit(&mut self, input: Input, delivery: Delivery) -> Result<bool> {
        self.is_interruptible = true;
        Ok(self.ask(Request::Submit(input, delivery)).await? == true)
    }

    async fn prompt(&mut self, frame: &Value) -> Result<Value> {
        let input = input(frame).await?;
        let name = input.text.trim().strip_prefix('/').and_then(|line| line.split_whitespace().next());
        let command = name.and_then(|name| self.view.commands.iter().find(|command| command.is_called(name)));
        let is_built_in = command.is_some_and(|command| command.source == CommandSource::Builtin);
        let delivery = if frame["streamingBehavior"].is_null() {
            ensure!(
                command.is_some() || !self.view.is_streaming,
                "The agent is at work. Give `streamingBehavior`: `steer` or `followUp`"
            );
            Delivery::FollowUp
        } else if choice(frame, "streamingBehavior", ["steer", "followUp"])? == "steer" {
            Delivery::Steer
        } else {
            Delivery::FollowUp
        };
        // The run's own end says nothing about an extension's command.
        let is_beside_run =
            self.view.is_streaming && command.is_some_and(|command| command.source == CommandSource::Extension);
        let runs = self.view.runs;
        let is_pending = match is_built_in {
            true => self.run_built_in(input, delivery).await?,
            false => self.submit(input, delivery).await? && !is_beside_run,
        };
        if self.view.runs > runs {
            return Ok(json!({"agentInvoked": true}));
        }
        self.view.undecided.extend(is_pending.then(|| frame["id"].clone()));
        Ok((!is_pending).then(|| json!({"agentInvoked": false})).into())
    }

    async fn run_built_in(&mut self, input: Input, delivery: Delivery) -> Result<bool> {
        let before = self.ask(Request::State).await?;
        self.is_interruptible = true;
        let (answer, notices) = self.quietly(Request::Submit(input, delivery)).await;
        for (_, text) in notices {
            self.frames.push(json!({"type": "command_output", "text": text}));
        }
        let is_pending = answer? == true;
        // The session has gone after `/exit`.
        let Ok(now) = self.ask(Request::State).await else { return Ok(false) };
        let differs = |names: [&str; 2]| names.iter().any(|name| now[name] != before[name]);
        if differs(["sessionName", "sessionId"]) {
            let title = &now["sessionName"];
            let id = &now["sessionId"];
            self.frames.push(without_nulls(json!({"type": "session_info_update", "title": title, "sessionId": id})));
        }
        if differs(["model", "thinkingLevel"]) {
            let model = &now["model"];
            let level = &now["thinkingLevel"];
            self.frames.push(without_nulls(json!({"type": "config_update", "model": model, "thinkingLevel": level})));
        }
        // A run that has come and gone meanwhile is counted by the caller, and other work must not be waited for.
        Ok(is_pending && now["isBusy"] == true)
    }

    async fn compact(&mut self, request: fn(String) -> Request, frame: &Value) -> Result<Value> {
        let focus = field::<Option<String>>(frame, "customInstructions")?.unwrap_or_default();
        ensure!(!self.jobs.iter().any(|job| matches!(job, Job::Command(next) if is_abort(next))), "Interrupted");
        self.is_interruptible = true;
        let (answer, mut notices) = self.quietly(request(focus)).await;
        Some(answer?).filter(|result| !result.is_null()).with_context(|| notices.pop().unzip().1.unwrap_or_default())
    }

    async fn change_session(&mut self, request: Request) -> Result<Value> {
        let before = self.ask(Request::State).await?;
        let is_switch = matches!(request, Request::Switch(_));
        let answer = self.ask(request).await?;
        let now = self.ask(Request::State).await?;
        let has_stayed = ["sessionId", "messageCount"].iter().all(|name| now[name] == before[name]);
        Ok(without_nulls(json!({"text": answer.as_str(), "cancelled": answer == false || has_stayed && !is_switch})))
    }

    async fn state(&mut self) -> Result<Value> {
        let mut preamble = self.ask(Request::Preamble).await?;
        let mut state = without_nulls(self.ask(Request::State).await?);
        let own = [
            ("isStreaming", self.view.is_streaming.into()),
            ("isCompacting", self.view.is_compacting.into()),
            ("fastModeEnabled", false.into()),
            ("fastModeActive", false.into()),
            ("tokensPerSecond", self.view.tokens_per_second.into()),
            ("systemPrompt", preamble["systemPrompt"].take()),
            ("dumpTools", preamble["dumpTools"].take()),
        ];
        for (name, value) in own {
            state[name] = value;
        }
        Ok(state)
    }

    async fn cycle_model(&mut self) -> Result<Value> {
        let models = self.ask(Request::Models).await?;
        let selectors: Vec<_> = models.as_array().into_iter().flatten().map(crate::frontends::selector).collect();
        let current = selectors.iter().position(|selector| Some(selector) == self.view.status.model.as_ref());
        if selectors.len() < 2 {
            return Ok(Value::Null);
        }
        self.ask(Request::SetModel(selectors[current.map_or(0, |at| (at + 1) % selectors.len())].clone())).await?;
        let state = self.ask(Request::State).await?;
        Ok(without_nulls(json!({"model": state["model"], "thinkingLevel": state["thinkingLevel"], "isScoped": false})))
    }

    async fn page(&mut self, frame: &Value) -> Result<Value> {
        if self.view.is_streaming || self.view.is_compacting {
            bail!(Coded("session_busy", "Messages cannot be paged while the session is at work"));
        }
        let limit = field::<Option<usize>>(frame, "limit")?.unwrap_or(PAGE_MESSAGES);
        ensure!((1..=PAGE_MESSAGES).contains(&limit), "`limit` is from 1 to {PAGE_MESSAGES}");
        let cursor: Option<String> = field(frame, "cursor")?;
        let place = cursor.as_ref().map(|cursor| {
            let (start, revision) = cursor.split_once(':')?;
            Some((start.parse::<usize>().ok()?, revision))
        });
        let (start, revision) = place.map(|it| it.context("`cursor` is no `nextCursor` of ours")).transpose()?.unzip();
        let start = start.unwrap_or(0);
        let page = self.ask(Request::Messages(start..start.saturating_add(limit))).await?;
        if revision.is_some_and(|revision| page["revision"] != revision) {
            bail!(Coded("stale_cursor", "The messages have changed since that cursor. Start again without one"));
        }
        let mut messages = Vec::new();
        let mut bytes = 0;
        for message in page["messages"].as_array().into_iter().flatten() {
            bytes += message.to_string().len();
            if bytes > PAGE_BYTES && !messages.is_empty() {
                break;
            }
            messages.push(message);
        }
        let next = start + messages.len();
        let total = &page["totalMessages"];
        let cursor = (Some(next as u64) < total.as_u64())
            .then(|| format!("{next}:{}", page["revision"].as_str().unwrap_or_default()));
        Ok(without_nulls(json!({"messages": messages, "totalMessages": total, "nextCursor": cursor})))
    }

    async fn pin<T: serde::Serialize>(&mut self, key: Key<T>, value: T) -> Result<()> {
        self.ask(Request::Pin(key.name.into(), json!(value))).await.map(drop)
    }
}
