//! The certificate authorities that the user trusts beside the system's.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use reqwest::Certificate;

use super::environment;
use crate::base::files::read_text;

pub const VARIABLE: &str = "NODE_EXTRA_CA_CERTS";

/// What the variable holds. Node takes only a file, and omp 18 the certificates themselves as well.
pub enum Bundle {
    File(PathBuf),
    Inline(String),
}

impl Bundle {
    pub fn of_user() -> Option<Self> {
        let value = environment::get(VARIABLE)?;
        if value.contains("-----BEGIN") {
            return Some(Self::Inline(value.replace("\\n", "\n")));
        }
        // No shell has expanded a path in an `.env` file.
        let in_home = value.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        Some(Self::File(in_home.unwrap_or_else(|| value.into())))
    }
}

/// None if the variable is not set. An error is one message, since some callers show only the innermost cause.
pub fn extra() -> Result<Vec<Certificate>> {
    let (subject, pem) = match Bundle::of_user() {
        None => return Ok(Vec::new()),
        Some(Bundle::Inline(pem)) => (VARIABLE.to_owned(), pem),
        Some(Bundle::File(path)) => {
            let subject = format!("{VARIABLE} names {}, which", path.display());
            match read_text(&path) {
                Ok(Some(pem)) => (subject, pem),
                Ok(None) => bail!("{subject} does not exist. Correct or unset it"),
                Err(error) => bail!("{subject} cannot be read ({}). Correct or unset it", error.root_cause()),
            }
        }
    };
    match Certificate::from_pem_bundle(pem.as_bytes()) {
        Ok(certificates) if certificates.is_empty() => Err(anyhow!(
            "{subject} holds no certificate in PEM form. `openssl x509 -inform der -in FILE` converts a binary one"
        )),
        Ok(certificates) => Ok(certificates),
        Err(_) => Err(anyhow!("{subject} holds a certificate that is damaged or cut short. Export it again")),
    }
}
