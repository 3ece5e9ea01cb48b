use std::path::Path;

use anyhow::ensure;

use super::mentioned::MENTION_BYTES;
use super::*;
use crate::base::dirs::Dirs;
use crate::base::files;
use crate::conversation::message::Input;

struct Project {
    dirs: Dirs,
    _folder: tempfile::TempDir,
}

impl Project {
    fn with(contents: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, content) in contents {
            files::replace(&folder.path().join(name), content.as_bytes()).unwrap();
        }
        Self { dirs: Dirs { cwd: folder.path().into(), home: "/none".into(), agent: "/none".into() }, _folder: folder }
    }

    /// The prompt as it goes to the model, and the warnings.
    fn send(&self, typed: &str) -> (String, Vec<String>) {
        let mut input = Input { text: typed.into(), images: Vec::new() };
        let check = |path: &Path| {
            ensure!(!path.ends_with("denied"), "a rule denies it");
            Ok(())
        };
        let warnings = mentioned(typed, &mut input, &self.dirs, check);
        (input.text, warnings)
    }
}

const FIVE: &str = "one\ntwo\nthree\nfour\nfive\n";

#[test]
fn mentions_attach_each_fitting_file_once() {
    let large = "x".repeat(MENTION_BYTES + 1);
    let project =
        Project::with(&[("a.rs", "see @host"), ("b c", "two"), ("host", "no"), ("bin", "\0"), ("big", &large)]);
    let typed = "看@a.rs，(@a.rs), @\"b c\" me@host @nobody @. @bin @big!";
    let (sent, warnings) = project.send(typed);
    assert!(warnings.len() == 2 && warnings[0].starts_with("bin ") && warnings[1].contains("256 KiB"));
    assert_eq!(abridged(&sent), format!("{typed}\n[attached: a.rs, b c]"));
    assert_eq!(texts(&sent), [(project.dirs.resolve("a.rs"), "see @host"), (project.dirs.resolve("b c"), "two")]);
    assert!(project.send(&sent).0 == sent && sent.contains(">\nsee @host\n</file>\n"));
}

#[test]
fn lines_are_attached_however_they_are_written() {
    let large = format!("{FIVE}{}", "x".repeat(MENTION_BYTES));
    let project = Project::with(&[("a.rs", FIVE), ("b c.md", FIVE), ("big", &large)]);
    for (typed, label, lines) in [
        ("@a.rs:2-3", "a.rs:2-3", "two\nthree"),
        ("(@a.rs#L2-3).", "a.rs:2-3", "two\nthree"),
        ("@a.rs#L2-L3, then", "a.rs:2-3", "two\nthree"),
        ("@a.rs:2? @a.rs#L2", "a.rs:2", "two"),
        ("@a.rs:2:7: error", "a.rs:2", "two"),
        ("@a.rs:4-99 @a.rs:4-", "a.rs:4-5", "four\nfive"),
        ("@\"b c.md\":1-2.", "b c.md:1-2", "one\ntwo"),
        ("@\"b c.md#L5\"", "b c.md:5", "five"),
        ("看@big:1，", "big:1", "one"),
    ] {
        let (sent, warnings) = project.send(typed);
        assert_eq!(abridged(&sent), format!("{typed}\n[attached: {label}]"));
        assert!(warnings.is_empty() && sent.contains(&format!(">\n{lines}\n</file>\n")), "{sent} {warnings:?}");
        assert_eq!(paths(&sent).len(), 1);
        // A part must not pass for the file's whole text, which edits are checked against.
        assert_eq!(texts(&sent), []);
        assert_eq!(project.send(&sent).0, sent);
    }
}

#[cfg(unix)]
#[test]
fn a_name_that_looks_like_a_range_is_the_file_that_has_it() {
    let project = Project::with(&[("log", FIVE), ("log:2", "whole")]);
    assert_eq!(texts(&project.send("@log:2.").0), [(project.dirs.resolve("log:2"), "whole")]);
}

#[test]
fn a_folder_gives_the_names_in_it_that_may_be_seen() {
    let names = ["src/b.rs", "src/a/deep.rs", "src/denied", "src/out.o"].map(|name| (name, ""));
    let project = Project::with(&[&names[..], &[("src/.gitignore", "*.o")]].concat());
    for typed in ["see @src/", "see @src/.", "see @src, please", "see @\"src/\""] {
        let (sent, warnings) = project.send(typed);
        assert!(warnings.is_empty() && sent.contains("entries=\"3\">\n.gitignore\na/\nb.rs\n</file>"), "{sent}");
        assert_eq!(abridged(&sent), format!("{typed}\n[attached: src/]"));
        assert_eq!(texts(&sent), []);
    }
}

#[test]
fn a_mention_that_attaches_nothing_says_why() {
    let project = Project::with(&[("src/main.rs", FIVE), ("Makefile", ""), ("denied", FIVE)]);
    for (typed, reason) in [
        ("@gone.py, @gone.py", "gone.py is mentioned but not attached: there is no such file or folder."),
        ("@src/mian.rs:3", "Did you mean src/main.rs?"),
        ("@Makefle", "Did you mean Makefile?"),
        ("@src/nothing", "no such file"),
        ("@docs/", "no such file"),
        ("@\"my notes.md\"", "no such file"),
        ("@src/main.rs:9-12", "it has 5 lines, so there is no line 9"),
        ("@src/main.rs:99999999999999999999999", "it has 5 lines"),
        ("@src/main.rs:0", "counted from 1"),
        ("@src/main.rs#L4-L2", "ends before it starts"),
        ("@src:4", "a folder has no lines"),
        ("@denied:1-2", "a rule denies it"),
    ] {
        let (sent, warnings) = project.send(typed);
        assert!(sent == typed && warnings.len() == 1 && warnings[0].contains(reason), "{typed}: {warnings:?}");
    }
    let many: String = (0..50).map(|number| format!("@gone{number}.rs ")).collect();
    assert_eq!(project.send(&many).1.len(), 6);
}

#[test]
fn other_uses_of_the_sign_pass_in_silence() {
    let project = Project::with(&[("test/a.rs", ""), ("tests/a.rs", ""), ("LICENCE", "")]);
    for typed in [
        "write to ann@example.rs or @alice.smith, cc @bob at @10:30",
        "@pytest.fixture\n@app.route(\"/a.html\")\n@mock.patch('a.py')\ndef f(): return a @ b",
        "class A {\n    @test\n    @Override\n}",
        "/**\n * @license MIT\n * @test\n */",
        "npm i @types/node @babel/core@7.1.0 @scope/pkg",
        "import a from '@scope/pkg/a.js'\nimport b from \"@/lib/b.ts\"",
        "at node_modules/@scope/pkg/a.js:3:1, see `@gone.rs`",
        "```\n@gone.rs @test\n```",
        "@@ -1,2 +1,2 @@ @ @/ @media @tested",
        "NSString *name = @\"a.txt\";",
    ] {
        assert_eq!(project.send(typed), (typed.into(), Vec::new()));
    }
}
