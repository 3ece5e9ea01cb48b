//! What the model can do: one file or folder a tool.

mod ask;
mod browser;
mod builtin;
mod computer;
mod debug;
mod eval;
mod files;
mod manual;
mod mcp;
mod shell;
mod todo;
mod toolbox;
mod web_search;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

pub use self::builtin::Builtins;
pub use self::computer::NAME as COMPUTER;
pub use self::files::{Authors, FileTools, patch_header, serve_extractor};
pub use self::manual::Manual;
pub use self::mcp::{Briefing, McpTools, McpUrl, is_mcp_name, parts_of};
pub use self::shell::{RcFiles, UserShell, left_running};
pub use self::toolbox::{Resolved, Toolbox, canonical_name};
use crate::base::dirs::Dirs;
use crate::clients::lsp::Pool;
use crate::config::Settings;
use crate::discovery::Servers;
use crate::interfaces::url::InternalUrls;
use crate::permissions::Rules;
use crate::session::Artifacts;
use crate::workspace::changes::Tracker;
use crate::workspace::sandbox::Sandbox;

/// What the tools of one session work in.
pub struct Workspace {
    pub dirs: Dirs,
    pub settings: Arc<Settings>,
    pub artifacts: Arc<Artifacts>,
    pub urls: InternalUrls,
    pub servers: Servers,
    pub language_servers: Arc<Pool>,
    /// The main agent's artifacts, whose `local://` all agents share.
    pub shared: Arc<Artifacts>,
    pub authors: Authors,
    pub isolation: Option<Isolation>,
    pub sandbox: Arc<Sandbox>,
    /// Approvals judge what a call names. These are for what it comes upon, as a search or a rename does.
    pub rules: Arc<Rules>,
    /// `None` for an agent that works in a copy of the workspace.
    pub changes: Option<Arc<Tracker>>,
    pub user_shell: UserShell,
}

/// The top folders of a repository and of the copy in which an agent works.
#[derive(Clone)]
pub struct Isolation {
    pub original: PathBuf,
    pub copy: PathBuf,
}

impl Workspace {
    async fn within_bounds(&self, tool: &'static str, whole: String, limit: usize) -> Result<String> {
        self.artifacts.within_bounds(tool, whole, limit).await
    }

    /// For tests and benchmarks: a workspace whose working directory and home are `folder`.
    pub fn scratch(folder: &std::path::Path, settings: Settings) -> Arc<Self> {
        let dirs = Dirs { cwd: folder.into(), home: folder.into(), agent: folder.join(".omp/agent") };
        let artifacts = Arc::new(Artifacts::beside(None).unwrap());
        Arc::new(Self {
            dirs,
            settings: settings.into(),
            urls: InternalUrls(vec![artifacts.clone()]),
            shared: artifacts.clone(),
            artifacts,
            servers: Servers::default(),
            language_servers: Arc::default(),
            authors: Authors::default(),
            isolation: None,
            sandbox: Arc::default(),
            rules: Arc::default(),
            changes: None,
            user_shell: UserShell::default(),
        })
    }
}
