//! The tools and URL schemes that a client serves, as a program that drives omp over RPC may.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use serde_json::{Value, json};

use crate::conversation::message::{Arguments, Part, ToolCall, ToolResult, text_of};
use crate::hub::Events;
use crate::interfaces::tool::{BadArguments, Exposure, Tier, Tool, ToolContext, ToolOutput};
use crate::protocol::dialog::{Dialog, Preview, Response};
use crate::protocol::request::{OfferedScheme, OfferedTool, ToolOffer};
use crate::secrets;

/// An offered tool takes the place of any other with its name. `client` leads to whoever made the offer.
pub fn equip(tools: &mut Vec<Arc<dyn Tool>>, offer: &ToolOffer, client: &Events) {
    tools.retain(|tool| !offer.tools.iter().any(|own| own.name.eq_ignore_ascii_case(tool.name())));
    for tool in tools.iter_mut().filter(|tool| matches!(tool.name(), "read" | "write")) {
        let schemes: Vec<_> =
            offer.schemes.iter().filter(|scheme| scheme.writable || tool.name() == "read").cloned().collect();
        if !schemes.is_empty() {
            let lines: String = schemes.iter().map(|it| format!("\n- {}:// {}", it.scheme, it.description)).collect();
            let description = format!("{}\n`path` may also be a URL of:{lines}", tool.description().trim());
            *tool = Arc::new(WithSchemes { inner: tool.clone(), description, schemes, client: client.clone() });
        }
    }
    for offered in &offer.tools {
        tools.push(Arc::new(ClientTool { offered: offered.clone(), client: client.clone() }));
    }
}

async fn ask_client(client: &Events, dialog: Dialog, context: &ToolContext) -> Result<ToolResult> {
    let mut question = client.open(dialog);
    loop {
        match context.cancel.run_until_cancelled(question.next()).await.context("The user interrupted.")? {
            Some(Response::Progress(text)) => context.show_progress(secrets::masked(&text).into()),
            Some(Response::Result(result)) => return result.map_err(anyhow::Error::msg),
            _ => bail!("The host has gone"),
        }
    }
}

struct ClientTool {
    offered: OfferedTool,
    client: Events,
}

#[async_trait]
impl Tool for ClientTool {
    fn name(&self) -> &str {
        &self.offered.name
    }

    fn description(&self) -> &str {
        &self.offered.description
    }

    fn parameters(&self) -> Value {
        self.offered.parameters.clone().into()
    }

    fn is_custom(&self) -> bool {
        true
    }

    fn tier(&self, _: &Arguments) -> Tier {
        Tier::Exec
    }

    fn exposure(&self) -> Exposure {
        match self.offered.load_mode.as_deref() {
            _ if self.offered.hidden => Exposure::Unlisted,
            Some("discoverable") => Exposure::Listed,
            _ => Exposure::Declared,
        }
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        if let Ok(schema) = jsonschema::validator_for(&self.parameters()) {
            schema.validate(&json!(args)).map_err(|error| BadArguments(error.to_string()))?;
        }
        let call = ToolCall {
            id: context.call_id.clone(),
            name: self.name().into(),
            arguments: args.clone(),
            ..ToolCall::default()
        };
        let ToolResult { content, details, is_error, .. } =
            ask_client(&self.client, Dialog::Call(call), context).await?;
        Ok(ToolOutput { content, details, is_error })
    }
}

/// `read` or `write`, with the host's URLs sent to the host.
struct WithSchemes {
    inner: Arc<dyn Tool>,
    description: String,
    schemes: Vec<OfferedScheme>,
    client: Events,
}

impl WithSchemes {
    fn url<'a>(&self, args: &'a Arguments) -> Option<&'a str> {
        let url = args.get("path")?.as_str()?;
        let (scheme, _) = url.split_once("://")?;
        self.schemes.iter().any(|own| own.scheme.eq_ignore_ascii_case(scheme)).then_some(url)
    }
}

#[async_trait]
impl Tool for WithSchemes {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn parameters(&self) -> Value {
        self.inner.parameters()
    }

    fn accepted(&self) -> Value {
        self.inner.accepted()
    }

    fn tier(&self, args: &Arguments) -> Tier {
        self.inner.tier(args)
    }

    fn is_parallel(&self, args: &Arguments) -> bool {
        self.inner.is_parallel(args)
    }

    async fn preview(&self, args: &Arguments) -> Result<Preview> {
        match self.url(args) {
            Some(_) => Ok(Preview::Text(serde_json::to_string_pretty(args)?)),
            None => self.inner.preview(args).await,
        }
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let Some(url) = self.url(args) else { return self.inner.run(args, context).await };
        let content = (self.name() == "write").then(|| args.get("content").and_then(Value::as_str));
        let content = content.map(|text| text.ok_or(BadArguments("`content` must be text".into()))).transpose()?;
        let dialog = Dialog::Url { url: url.into(), content: content.map(str::to_owned) };
        let mut parts = ask_client(&self.client, dialog, context).await?.content;
        if content.is_some() {
            return Ok(ToolOutput::text(format!("Wrote {url}.")));
        }
        if args.contains_key("offset") || args.contains_key("limit") {
            parts.push(Part::text("[`offset` and `limit` were not used. This is all of it.]"));
        }
        Ok(ToolOutput::text(text_of(&parts)))
    }
}
