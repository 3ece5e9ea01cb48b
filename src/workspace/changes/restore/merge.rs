//! What one path becomes, given what a change left there, what is there now, and what is wanted.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use similar::TextMerge;

use crate::base::spelling::Spelling;
use crate::workspace::changes::store::{Id, Repository, Uncopied, Version, is_folder, is_like};

const CHANGED: &str = "it has changed since";
/// Merging takes time by the square of the lines that differ.
const MOST_MERGED_LINES: usize = 50_000;

impl Repository {
    /// What is at `path` now, in a form that can be compared with `other`.
    pub(super) fn version_like(
        &self,
        path: &Path,
        other: Option<Version>,
        spelling: &Spelling,
    ) -> Result<Option<Version>> {
        let Some(other) = other.and_then(Version::uncopied) else { return self.version_at(path, spelling) };
        Ok(Self::metadata_at(path, spelling)?.map(|now| Version::Uncopied(Uncopied::of(&now, other.reason))))
    }

    /// With whether later changes were merged into it.
    pub(super) fn three_way(
        &self,
        base: Option<Version>,
        now: Option<Version>,
        wanted: Option<Version>,
    ) -> Result<(Option<Version>, bool)> {
        let [base_attributes, own, wanted_attributes] = [base, now, wanted].map(|it| it.and_then(Version::attributes));
        let is_untouched = base_attributes.is_none() || base_attributes == own;
        let attributes = if is_untouched { wanted_attributes.or(own) } else { own };
        let mut is_merged = false;
        let version = match (base, now, wanted) {
            _ if is_like(now, base) => wanted,
            _ if is_like(now, wanted) => return Ok((now, false)),
            (
                Some(Version::File { mode: base_mode, blob: base, .. }),
                Some(Version::File { mode, blob, .. }),
                Some(Version::File { mode: wanted_mode, blob: wanted, .. }),
            ) => {
                is_merged = true;
                let mode = if mode == base_mode { wanted_mode } else { mode };
                Some(Version::File { mode, blob: self.merge(base, blob, wanted)?, attributes })
            }
            // A folder stays for its contents, and keeps a mode that it was given since.
            _ if is_folder(now) && is_folder(wanted) => now,
            _ if is_folder(now) && is_folder(base) => wanted,
            // A restore was cut off between removing the one kind and making the other.
            (Some(_), None, Some(_)) if is_folder(base) != is_folder(wanted) => wanted,
            (_, None, _) => bail!("it has been deleted since"),
            _ => bail!(CHANGED),
        };
        Ok((version.map(|version| version.with_attributes(attributes)), is_merged))
    }

    fn merge(&self, base: Id, now: Id, wanted: Id) -> Result<Id> {
        if base == wanted {
            return Ok(now);
        }
        if now == base || now == wanted {
            return Ok(wanted);
        }
        let text = |blob| {
            let text = self.objects.get(blob).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            text.filter(|text| !text.contains('\0') && text.lines().count() <= MOST_MERGED_LINES).context(CHANGED)
        };
        let [base, now, wanted] = [text(base)?, text(now)?, text(wanted)?];
        let merge = TextMerge::from_lines(&base, &now, &wanted);
        ensure!(!merge.is_conflicted(), "the same lines have changed since");
        self.objects.put_blob(merge.to_string().as_bytes())
    }
}
