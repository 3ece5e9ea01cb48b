//! Internal URLs such as `artifact://3`, which `read` and `grep` take wherever they take a path.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};

pub trait UrlResolver: Send + Sync {
    fn scheme(&self) -> &str;

    /// `target` is what follows `://`. This may block.
    fn resolve(&self, target: &str) -> Result<Resource>;
}

pub enum Resource {
    /// Read in pieces, since it may be very large.
    File(PathBuf),
    Text(String),
    /// Such as an image.
    Bytes(Vec<u8>),
}

#[derive(Clone, Default)]
pub struct InternalUrls(pub Vec<Arc<dyn UrlResolver>>);

impl InternalUrls {
    /// `None` when `url` has no scheme, or one that names a file or a web page.
    pub fn resolve(&self, url: &str) -> Option<Result<Resource>> {
        let (scheme, target) = url.split_once("://")?;
        let scheme = scheme.to_ascii_lowercase();
        if !scheme.bytes().all(|byte| byte.is_ascii_alphanumeric())
            || matches!(&*scheme, "http" | "https" | "file" | "local")
        {
            return None;
        }
        Some(match self.0.iter().find(|resolver| resolver.scheme() == scheme) {
            Some(resolver) => resolver.resolve(target),
            None => {
                let known: Vec<_> = self.0.iter().map(|resolver| format!("{}://", resolver.scheme())).collect();
                Err(anyhow!("There is no {scheme}:// scheme. Internal URLs start with {}.", known.join(", ")))
            }
        })
    }
}
