//! The words that `omp plugin` and `/plugins` take.

use clap::Subcommand;

use crate::discovery::Scope;

#[derive(Subcommand)]
pub enum Action {
    /// Install or update from a marketplace, npm, a tarball or a repository; a folder is linked
    Install(Install),
    /// Use a folder in place, as you work on it
    Link {
        #[arg(default_value = ".")]
        folder: String,
    },
    /// Show what is installed
    #[command(alias = "installed")]
    List,
    /// Show what your marketplaces offer
    Discover { marketplace: Option<String> },
    /// Fetch the marketplaces again, and install anew what came from them
    #[command(alias = "update")]
    Upgrade {
        /// Only this plugin
        name: Option<String>,
        #[command(flatten)]
        within: Within,
    },
    /// Remove plugins; a linked folder stays
    #[command(alias = "uninstall")]
    Remove {
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
        #[command(flatten)]
        within: Within,
    },
    /// Switch a plugin on
    Enable {
        name: String,
        #[command(flatten)]
        within: Within,
    },
    /// Switch a plugin off, and keep it
    Disable {
        name: String,
        #[command(flatten)]
        within: Within,
    },
    /// Add, list, update or remove marketplaces
    Marketplace {
        #[command(subcommand)]
        action: Option<MarketplaceAction>,
    },
    /// Name each part of a plugin that does not work
    Doctor {
        /// Install again what is missing, and forget dead links
        #[arg(long)]
        fix: bool,
    },
}

#[derive(clap::Args, Default)]
pub struct Install {
    /// NAME@MARKETPLACE, the built-in omp:pom, npm's NAME[@VERSION], a path or an address; add `[a,b]` to choose features
    #[arg(required = true, value_name = "PLUGIN")]
    pub plugins: Vec<String>,
    #[command(flatten)]
    pub within: Within,
    /// Show what a marketplace's plugin would bring and run, and install nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Oh My Pi needs this to install a plugin again, which we always do.
    #[arg(long, hide = true)]
    pub force: bool,
}

#[derive(clap::Args, Clone, Copy, Default)]
pub struct Within {
    /// For all your projects, or for this one
    #[arg(long, value_enum)]
    pub scope: Option<Scope>,
}

#[derive(Subcommand)]
pub enum MarketplaceAction {
    /// Add one
    Add {
        /// A folder, a git address, owner/repo on GitHub, or the URL of a marketplace.json
        source: String,
    },
    /// Show those that you have added
    List,
    /// Fetch their catalogues again; installed plugins stay as they are
    Update { name: Option<String> },
    /// Forget one; plugins that came from it stay
    #[command(alias = "rm")]
    Remove { name: String },
}

impl Action {
    /// Whether it has a result for each of any number of things that the user need not name.
    pub fn is_for_many(&self) -> bool {
        matches!(self, Self::Upgrade { .. } | Self::Marketplace { action: Some(MarketplaceAction::Update { .. }) })
    }

    pub fn only_looks(&self) -> bool {
        matches!(
            self,
            Self::List
                | Self::Discover { .. }
                | Self::Doctor { fix: false }
                | Self::Marketplace { action: None | Some(MarketplaceAction::List) }
        )
    }
}
