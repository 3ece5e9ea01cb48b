//! What the argument of `omp plugin install` names.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::built_in::{self, BuiltIn};
use super::git::Repository;
use super::marketplaces::{Marketplaces, offers};
use crate::base::dirs::Dirs;
use crate::discovery::manifest::has_ending;
use crate::discovery::plugins::{Plugin, PluginFolder, Release, is_package_name};

#[derive(Debug, PartialEq)]
pub enum Source {
    BuiltIn(&'static BuiltIn),
    Folder(PathBuf),
    Archive(PathBuf),
    /// `name@version`.
    Registry(String),
    /// Of a repository or a tarball.
    Address(String),
    Marketplace {
        name: String,
        marketplace: String,
    },
}

pub struct Request {
    pub source: Source,
    /// From `name[a,b]`. `None` for the default ones.
    pub features: Option<Vec<String>>,
}

impl Request {
    /// A bare word is a name on npm, even if a folder here has it.
    pub fn parse(written: &str, dirs: &Dirs) -> Result<Self> {
        let (written, features) = split_features(written.trim(), dirs);
        if let Some(name) = written.strip_prefix(built_in::PREFIX) {
            return Ok(Self { source: Source::BuiltIn(BuiltIn::named(name)?), features });
        }
        if let Some(source) = in_marketplace(written, dirs)? {
            return Ok(Self { source, features });
        }
        let written = written.strip_prefix("npm:").unwrap_or(written);
        let local = written.strip_prefix("file://").or(written.strip_prefix("file:"));
        let is_address = local.is_none() && written.contains(':') && !Path::new(written).is_absolute();
        let (name, version) =
            written.rsplit_once('@').filter(|(name, _)| !name.is_empty()).unwrap_or((written, "latest"));
        let is_archive = has_ending(Path::new(written), &["tgz", "gz", "tar"]);
        let path = dirs.resolve(local.unwrap_or(written));
        let source = match () {
            () if is_address => {
                ensure!(written.starts_with(char::is_alphabetic), "`{written}` is no address");
                Source::Address(written.into())
            }
            () if is_package_name(name) && !is_archive => Source::Registry(format!("{name}@{version}")),
            () if written.is_empty() => bail!("Name a package on npm, a folder or a tarball"),
            () if path.is_dir() => Source::Folder(path),
            () if path.is_file() && is_archive => Source::Archive(path),
            () if path.is_file() => bail!("{written} is not a package. Load a lone module with `omp -e {written}`"),
            () if Repository::parse(written).is_some() => {
                bail!("There is no folder {written}. For a marketplace, run `omp plugin marketplace add {written}`")
            }
            () => bail!("There is no folder or tarball {written}, and it is no name of a package on npm"),
        };
        Ok(Self { source, features })
    }

    /// For the newest of what came from a marketplace.
    pub fn again(plugin: &Plugin, release: &Release) -> Self {
        let source = Source::Marketplace { name: plugin.name.clone(), marketplace: release.marketplace.clone() };
        Self { source, features: plugin.features.clone() }
    }
}

/// A name that a marketplace offers, or that is built in, is never taken for a stranger's package on npm.
fn in_marketplace(written: &str, dirs: &Dirs) -> Result<Option<Source>> {
    let (name, marketplace) = written.split_once('@').unwrap_or((written, ""));
    if !is_package_name(name) {
        return Ok(None);
    }
    let known = Marketplaces::of_user(dirs).list()?;
    if known.iter().any(|known| known.name.eq_ignore_ascii_case(marketplace)) {
        return Ok(Some(Source::Marketplace { name: name.into(), marketplace: marketplace.into() }));
    }
    let (offers, _) = offers(dirs, None)?;
    let offered = offers.iter().find(|offer| offer.id.starts_with(&format!("{name}@")));
    let of_marketplace = offered.map(|offer| format!("{} from its marketplace", offer.id));
    let is_from_npm = |plugin: &Plugin| plugin.name == name && plugin.is_from_package_manager();
    let is_version = marketplace.starts_with(|c: char| !c.is_alphabetic());
    if let Some(rival) = of_marketplace.or(BuiltIn::named(name).ok().map(BuiltIn::id))
        && !is_version
        && !PluginFolder::of_user(dirs).plugins()?.iter().any(is_from_npm)
    {
        bail!("Say which you mean: {rival}, or npm:{written}");
    }
    Ok(None)
}

fn split_features<'a>(written: &'a str, dirs: &Dirs) -> (&'a str, Option<Vec<String>>) {
    match written.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')) {
        Some((rest, list)) if !dirs.resolve(written).exists() => {
            (rest, Some(list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect()))
        }
        _ => (written, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_versions_addresses_and_paths_are_told_apart() {
        let folder = tempfile::tempdir().unwrap();
        let dirs = Dirs { cwd: folder.path().into(), home: folder.path().into(), agent: PathBuf::new() };
        std::fs::create_dir(dirs.cwd.join("here")).unwrap();
        std::fs::write(dirs.cwd.join("p.tgz"), "").unwrap();
        let parse = |written| Request::parse(written, &dirs).map(|request| request.source);
        assert_eq!(parse("here").unwrap(), Source::Registry("here@latest".into()));
        assert_eq!(parse("npm:@a/b@^1.2[x, y]").unwrap(), Source::Registry("@a/b@^1.2".into()));
        assert_eq!(parse("./here[*]").unwrap(), Source::Folder(dirs.cwd.join("here")));
        assert_eq!(parse("p.tgz").unwrap(), Source::Archive(dirs.cwd.join("p.tgz")));
        assert_eq!(parse("github:a/b#v1").unwrap(), Source::Address("github:a/b#v1".into()));
        for bad in ["", "--global", "--registry=http://x", "./gone", "gone.tgz", "a b"] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }
}
