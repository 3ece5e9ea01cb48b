//! `lsp`: questions to a language server, and the changes that it works out.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use ignore::DirEntry;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::rename::Rename;
use super::request::{Action, Answer, OpenFile, Request};
use super::{refactor, report};
use crate::base::text::counted;
use crate::clients::lsp::Slot;
use crate::clients::lsp::types::request as method;
use crate::conversation::message::Arguments;
use crate::interfaces::tool::{Access, BadArguments, Exposure, Tier, Tool, ToolContext, ToolOutput, parse_arguments};
use crate::protocol::dialog::Preview;
use crate::tools::files::context::FileContext;
use crate::tools::files::diagnostics::rows::diagnostic_rows;
use crate::tools::files::diagnostics::server_sync::{catch_up, survey};
use crate::tools::files::output::{OUTPUT_LIMIT, cancelled};
use crate::tools::files::paths::walk::{self, Scope, Stop};

const MOST_CHECKED: usize = 50;
/// For a server to read a file that it has just been shown, if it gives no sign of having done so.
const FIRST_LOOK: Duration = Duration::from_secs(5);
const INCOMPLETE: &str = "\n[The server is still indexing, so there may be more.]";

pub struct Lsp {
    files: FileContext,
    /// What the user has seen, so that just that is carried out.
    previewed: Mutex<Option<(Arguments, Answer)>>,
}

#[async_trait]
impl Tool for Lsp {
    fn name(&self) -> &str {
        "lsp"
    }

    fn description(&self) -> &str {
        include_str!("lsp.md")
    }

    fn parameters(&self) -> Value {
        let actions = "diagnostics definition type_definition implementation references hover symbols rename rename_file code_actions status reload";
        let text = json!({"type": "string"});
        json!({
            "type": "object",
            "properties": {
                "action": {"type": "string", "enum": Vec::from_iter(actions.split(' '))},
                "file": text, "line": {"type": "integer"}, "symbol": text, "query": text, "new_name": text,
                "apply": {"type": "boolean"}, "timeout": {"type": "number", "description": "Seconds; 20 by default"},
            },
            "required": ["action"],
        })
    }

    fn exposure(&self) -> Exposure {
        if self.files.workspace.language_servers.is_empty() { Exposure::Listed } else { Exposure::Declared }
    }

    fn tier(&self, args: &Arguments) -> Tier {
        if parse_arguments(args).is_ok_and(|request: Request| request.changes_files()) {
            Tier::Write
        } else {
            Tier::Read
        }
    }

    fn accesses(&self, args: &Arguments) -> Vec<Access> {
        match parse_arguments::<Request>(args) {
            Ok(request) if request.changes_files() => {
                vec![Access::Change(self.files.locate(&request.file)), Access::ChangeOthers]
            }
            Ok(request) if !request.is_about_all() => Vec::from_iter(self.files.access(&request.file)),
            _ => Vec::new(),
        }
    }

    async fn preview(&self, args: &Arguments) -> Result<Preview> {
        let request = Request { is_preview: true, ..parse_arguments(args)? };
        if !request.changes_files() {
            return Ok(Preview::Text(serde_json::to_string_pretty(args)?));
        }
        let answer = self.answer_in_time(&request, &CancellationToken::new()).await?;
        let plan = match &answer {
            Answer::Text(text) => return Ok(Preview::Text(text.clone())),
            Answer::Changes(plan) | Answer::Rename(Rename { plan, .. }) => plan.clone(),
        };
        *self.previewed.lock() = Some((args.clone(), answer));
        self.files.preview(plan).await
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let (request, cancel): (Request, _) = (parse_arguments(args)?, &context.cancel);
        let previewed = self.previewed.lock().take().filter(|(seen, _)| seen == args);
        let answer = match previewed {
            Some((_, answer)) => answer,
            None => cancel.run_until_cancelled(self.answer_in_time(&request, cancel)).await.ok_or_else(cancelled)??,
        };
        match answer {
            Answer::Text(text) => {
                Ok(ToolOutput::text(self.files.workspace.within_bounds("lsp", text, OUTPUT_LIMIT / 3).await?))
            }
            Answer::Changes(plan) if request.changes_files() => self.files.carry_out(plan, true, cancel).await,
            Answer::Changes(plan) => self.files.propose("A preview; no file has changed.", plan).await,
            Answer::Rename(rename) if request.changes_files() => rename.carry_out(&self.files, cancel).await,
            Answer::Rename(rename) => rename.propose(&self.files).await,
        }
    }
}

impl Lsp {
    pub fn new(files: FileContext) -> Self {
        Self { files, previewed: Mutex::default() }
    }

    async fn answer_in_time(&self, request: &Request, cancel: &CancellationToken) -> Result<Answer> {
        // Diagnostics keep their own time, since some may be there when others are not.
        let time = if request.action == Action::Diagnostics { Duration::MAX } else { request.time() };
        timeout(time, self.answer(request, cancel)).await.unwrap_or_else(|_| {
            let status = self.files.workspace.language_servers.status();
            bail!(
                "No answer in {} s. Try again with a longer `timeout`, or `reload` the server.\n{status}",
                time.as_secs()
            )
        })
    }

    async fn answer(&self, request: &Request, cancel: &CancellationToken) -> Result<Answer> {
        let files = &self.files;
        let pool = &self.files.workspace.language_servers;
        let text = match request.action {
            Action::Status => pool.status(),
            Action::Reload => {
                let named = if request.is_about_all() {
                    pool.all().cloned().collect()
                } else {
                    self.slots(&files.locate(&request.file))?
                };
                futures::future::join_all(named.iter().map(|slot| slot.stop())).await;
                pool.status()
            }
            Action::Diagnostics => self.diagnostics(request, cancel).await?,
            Action::Symbols if request.is_about_all() => self.search_symbols(&request.query()).await?,
            _ => {
                ensure!(!request.is_about_all(), BadArguments("this action needs `file`".into()));
                let file = self.open_file(&files.locate(&request.file), request.time() / 2).await?;
                return self.ask(&file, request).await.with_context(|| file.client.name().to_owned());
            }
        };
        Ok(Answer::Text(text))
    }

    async fn ask(&self, file: &OpenFile, request: &Request) -> Result<Answer> {
        let client = &file.client;
        let place = || file.place(request);
        let places = match request.action {
            Action::Rename => return refactor::rename(&self.files, file, request).await.map(Answer::Rename),
            Action::RenameFile => {
                return refactor::rename_file(&self.files, file, request).await.map(Answer::Changes);
            }
            Action::CodeActions => return refactor::code_actions(&self.files, file, request).await,
            Action::Hover => {
                return Ok(Answer::Text(report::hover(&client.request::<method::HoverRequest>(place()?).await?)));
            }
            Action::Symbols => {
                let symbols =
                    client.request::<method::DocumentSymbolRequest>(json!({"textDocument": file.id()})).await?;
                return Ok(Answer::Text(report::symbols(&self.files, &symbols, false)));
            }
            Action::TypeDefinition => client.request::<method::GotoTypeDefinition>(place()?).await?,
            Action::Implementation => client.request::<method::GotoImplementation>(place()?).await?,
            Action::References => {
                let mut params = place()?;
                params["context"] = json!({"includeDeclaration": true});
                client.request::<method::References>(params).await?
            }
            _ => client.request::<method::GotoDefinition>(place()?).await?,
        };
        let files = self.files.clone();
        let text = tokio::task::spawn_blocking(move || report::places(&files, &places)).await?;
        Ok(Answer::Text(text + if file.is_indexed { "" } else { INCOMPLETE }))
    }

    fn slots(&self, path: &Path) -> Result<Vec<Arc<Slot>>> {
        let pool = &self.files.workspace.language_servers;
        let slots = pool.for_file(path);
        ensure!(!slots.is_empty(), "No language server takes {}.\n{}", self.files.name(path), pool.status());
        Ok(slots)
    }

    async fn open_file(&self, path: &Path, patience: Duration) -> Result<OpenFile> {
        walk::require(&self.files, path)?;
        let slot = &self.slots(path)?[0];
        let client = slot.client().await.with_context(|| slot.name().to_owned())?;
        let is_new = client.text_of(path).is_none();
        survey(&client).await;
        catch_up(&client, &[path.into()]).await;
        let text = client.text_of(path).with_context(|| format!("{} is not a text file", self.files.name(path)))?;
        // Until it has read the file, it has not begun on the project around it either.
        if is_new {
            timeout(patience.min(FIRST_LOOK), client.diagnostics(path)).await.ok();
        }
        let is_indexed = timeout(patience / 2, client.at_rest()).await.is_ok();
        Ok(OpenFile { client, path: path.into(), text, is_indexed })
    }

    async fn search_symbols(&self, query: &str) -> Result<String> {
        ensure!(!query.is_empty(), BadArguments("`symbols` needs a `file` or a `query`".into()));
        let pool = &self.files.workspace.language_servers;
        let running: Vec<_> = pool.all().filter_map(|slot| slot.running()).collect();
        // Most servers load a project only once they have been shown a file of it.
        ensure!(!running.is_empty(), "No server has seen this project yet. Ask about a file first.\n{}", pool.status());
        let mut found = Vec::new();
        for client in running.iter().filter(|client| client.capability("/workspaceSymbolProvider").is_some()) {
            catch_up(client, &[]).await;
            let answer = client.request::<method::WorkspaceSymbolRequest>(json!({"query": query})).await?;
            found.extend(answer.as_array().into_iter().flatten().cloned());
        }
        Ok(report::symbols(&self.files, &found.into(), true))
    }

    async fn diagnostics(&self, request: &Request, cancel: &CancellationToken) -> Result<String> {
        let written = if request.is_about_all() { ".".into() } else { request.file.clone() };
        let mut paths =
            self.files.run_blocking(cancel, move |files, cancel| served_files(files, &written, cancel)).await?;
        let more = paths.split_off(paths.len().min(MOST_CHECKED)).len();
        let mut groups: Vec<(Arc<Slot>, Vec<PathBuf>)> = Vec::new();
        for path in &paths {
            for slot in self.slots(path)? {
                match groups.iter_mut().find(|(known, _)| Arc::ptr_eq(known, &slot)) {
                    Some((_, paths)) => paths.push(path.clone()),
                    None => groups.push((slot, vec![path.clone()])),
                }
            }
        }
        let end = tokio::time::Instant::now() + request.time();
        let mut lines = Vec::new();
        for (slot, paths) in groups {
            let started = tokio::time::timeout_at(end, slot.client()).await.ok().transpose();
            let Some(client) = started.with_context(|| slot.name().to_owned())? else {
                lines.push(format!("Pending: {} is still starting. Ask again.", slot.name()));
                continue;
            };
            survey(&client).await;
            catch_up(&client, &paths).await;
            for path in paths {
                let name = self.files.name(&path);
                match tokio::time::timeout_at(end, client.diagnostics(&path)).await {
                    Ok(Ok(found)) => {
                        self.files.state.diagnostics.mark_reported(&slot, &path, &found);
                        lines.extend(diagnostic_rows(&name, &client.text_of(&path).unwrap_or_default(), &found));
                    }
                    Ok(Err(error)) => lines.push(format!("{name} was not checked by {}: {error:#}", slot.name())),
                    Err(_) => lines.push(format!("Pending: {} has not answered for {name}. Ask again.", slot.name())),
                }
            }
        }
        if lines.is_empty() {
            lines.push(format!("No diagnostics in {}.", counted(paths.len(), "file")));
        }
        lines.extend(
            (more > 0).then(|| {
                format!("[{more} more files were not checked. Narrow `file`, or run the project's own check.]")
            }),
        );
        Ok(lines.join("\n"))
    }
}

fn served_files(files: &FileContext, written: &str, cancel: &CancellationToken) -> Result<Vec<PathBuf>> {
    let scope = Scope::parse(files, written)?;
    let pool = &files.workspace.language_servers;
    if scope.root.is_file() {
        return Ok(vec![scope.root]);
    }
    let found = Mutex::new(Vec::new());
    let stop = Stop { cancel, deadline: Instant::now() + walk::TIME_LIMIT };
    scope.visit(true, false, &stop, || {
        |entry: &DirEntry| {
            found.lock().extend((!pool.for_file(entry.path()).is_empty()).then(|| entry.path().to_owned()))
        }
    });
    let mut found = std::mem::take(&mut *found.lock());
    ensure!(!found.is_empty(), "No language server takes any file there.\n{}", pool.status());
    found.sort();
    Ok(found)
}
