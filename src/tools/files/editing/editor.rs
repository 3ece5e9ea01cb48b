//! The `edit` and `write` tools: a call becomes a checked plan, which is then shown or carried out.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::format::EditFormat;
use super::{apply_patch, hashline, hashline_syntax, marks, replace, write};
use crate::base::files;
use crate::config::keys::{self, EditMode};
use crate::conversation::message::Arguments;
use crate::dialect;
use crate::interfaces::tool::{Access, BadArguments, Placeholders, Tier, Tool, ToolContext, ToolOutput};
use crate::protocol::dialog::Preview;
use crate::tools::files::context::FileContext;
use crate::tools::files::output::cancelled;
use crate::tools::files::plan::{Echo, Plan};
use crate::tools::files::text::header::untagged;

/// A request declares one form of `edit`, that of the files' mode. A call may be in any.
#[derive(Clone)]
pub enum Editor {
    Edit(FileContext),
    Write(FileContext),
}

fn format_of(mode: EditMode) -> &'static EditFormat {
    match mode {
        EditMode::ApplyPatch => &apply_patch::FORMAT,
        EditMode::Hashline => &hashline::FORMAT,
        EditMode::Replace => &replace::FORMAT,
    }
}

/// Some models fill in every argument, leaving the unused ones empty.
fn text<'a>(args: &'a Arguments, name: &str) -> Option<&'a str> {
    args.get(name)?.as_str().filter(|text| !text.is_empty())
}

fn is_replacement(args: &Arguments) -> bool {
    let has_list = args.get("edits").and_then(Value::as_array).is_some_and(|edits| !edits.is_empty());
    has_list || text(args, "old_string").or(text(args, "new_string")).is_some()
}

impl Editor {
    fn files(&self) -> &FileContext {
        let (Self::Edit(files) | Self::Write(files)) = self;
        files
    }

    fn declared(&self) -> &'static EditFormat {
        match self {
            Self::Edit(files) => format_of(files.edit_mode),
            Self::Write(_) => &write::FORMAT,
        }
    }

    fn patch<'a>(&self, args: &'a Arguments) -> Option<&'a str> {
        text(args, "input").filter(|_| matches!(self, Self::Edit(_)))
    }

    /// The form of this call, and the files as its result must show them.
    fn called(&self, args: &Arguments) -> (&'static EditFormat, FileContext) {
        let files = self.files().clone();
        match self.patch(args) {
            Some(input) if dialect::patch::is_patch(input) => (&apply_patch::FORMAT, files),
            // Whatever is declared, the next patch of this kind needs a tag.
            Some(_) => (&hashline::FORMAT, FileContext { edit_mode: EditMode::Hashline, ..files }),
            None if matches!(self, Self::Edit(_)) && is_replacement(args) => (&replace::FORMAT, files),
            None => (self.declared(), files),
        }
    }

    /// Every file that the call would change, as it is written there.
    fn targets(&self, args: &Arguments) -> Vec<String> {
        match self.patch(args) {
            Some(_) => self.paths(args),
            None => Vec::from_iter(text(args, "path").map(|path| untagged(path).into())),
        }
    }

    /// A patch names its own files and text, so anything beside it would go unused.
    fn check_alone(&self, args: &Arguments) -> Result<()> {
        if self.patch(args).is_none() {
            return Ok(());
        }
        ensure!(!is_replacement(args), BadArguments("give either `input` or the strings to replace".into()));
        let Some(path) = text(args, "path").map(untagged) else { return Ok(()) };
        let named: Vec<_> = self.paths(args).iter().map(|named| self.files().locate(named)).collect();
        ensure!(
            named.is_empty() || named.contains(&self.files().locate(path)),
            BadArguments(format!("`path` is {path}, which the patch does not name. Leave `path` out"))
        );
        Ok(())
    }

    async fn plan(&self, args: &Arguments) -> Result<(Plan, FileContext)> {
        self.check_alone(args)?;
        let (form, files) = self.called(args);
        let args = args.clone();
        let work = move || {
            // The model knows what it wrote. Only a patch by line number needs to be told where that now is.
            let echo = if files.edit_mode == EditMode::Hashline { Echo::Edges } else { Echo::Places };
            let plan = Plan { echo, ..(form.plan)(&files, &args)? };
            for change in plan.changes.iter().filter(|change| change.alters_bytes()) {
                files::check_replaceable(&change.path)?;
                // Committing checks this too, but the user should not be asked about a call that will be refused.
                marks::check(&files, change)?;
            }
            Ok((plan, files))
        };
        tokio::task::spawn_blocking(work).await?
    }
}

#[async_trait]
impl Tool for Editor {
    fn name(&self) -> &str {
        match self {
            Self::Edit(_) => "edit",
            Self::Write(_) => "write",
        }
    }

    fn description(&self) -> &str {
        self.declared().description
    }

    fn parameters(&self) -> Value {
        (self.declared().parameters)()
    }

    fn accepted(&self) -> Value {
        let Self::Edit(_) = self else { return self.parameters() };
        let mut schema = replace::accepted();
        schema["properties"]["input"] = json!({"type": "string"});
        schema["properties"]["within"] = json!({"type": "string"});
        schema
    }

    fn paths(&self, args: &Arguments) -> Vec<String> {
        let mut paths = match self.patch(args) {
            Some(input) if dialect::patch::is_patch(input) => apply_patch::paths(input),
            Some(input) => hashline_syntax::paths(input),
            None => Vec::new(),
        };
        paths.sort();
        paths.dedup();
        paths
    }

    /// What is under `local://` is the model's own.
    fn tier(&self, args: &Arguments) -> Tier {
        let targets = self.targets(args);
        let is_own = !targets.is_empty() && targets.iter().all(|path| path.starts_with("local://"));
        if is_own { Tier::Read } else { Tier::Write }
    }

    fn accesses(&self, args: &Arguments) -> Vec<Access> {
        let outside_notes = self.targets(args).into_iter().filter(|path| !path.starts_with("local://"));
        outside_notes.map(|path| Access::Change(self.files().locate(&path))).collect()
    }

    fn is_parallel(&self, _: &Arguments) -> bool {
        false
    }

    async fn preview(&self, args: &Arguments) -> Result<Preview> {
        let (plan, files) = self.plan(args).await?;
        files.preview(plan).await
    }

    fn placeholders(&self) -> Placeholders {
        Placeholders::Restored
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let (plan, files) = context.cancel.run_until_cancelled(self.plan(args)).await.ok_or_else(cancelled)??;
        let diagnoses = files.workspace.settings.get(match self {
            Self::Edit(_) => keys::LSP_ON_EDIT,
            Self::Write(_) => keys::LSP_ON_WRITE,
        });
        files.carry_out(plan, diagnoses, &context.cancel).await
    }
}
