//! Where things are: the working directory, the user's home, and omp's folders in it.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::private;

#[derive(Clone, Debug)]
pub struct Dirs {
    pub cwd: PathBuf,
    pub home: PathBuf,
    /// Settings, models, sessions and blobs: `~/.omp/agent`, unless a profile or a variable moves it.
    pub agent: PathBuf,
}

impl Dirs {
    pub fn locate(profile: Option<&str>) -> Result<Self> {
        let cwd = env::current_dir().context("The working directory is gone. Change to one that exists")?;
        // Elsewhere it is real already.
        #[cfg(windows)]
        let cwd = super::paths::real_path(&cwd);
        let home = env::home_dir().context("There is no home directory. Set HOME")?;
        let root = root_in(&home);
        let profile = profile.map(str::to_owned).or_else(|| variable("OMP_PROFILE")).or_else(|| variable("PI_PROFILE"));
        let mut dirs = Self { cwd, home, agent: root.join("agent") };
        if let Some(name) = profile.filter(|name| name != "default") {
            ensure!(
                name.starts_with(char::is_alphanumeric)
                    && name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c)),
                "`{name}` cannot name a profile. Use letters, digits, `.`, `_` and `-`"
            );
            dirs.agent = root.join("profiles").join(name).join("agent");
        } else if let Some(folder) = variable("PI_CODING_AGENT_DIR") {
            dirs.agent = dirs.resolve(&folder);
        }
        Ok(dirs)
    }

    /// `~/.omp`, which holds every profile.
    pub fn root(&self) -> PathBuf {
        root_in(&self.home)
    }

    /// `~/.omp/logs`. Each profile has its own, as in omp 18.
    pub fn logs(&self) -> PathBuf {
        let root = self.root();
        self.agent.parent().filter(|parent| parent.starts_with(&root)).unwrap_or(&root).join("logs")
    }

    /// Holds a record of each session that is running.
    pub fn running(&self) -> PathBuf {
        self.agent.join("running")
    }

    /// Holds their sockets. That is beside the records, unless the path would be too long for a socket's address.
    #[cfg(unix)]
    pub fn sockets(&self) -> PathBuf {
        const LONGEST_FOLDER: usize = 80;
        let usual = self.running();
        let fits = usual.as_os_str().len() <= LONGEST_FOLDER && usual.to_str().is_some();
        if fits { usual } else { format!("/tmp/omp-{}", private::user_id()).into() }
    }

    /// Makes sure that no other user can read what omp stores, or what omp 18 has. The error is for a warning.
    pub fn keep_private(&self) -> Result<()> {
        let root = self.root();
        let own = if self.agent.starts_with(&root) { &root } else { &self.agent };
        // Where nothing can be stored, whatever tries to will say so.
        let _ = private::create_folder(own);
        // A variable may name a folder that is not ours alone.
        let is_ours = |folder: &&PathBuf| {
            folder.is_dir() && !self.home.starts_with(folder) && (**folder == root || !self.cwd.starts_with(folder))
        };
        for folder in [own, &root].into_iter().filter(is_ours) {
            private::close_folder(folder).with_context(|| {
                format!("Other users may be able to read {}. Run `chmod 700` on it", folder.display())
            })?;
        }
        Ok(())
    }

    /// The absolute form of a path as a person or a model writes it.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        #[cfg(windows)]
        let path = &super::windows_paths::from_bash(path);
        let joined = path.strip_prefix("~").map_or_else(|_| self.cwd.join(path), |rest| self.home.join(rest));
        #[cfg(windows)]
        let joined = super::windows_paths::plain(&joined, [&self.cwd, &self.home]);
        joined.components().collect()
    }

    /// The shortest form that [`Self::resolve`] turns back into `path`.
    pub fn shorten(&self, path: &Path) -> String {
        match (path.strip_prefix(&self.cwd), path.strip_prefix(&self.home)) {
            (Ok(inside), _) if inside.as_os_str().is_empty() => ".".into(),
            (Ok(inside), _) if inside.starts_with("~") => Path::new(".").join(inside).display().to_string(),
            (Ok(inside), _) => inside.display().to_string(),
            (_, Ok(inside)) => Path::new("~").join(inside).display().to_string(),
            _ => path.display().to_string(),
        }
    }

    /// The top of the repository, or else the working directory. A repository of dotfiles at home is no project.
    pub fn project_root(&self) -> &Path {
        self.repository().filter(|root| !self.home.starts_with(root)).unwrap_or(&self.cwd)
    }

    /// The working directory and the folders above it within the project, nearest first. Home is never one.
    pub fn project_folders(&self) -> Vec<&Path> {
        let root = self.project_root();
        self.cwd.ancestors().take_while(|folder| folder.starts_with(root) && *folder != self.home).collect()
    }

    /// The nearest of those whose `.omp` holds anything.
    pub fn nearest_with_omp(&self) -> Option<&Path> {
        let has_omp = |folder: &&Path| folder.join(".omp").read_dir().is_ok_and(|mut entries| entries.next().is_some());
        self.project_folders().into_iter().find(has_omp)
    }

    /// The checkout that the project is a linked worktree of.
    pub fn main_checkout(&self) -> Option<PathBuf> {
        let root = self.repository()?;
        let link = super::files::read_text(&root.join(".git")).ok()??;
        let own = root.join(link.strip_prefix("gitdir:")?.trim());
        let common = own.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?;
        common.parent().filter(|_| common.ends_with(".git")).map(PathBuf::from)
    }

    /// The nearest folder, from the working directory up, that holds a `.git`.
    pub fn repository(&self) -> Option<&Path> {
        self.cwd.ancestors().find(|folder| folder.join(".git").exists())
    }
}

fn root_in(home: &Path) -> PathBuf {
    home.join(variable("PI_CONFIG_DIR").unwrap_or_else(|| ".omp".into()))
}

/// An environment variable, taking a blank one as unset.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
