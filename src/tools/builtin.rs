//! The built-in tools, and the state that they keep for one session.

use std::sync::Arc;

use tokio::sync::mpsc;

use super::Workspace;
use super::ask::Ask;
use super::browser::BrowserTool;
use super::computer::Computer;
use super::debug::DebugTool;
use super::eval::Eval;
use super::files::FileTools;
use super::mcp::McpTools;
use super::shell::Shell;
use super::todo::Todo;
use super::web_search::WebSearch;
use crate::clients::mcp::Pool;
use crate::config::Key;
use crate::config::keys::{self, EditMode};
use crate::conversation::message::Message;
use crate::conversation::todo::Phase;
use crate::interfaces::tool::Tool;

pub struct Builtins {
    workspace: Arc<Workspace>,
    pub files: FileTools,
    todo: Arc<Todo>,
    browser: Arc<BrowserTool>,
    debug: Arc<DebugTool>,
    pub shell: Shell,
    pub eval: Arc<Eval>,
    pub computer: Arc<Computer>,
}

impl Builtins {
    pub fn new(workspace: Workspace, todos: Vec<Phase>, finished_jobs: mpsc::UnboundedSender<Message>) -> Self {
        let workspace = Arc::new(workspace);
        let files = FileTools::new(workspace.clone());
        let shell = Shell::new(workspace.clone(), finished_jobs);
        let browser = Arc::new(BrowserTool::new(workspace.clone()));
        let computer = Arc::new(Computer::new(workspace.settings.clone()));
        let eval = Arc::new(Eval::new(workspace.clone()));
        let debug = Arc::new(DebugTool::new(workspace.clone()));
        Self { workspace, files, todo: Arc::new(Todo::new(todos)), shell, eval, browser, debug, computer }
    }

    /// `None` if `only` names none of them.
    pub fn mcp(&self, pool: Arc<Pool>, only: Option<&[String]>) -> Option<Arc<McpTools>> {
        McpTools::new(pool, self.workspace.clone(), only)
    }

    pub fn todos(&self) -> Vec<Phase> {
        self.todo.phases()
    }

    pub fn replace_todos(&self, todos: Vec<Phase>) {
        self.todo.replace(todos);
    }

    /// The tools as the model `provider/id` gets them. `ask` needs somebody to answer.
    pub fn for_model(&self, model: &str, interactive: bool) -> Vec<Arc<dyn Tool>> {
        let mut tools = self.files.tools(self.edit_mode(model));
        tools.extend([self.shell.bash(), self.todo.clone(), self.shell.jobs()]);
        tools.extend(self.files.code_tools(self.edit_mode(model)));
        if !self.eval.languages().is_empty() {
            tools.push(self.eval.clone());
        }
        tools.push(self.browser.clone());
        tools.push(self.debug.clone());
        tools.push(Arc::new(WebSearch(self.workspace.clone())));
        if interactive {
            tools.push(Arc::new(Ask));
        }
        tools.retain(|tool| switch_of(tool.name()).is_none_or(|switch| self.workspace.settings.get(switch)));
        tools
    }

    fn edit_mode(&self, model: &str) -> EditMode {
        let settings = &self.workspace.settings;
        let variants = settings.get(keys::EDIT_MODEL_VARIANTS).into_iter();
        let matching = variants.filter(|(part, _)| model.to_lowercase().contains(&part.to_lowercase()));
        let most_specific = matching.max_by_key(|(part, _)| part.len());
        let chosen = most_specific.map(|(_, mode)| mode).or(settings.get(keys::EDIT_MODE));
        chosen.unwrap_or_else(|| usual_edit_mode(model))
    }
}

/// The families that Oh My Pi 18 has found to do better without line-anchored patches.
fn usual_edit_mode(model: &str) -> EditMode {
    const REPLACING: &[&str] =
        &["codex-spark", "deepseek", "glm-5.3-flash", "kimi", "mimo", "minimax", "moonshot", "step", "stepfun"];
    // A provider serves other makers' models too.
    let id = model.split_once('/').map_or(model, |(_, id)| id).to_lowercase();
    let is_word = |(at, family): (usize, &str)| {
        !id[..at].ends_with(char::is_alphabetic) && !id[at + family.len()..].starts_with(char::is_alphabetic)
    };
    let replaces = REPLACING.iter().any(|family| id.match_indices(family).any(is_word));
    if replaces { EditMode::Replace } else { EditMode::Hashline }
}

/// The setting that leaves a built-in tool out.
fn switch_of(tool: &str) -> Option<Key<bool>> {
    Some(match tool {
        "ask" => keys::ASK_ENABLED,
        "ast_edit" | "resolve" => keys::AST_EDIT_ENABLED,
        "ast_grep" => keys::AST_GREP_ENABLED,
        "bash" | "jobs" => keys::BASH_ENABLED,
        "browser" => keys::BROWSER_ENABLED,
        "debug" => keys::DEBUG_ENABLED,
        "glob" => keys::GLOB_ENABLED,
        "grep" => keys::GREP_ENABLED,
        "lsp" => keys::LSP_ENABLED,
        "todo" => keys::TODO_ENABLED,
        "web_search" => keys::WEB_SEARCH_ENABLED,
        _ => return None,
    })
}
