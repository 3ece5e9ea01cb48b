//! What users' code returns is held to the limits of any tool's result.

use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::*;

use crate::config::{Settings, keys};
use crate::conversation::image;
use crate::conversation::message::Part;
use crate::session::Artifacts;

#[derive(Clone)]
pub struct Admission {
    pub settings: Arc<Settings>,
    pub artifacts: Arc<Artifacts>,
}

impl Admission {
    pub(super) async fn text(&self, text: String) -> Result<String> {
        self.artifacts.within_bounds("tool", text, self.settings.get(keys::ARTIFACT_SPILL_KB) << 10).await
    }

    /// The parts in `admitted` have been through this, or through a tool's own limits.
    pub(super) async fn parts(&self, parts: Vec<Part>, admitted: &[Part]) -> Result<Vec<Part>> {
        let mut content = Vec::new();
        for part in parts {
            content.push(match part {
                part if admitted.contains(&part) => part,
                Part::Text { text } => Part::text(self.text(text).await?),
                Part::Image(given) => {
                    let admit = move || image::admit(&BASE64_STANDARD.decode(given.data)?);
                    Part::Image(tokio::task::spawn_blocking(admit).await?.context("the image that it gave is invalid")?)
                }
            });
        }
        Ok(content)
    }
}
