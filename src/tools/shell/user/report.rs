//! All that an rc file has defined, as the shell reports it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

/// Linux starts no program with a variable of 128 KiB.
const LONGEST_EXPORT: usize = 120 << 10;

/// What `read.bash` or `read.zsh` has written.
#[derive(Default)]
pub struct Report {
    pub builtins: HashSet<String>,
    pub exports: BTreeMap<String, String>,
    pub variables: BTreeMap<String, String>,
    /// The statement that declares each.
    pub arrays: BTreeMap<String, String>,
    /// The whole definition of each.
    pub functions: BTreeMap<String, String>,
    pub aliases: BTreeMap<String, String>,
    /// Those that the functions were written for.
    pub options: Vec<String>,
    /// Where zsh finds the functions that it loads on first use.
    pub function_path: Option<String>,
    /// The names of what is too long, or not UTF-8.
    pub unusable: BTreeSet<String>,
    pub has_ended_early: bool,
}

impl Report {
    /// `None` unless it is complete.
    pub fn parse(records: &[u8]) -> Option<Self> {
        let mut report = Self::default();
        let fields: Vec<_> = records.split(|&byte| byte == 0).collect();
        for record in fields.chunks_exact(3) {
            let name = String::from_utf8_lossy(record[1]).into_owned();
            let Ok(value) = String::from_utf8(record[2].to_vec()) else {
                report.unusable.insert(name);
                continue;
            };
            match record[0] {
                b"builtin" => _ = report.builtins.insert(name),
                b"export" if value.len() > LONGEST_EXPORT => _ = report.unusable.insert(name),
                b"export" => _ = report.exports.insert(name, value),
                b"variable" => _ = report.variables.insert(name, value),
                b"array" => _ = report.arrays.insert(name, value),
                b"function" => _ = report.functions.insert(name, value),
                b"alias" => _ = report.aliases.insert(name, value),
                b"quoted-alias" => {
                    let text = value.split_once("='")?.1.strip_suffix("'\n")?;
                    report.aliases.insert(name, text.replace(r"'\''", "'"));
                }
                b"option" => report.options.push(name),
                b"search" => report.function_path = Some(value),
                b"end" => return Some(Self { has_ended_early: name == "early", ..report }),
                _ => return None,
            }
        }
        None
    }
}
