//! Which of the statements that a line runs with `&` it also detaches, with `nohup`, `setsid` or `disown`.

use std::sync::LazyLock;
use std::time::Instant;

use regex::Regex;
use tree_sitter::Node;

use super::{TIME_LIMIT, grammar};
use crate::base::dirs::Dirs;
use crate::shell::Line;

const DETACHERS: [&str; 3] = ["nohup", "setsid", "disown"];
/// Anywhere else, `&` is arithmetic or part of something that the grammar could not read.
const SEQUENCES: &[&str] = &[
    "case_item",
    "command_substitution",
    "compound_statement",
    "do_group",
    "elif_clause",
    "else_clause",
    "if_statement",
    "program",
    "subshell",
];

#[derive(Debug, Default, PartialEq)]
pub struct Background {
    /// Whether it runs one of the three, be it inside `bash -c`.
    pub detaches: bool,
    /// Whether it leaves a statement in the background without them.
    pub has_plain: bool,
    /// The offset just past the `&` of each detached statement of the line itself. There are none if the grammar
    /// cannot read all of the line, since it may then have taken a here-document for statements.
    pub detached: Vec<usize>,
}

/// A statement that ends in `&`.
struct Job {
    end: usize,
    is_detached: bool,
    /// Whether the whole line was read without an error.
    is_certain: bool,
    /// The variable that holds its `$!`.
    variable: Option<String>,
}

impl Background {
    pub fn of(text: &str, dirs: &Dirs) -> Self {
        let jobs = jobs_of(text, dirs);
        let has_plain = |jobs: &[Job]| jobs.iter().any(|job| !job.is_detached);
        let detaches = runs_any(text, &DETACHERS, dirs);
        // The script of a `bash -c` is a passage of its own.
        let inner_has_plain = || Line::parse(text, dirs).passages.iter().any(|it| has_plain(&jobs_of(it, dirs)));
        Self {
            detaches,
            has_plain: has_plain(&jobs) || (detaches && jobs.is_empty() && inner_has_plain()),
            detached: jobs.iter().filter(|job| job.is_detached && job.is_certain).map(|job| job.end).collect(),
        }
    }

    /// A quick test that spares most lines the parse.
    pub fn may_detach(text: &str) -> bool {
        DETACHERS.iter().any(|name| text.contains(name))
    }
}

fn runs_any(text: &str, programs: &[&str], dirs: &Dirs) -> bool {
    let is_one = |program: &str| programs.contains(&program);
    Background::may_detach(text) && Line::parse(text, dirs).commands.iter().any(|it| it.program().is_some_and(is_one))
}

fn jobs_of(text: &str, dirs: &Dirs) -> Vec<Job> {
    let mut jobs: Vec<Job> = Vec::new();
    // The grammar cannot read an `&` behind the start of a here-document, so it is not shown one.
    static AFTER_DOCUMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)(<<.*[^&\n])&( *)$").expect("a valid pattern"));
    let parsed = grammar::respell(&AFTER_DOCUMENT.replace_all(text, "$1 $2"));
    let Some(tree) = grammar::tree(&parsed, Instant::now() + TIME_LIMIT) else { return jobs };
    let is_certain = !tree.root_node().has_error();
    let job = |statement: &str, end: usize| Job {
        end,
        is_detached: runs_any(statement, &["nohup", "setsid"], dirs),
        is_certain,
        variable: None,
    };
    let source = |node: Node| text.get(node.byte_range()).unwrap_or_default();
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        match node.kind() {
            "&" if node.parent().is_some_and(|parent| SEQUENCES.contains(&parent.kind())) => {
                jobs.push(job(node.prev_sibling().map_or("", source), node.end_byte()));
            }
            "heredoc_redirect" => {
                let opening = source(node).lines().next().unwrap_or_default().trim_end();
                if opening.ends_with('&') && !opening.ends_with("&&") {
                    jobs.push(job(
                        &text[node.parent().unwrap_or(node).start_byte()..node.start_byte()],
                        node.start_byte() + opening.len(),
                    ));
                }
            }
            "variable_assignment" => {
                if let Some((name, "$!" | "\"$!\"")) = source(node).split_once('=')
                    && let Some(job) = jobs.last_mut()
                {
                    job.variable = Some(name.into());
                }
            }
            "command" if node.child_by_field_name("name").is_some_and(|name| source(name) == "disown") => {
                let arguments: Vec<_> = node.children_by_field_name("argument", &mut node.walk()).map(source).collect();
                disown(&mut jobs, &arguments);
            }
            _ => {}
        }
        pending.extend(grammar::children(node).into_iter().rev());
    }
    jobs
}

fn disown(jobs: &mut [Job], arguments: &[&str]) {
    let (options, mut targets): (Vec<&str>, Vec<&str>) = arguments.iter().partition(|word| word.starts_with('-'));
    if targets.is_empty() {
        targets.push(if options.iter().any(|option| option.contains(['a', 'r'])) { "every job" } else { "%+" });
    }
    for target in targets {
        let target = target.replace(['"', '{', '}'], "");
        let index = match (target.as_str(), target.strip_prefix('%'), target.strip_prefix('$')) {
            ("$!" | "%+" | "%%" | "%", ..) => jobs.len().checked_sub(1),
            ("%-", ..) => jobs.len().checked_sub(2),
            (_, Some(number), _) => number.parse().ok().and_then(|number: usize| number.checked_sub(1)),
            (.., Some(name)) => jobs.iter().rposition(|job| job.variable.as_deref() == Some(name)),
            _ => None,
        };
        // Where the target cannot be told, it is better to leave too much, of which the user is told.
        for (at, job) in jobs.iter_mut().enumerate() {
            job.is_detached |= index.is_none_or(|index| index == at);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_background_statement_is_plain_or_detached() {
        let dirs = Dirs { cwd: "/".into(), agent: "/".into(), home: "/".into() };
        // `@` stands where a detached statement ends.
        for (marked, detaches, has_plain) in [
            ("a & echo 'nohup b &' disown", false, true),
            ("cd x && env A=1 nohup a >log 2>&1 &@ echo $((1 & 2))", true, false),
            ("a & setsid b | tee log &@\nc &", true, true),
            ("a & b &@ disown; c &", true, true),
            ("a &@ b & disown -h %1", true, true),
            ("a &@ first=$!; b & second=$!; disown \"${first}\"", true, true),
            ("a &@ b &@ disown -a; c &", true, true),
            ("for n in 1 2; do a &@ disown $!; done", true, false),
            ("(nohup a &@); (b &)", true, true),
            ("nohup sh -c 'a & b & wait' &@", true, false),
            ("nohup a <<'E' >log &@\nb &\nE\nc &", true, true),
            ("cat >start <<E\nnohup a <<F &\nF\nE\nc &", false, true),
            ("bash -c 'nohup a &'", true, false),
            ("bash -c 'nohup a & b &'", true, true),
        ] {
            let detached = marked.match_indices('@').enumerate().map(|(count, (at, _))| at - count).collect();
            let found = Background::of(&marked.replace('@', ""), &dirs);
            assert_eq!(found, Background { detaches, has_plain, detached }, "{marked}");
        }
    }
}
