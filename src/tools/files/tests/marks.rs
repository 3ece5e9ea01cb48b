//! What results put around a file's text stays out of files, and text that only looks like it does not.

use super::*;

const NOTE: &str = "is a note from a tool's result";
const CUT: &str = "was shown cut short";
const ROW: &str = "has a row number";

fn long_line() -> String {
    format!("DATA = {:?}\n", Vec::from_iter(0..3000))
}

fn last_line(text: &str) -> &str {
    text.lines().last().unwrap()
}

#[test]
fn a_cut_line_is_refused_by_every_tool() {
    let project = Project::with("a", long_line());
    let cut = project.rows("a")[2..].replace("DATA", "VALUES");
    refuses(project.edit("a", &format!("PUT 1.=1:\n+{cut}")), CUT);
    refuses(project.replace("a", "DATA", &cut), CUT);
    refuses(project.write("a", &cut), CUT);
    refuses(project.write("copy", &cut), CUT);
    for pattern in ["DATA", "1500", "2999"] {
        let found = project.grep(pattern, "a").unwrap();
        let row = found.lines().nth(1).unwrap().strip_prefix("*1:").unwrap();
        refuses(project.edit("a", &format!("PUT 1.=1:\n+{}", row.replace("DATA", "VALUES"))), CUT);
    }
    assert_eq!(project.text("a"), long_line());
}

#[test]
fn rows_are_refused_with_or_without_their_header() {
    let project = Project::with("a", "one\n    limit = 10\n");
    let rows = project.rows("a");
    for name in ["a", "copy"] {
        refuses(project.write(name, &rows), ROW);
        refuses(project.write(name, &(project.header("a") + "\nnew\n")), NOTE);
    }
    refuses(project.write("a", "1:ONE\n2:TWO\n"), ROW);
    refuses(project.edit("a", "PUT 1.=2:\n+2:    limit = 20"), ROW);
    refuses(project.replace("a", "one", "1:uno"), ROW);
    refuses(project.edit("a", "PUT >$:\n+*1:one"), ROW);
}

#[test]
fn footers_and_gaps_are_refused() {
    let project = Project::with("a", numbered(400));
    let raw = project.read("a:raw").unwrap();
    refuses(project.write("copy", &raw), NOTE);
    refuses(project.edit("a", &format!("PUT >$:\n+{}", last_line(&raw))), NOTE);
    project.read("a:1-2,9-10").unwrap();
    refuses(project.edit("a", "PUT 1.=10:\n+first\n+…\n+last"), NOTE);

    project.put("a.py", format!("def f():\n{}", "    x = 1\n".repeat(30)));
    let outline = project.read("a.py:outline").unwrap();
    let fold = outline.lines().find(|row| row.starts_with('…')).unwrap();
    refuses(project.edit("a.py", &format!("PUT 1.=31:\n+def g():\n+{fold}")), NOTE);
}

#[test]
fn a_notebook_stays_json() {
    let cell = json!({"cell_type": "code", "metadata": {}, "outputs": [], "source": ["print(1)"]});
    let notebook = format!("{:#}", json!({"cells": [cell], "metadata": {}, "nbformat": 4}));
    let project = Project::with("a.ipynb", &notebook);
    let cells = project.rows("a.ipynb");
    for content in [&*cells, "# %%\nprint(2)\n", "print(2)\n"] {
        refuses(project.write("a.ipynb", content), "Read a.ipynb:1- for the JSON");
    }
    refuses(project.write("new.ipynb", &cells), "is JSON");
    refuses(project.replace("a.ipynb", "\"cells\": [", "\"cells\": [\n# %% [code] cell:0\n"), "is JSON");
    refuses(project.write("a.py", &cells), NOTE);
    project.write("a.py", "# %% [markdown]\n# Title\n# %%\nprint(1)\n").unwrap();
    project.write("a.ipynb", &notebook.replace("print(1)", "print(2)")).unwrap();
}

#[test]
fn text_that_only_looks_like_a_mark_is_written() {
    let manual = "[src/lamp.py#8204]\n1:# minutes after dusk\n2:OFFSET = 10… [9 more bytes; read x:2@4001]\n…\n… 3-9\n\
                  [Showing lines 1-2 of 9. Continue with x:3]\n# %% [code] cell:1 lines 14-31\n[Page 2 of 9]\n";
    let project = Project::with("old.md", manual);
    project.write("new.md", manual).unwrap();
    project.read("old.md").unwrap();
    project.read("old.md:raw").unwrap();
    project.grep("more bytes", ".").unwrap();
    project.write("copy.md", manual).unwrap();
    project.write("old.md", &format!("Title\n{manual}{}", manual.replace("8204", "AAAA").replace("x:", "y:"))).unwrap();
    for source in
        [include_str!("marks.rs"), include_str!("../editing/marks.rs"), include_str!("../../../../docs/file-tools.md")]
    {
        project.write("ours", source).unwrap();
    }

    project.put("list", "first entry\nsecond entry\n");
    project.read("list").unwrap();
    project.write("report.md", "```\n1:first entry\n2:second entry\n```\n").unwrap();
    project.write("ids", "1:root\n2:daemon\n").unwrap();
    project.edit("ids", "PUT >$:\n+3:bin").unwrap();
    project.write("list", "1: one\n2:30 tea\n").unwrap();
    project.put("pyproject.toml", "[tool.ruff]\n");
    project.write("other.toml", &project.read("pyproject.toml:raw").unwrap()).unwrap();
}
