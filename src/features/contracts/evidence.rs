//! What the calls of a turn show, whatever the model says of them. Every agent in the workspace adds to it.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use tokio::task::spawn_blocking;

use super::authorship::Author;
use super::ledger::{Ledger, Nature, Tick};
use super::runs::{Occasion, Run};
use super::survey::{Difference, Survey};
use super::todos::Promises;
use crate::base::dirs::Dirs;
use crate::base::paths::real_path;
use crate::checks::{self, Check, Outline, checks_in, is_in_output_folder, is_settings};
use crate::config::{Settings, keys};
use crate::conversation::checks::CheckKind;
use crate::conversation::details::Details;
use crate::conversation::message::{ToolCall, ToolResult};
use crate::conversation::todo::Phase;
use crate::features::proof::{Trial, UserCommand};
use crate::interfaces::hook::Hook;
use crate::interfaces::tool::{Tier, Tool};
use crate::shell::{Line, quoted};
use crate::workspace::changes::{IgnoreRules, Listener, Origin, Repository, Step, Version};

/// Gathers a turn's changes and checks as they happen. It draws no conclusions, and asks nothing of the model.
pub struct Evidence {
    dirs: Dirs,
    root: PathBuf,
    settings: Arc<Settings>,
    turn: Mutex<Turn>,
    calls: Mutex<Calls>,
    /// `None` while the record of changes sees what commands do.
    survey: Mutex<Option<Survey>>,
}

#[derive(Default)]
pub(super) struct Turn {
    pub ledger: Ledger,
    pub runs: Vec<Run>,
    pub promises: Promises,
    /// Whether any call has run that could change something.
    pub has_worked: bool,
    pub has_committed: bool,
    /// Why some of its changes may be missing.
    pub gaps: BTreeSet<String>,
}

impl Turn {
    /// What changes beside a turn that only reads is somebody else's doing.
    pub fn has_changes(&self) -> bool {
        self.has_worked && self.ledger.has_own_changes()
    }
}

/// The calls that have not ended. They may outlast a turn.
#[derive(Default)]
struct Calls {
    /// By the id of the call.
    running: HashMap<String, Begun>,
    jobs: HashMap<u64, Begun>,
}

struct Begun {
    call: ToolCall,
    checks: Vec<Check>,
    author: Author,
    tick: Tick,
    is_surveyed: bool,
}

impl Begun {
    fn argument(&self, name: &str) -> &str {
        self.call.arguments.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    fn exports(&self) -> String {
        let given = self.call.arguments.get("env").and_then(Value::as_object).into_iter().flatten();
        let text = |value: &Value| quoted(&value.as_str().map_or_else(|| value.to_string(), String::from));
        given.map(|(name, value)| format!("export {name}={} && ", text(value))).collect()
    }
}

impl Evidence {
    pub fn new(dirs: Dirs, settings: Arc<Settings>) -> Self {
        let root = real_path(&dirs.cwd);
        Self { dirs, root, settings, turn: Mutex::default(), calls: Mutex::default(), survey: Mutex::default() }
    }

    /// For a session that keeps no copy of the workspace.
    pub fn survey_commands(&self) {
        *self.survey.lock() = Some(Survey::default());
    }

    pub(super) fn turn(&self) -> MutexGuard<'_, Turn> {
        self.turn.lock()
    }

    /// The last turn goes on after all, as with `/retry`.
    pub fn resume(&self) {
        self.turn().has_worked = true;
    }

    pub fn hook(self: &Arc<Self>) -> Arc<dyn Hook> {
        Arc::new(Gatherer(self.clone()))
    }

    pub fn saw_users_todos(&self, list: &[Phase]) {
        self.turn().promises.follow_user(list);
    }

    /// The report on a command that ran in the background.
    pub fn saw_job(&self, details: &Value) {
        let details = Details(details);
        let ended = details.job_id().filter(|_| details.exit_code().is_some());
        let begun = ended.and_then(|job| self.calls.lock().jobs.remove(&job));
        if let Some(begun) = begun {
            self.saw_checks(&begun, details);
        }
    }

    /// omp has run a command of the user's.
    pub fn saw_trial(&self, command: &UserCommand, trial: &Trial) {
        let turn = &mut *self.turn();
        turn.runs.push(Run::of_trial(command, trial, &turn.ledger));
    }

    fn saw_checks(&self, begun: &Begun, details: Details) {
        let line = begun.argument("command");
        let stages = details.stages();
        let verify = self.settings.get(keys::CONTRACTS_VERIFY).unwrap_or_default();
        let turn = &mut *self.turn();
        turn.has_committed |= line.contains("git ") && line.contains(" commit");
        let exports = &begun.exports();
        let occasion =
            Occasion { root: &self.root, line, exports, began: begun.tick, has_committed: turn.has_committed };
        let mut has_verified = false;
        for (check, stage) in checks::with_their_runs(&begun.checks, &stages) {
            let mut run = Run::of_check(check, stage, &occasion, &turn.ledger);
            if check.command == verify.trim() && self.dirs.cwd.starts_with(&check.folder) {
                run.count_as_users();
                has_verified = true;
            }
            turn.runs.push(run);
        }
        // It may be several commands, or one that we do not know.
        let is_undisturbed = details.job_id().is_none() || turn.ledger.now == begun.tick;
        if !has_verified && line.trim() == verify.trim() && begun.argument("cwd").is_empty() && is_undisturbed {
            let exit_code = details.exit_code().map(|code| code as i32);
            let (outcome, tests) = checks::outcome_of_line(line, &begun.checks, &stages, exit_code);
            let trial = Trial { outcome, exit_code, tests, ..Trial::failure(String::new()) };
            let command = UserCommand { text: line.trim().into(), folder: self.dirs.cwd.clone() };
            turn.runs.push(Run::of_trial(&command, &trial, &turn.ledger));
        }
    }

    fn author_of(&self, origin: &Origin) -> Author {
        let verify = self.settings.get(keys::CONTRACTS_VERIFY).unwrap_or_default();
        let calls = self.calls.lock();
        let begun = match origin {
            Origin::FileTool => return Author::file_tool(),
            Origin::Call { id, title } if id.is_empty() && title == verify.trim() => return Author::check(),
            Origin::Call { id, .. } => calls.running.get(id),
            Origin::Job { title } => {
                calls.jobs.values().find(|job| job.argument("command").trim().starts_with(title.trim_end_matches('…')))
            }
            Origin::WholeTurn | Origin::Restore => None,
        };
        begun.map(|begun| begun.author.clone()).unwrap_or_default()
    }

    /// An edit of settings needs a check only where one would otherwise vouch for it unseen: after a check has run, or
    /// if the project has its own.
    fn nature_of(&self, author: &Author, inside: &Path, outline: &Outline, is_new: bool, moved_git: bool) -> Nature {
        let path = self.root.join(inside);
        let nature = author.nature_of(&path, outline, is_new, moved_git);
        let is_edit_of_settings = nature == Nature::Other && !is_new && author.names(&path) && is_settings(inside);
        let has_check = || {
            let has_own = self.settings.get(keys::CONTRACTS_VERIFY).is_some_and(|text| !text.trim().is_empty());
            has_own || self.turn().runs.iter().any(|run| run.result.kind != CheckKind::Lint)
        };
        if is_edit_of_settings && has_check() { Nature::Settings } else { nature }
    }

    /// Looks at the workspace. With an `author`, what has changed is that one's. This blocks.
    fn look(&self, author: Option<&Author>) {
        let mut survey = self.survey.lock();
        let Some(files) = &mut *survey else { return };
        let mut hidden = self.settings.paths(keys::SANDBOX_DENY_READ, &self.dirs);
        hidden.push(self.dirs.agent.clone());
        let hidden: Vec<_> = hidden.iter().map(|path| real_path(path)).collect();
        let differences = files.update(&self.root, &hidden, author.is_some()).unwrap_or_else(|why| {
            *survey = None;
            self.gap(&why.to_string());
            Vec::new()
        });
        for Difference { inside, before, after } in differences {
            let outline = after.as_ref().or(before.as_ref()).filter(|outline| !outline.is_built);
            if let Some((author, outline)) = author.zip(outline) {
                let nature = self.nature_of(author, &inside, outline, before.is_none(), true);
                self.turn().ledger.note(&inside, || before, after, nature);
            }
        }
    }
}

impl Listener for Evidence {
    fn step(&self, repository: &Repository, step: &Step) {
        let author = self.author_of(&step.origin);
        let mut ignore_rules = IgnoreRules::of(&self.root);
        let is_file = |version: &Option<Version>| match version {
            Some(Version::Uncopied(uncopied)) => !uncopied.is_folder,
            other => matches!(other, Some(Version::File { .. } | Version::Link { .. })),
        };
        for change in step.changes.iter().filter(|change| is_file(&change.from) || is_file(&change.to)) {
            let path = &change.path;
            let inside = path.strip_prefix(&self.root).ok();
            let is_by_product = match inside {
                Some(_) if author.is_file_tool() => false,
                Some(inside) if !author.names(path) && is_in_output_folder(inside, &self.root) => true,
                Some(_) => ignore_rules.ignores(path),
                None => !author.is_file_tool() || path.starts_with(real_path(&std::env::temp_dir())),
            };
            if is_by_product {
                continue;
            }
            let name = inside.unwrap_or(path);
            let outline = |version: Option<Version>| {
                let version = version.filter(|_| is_file(&version))?;
                Some(match (version.uncopied(), repository.content(Some(version))) {
                    (None, Ok(content)) => Outline::of(name, &content),
                    (uncopied, _) => Outline::unread(name, uncopied.map_or(0, |it| it.stamp)),
                })
            };
            let after = outline(change.to);
            let Some(known) = after.clone().or_else(|| outline(change.from)).filter(|it| !it.is_built) else {
                continue;
            };
            let nature_of =
                |inside| self.nature_of(&author, inside, &known, change.from.is_none(), !step.git.is_empty());
            let nature = inside.map_or(Nature::Other, nature_of);
            match step.origin {
                // A server's log is no work of the turn in which it happened to grow.
                Origin::Job { .. } if nature != Nature::Code => continue,
                Origin::FileTool => self.resume(),
                _ => {}
            }
            self.turn().ledger.note(name, || outline(change.from), after, nature);
        }
    }

    fn gap(&self, why: &str) {
        self.turn().gaps.insert(why.into());
    }
}

struct Gatherer(Arc<Evidence>);

#[async_trait]
impl Hook for Gatherer {
    async fn before_tool(&self, call: &ToolCall, tool: &dyn Tool) -> Result<()> {
        let evidence = self.0.clone();
        let line = Line::of_call(call, &evidence.dirs);
        let may_run_programs = tool.tier(&call.arguments) == Tier::Exec && call.name != "task";
        let is_surveyed = may_run_programs
            && !line.as_ref().is_some_and(Line::only_reads)
            && evidence.survey.try_lock().is_none_or(|survey| survey.is_some());
        if line.is_none() && call.name != "todo" && !is_surveyed {
            return Ok(());
        }
        let tick = evidence.turn().ledger.now;
        let mut begun = Begun { call: call.clone(), checks: Vec::new(), author: Author::default(), tick, is_surveyed };
        if let Some(line) = line {
            let folder = evidence.dirs.resolve(begun.argument("cwd"));
            begun.checks = checks_in(begun.argument("command"), &folder, &evidence.dirs);
            begun.author = Author::of_command(&line, &begun.checks);
        }
        evidence.calls.lock().running.insert(call.id.clone(), begun);
        if is_surveyed {
            spawn_blocking(move || evidence.look(None)).await?;
        }
        Ok(())
    }

    async fn after_run(&self, call: &ToolCall, _: &dyn Tool) {
        let evidence = self.0.clone();
        let author =
            evidence.calls.lock().running.get(&call.id).filter(|it| it.is_surveyed).map(|it| it.author.clone());
        if let Some(author) = author {
            let _ = spawn_blocking(move || evidence.look(Some(&author))).await;
        }
    }

    fn after_tool(&self, result: &mut ToolResult, ran_as: Option<Tier>) {
        let evidence = &self.0;
        let running = evidence.calls.lock().running.remove(&result.tool_call_id).filter(|_| ran_as.is_some());
        if ran_as > Some(Tier::Read) {
            evidence.resume();
        }
        let details = result.details();
        match (&*result.tool_name, running) {
            ("jobs", _) => evidence.saw_job(&result.details),
            ("bash", Some(begun)) => match details.job_id().filter(|_| details.exit_code().is_none()) {
                Some(job) => _ = evidence.calls.lock().jobs.insert(job, begun),
                None => evidence.saw_checks(&begun, details),
            },
            ("todo", Some(begun)) if !result.is_error && begun.argument("op") != "view" => {
                if let Some(list) = details.phases() {
                    evidence.turn().promises.follow(list, begun.argument("op") == "init");
                }
            }
            _ => {}
        }
    }
}
