//! Imports, front matter and scripts' headers that nobody would write.

use std::fs;

use super::*;
use crate::base::fuzz;

/// Puts each input in every one of `paths`, and discovers the project.
fn discover_with(paths: &[&str], samples: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let home = dunce::canonicalize(folder.path()).unwrap();
    let dirs = Dirs { cwd: home.join("project"), agent: home.join(".omp/agent"), home };
    fs::create_dir_all(dirs.cwd.join(".git")).unwrap();
    for path in paths {
        fs::create_dir_all(dirs.resolve(path).parent().unwrap()).unwrap();
    }
    fuzz::run(samples, |input| {
        for path in paths {
            fs::write(dirs.resolve(path), input).unwrap();
        }
        let knowledge = Knowledge::gather(&dirs, Arc::default(), Trust::default(), &Choices::default());
        assert!(knowledge.chain.iter().map(|link| link.text.len()).sum::<usize>() <= knowledge.budget());
        drop((knowledge.warnings(&dirs), knowledge.as_json(&dirs)));
    });
}

#[test]
fn fuzzed_imports_stay_within_the_budget() {
    let sample =
        "# Rules\nSee @a.md, @./docs/b.md. and @~/project/AGENTS.md\n`@a.md` a@b\n```\n@a.md\n```\n- @../a.md!\n";
    discover_with(&["AGENTS.md", "a.md", "docs/b.md"], &[sample]);
}

#[test]
fn fuzzed_front_matter_costs_only_its_file() {
    let samples = [
        "---\nname: a\ndescription: Use when: x\nglobs: [*.ts, \"{a,b}/**\"]\nalwaysApply: yes\n---\nBody $1\n",
        "---\ndescription: >\n  one\n  two\ntools:\n  - read\n  - 'grep'\nspawns: \"*\"\nmodel: &m a/b\nx: *m\n---\nBody\n",
        "---\ncondition: [\"a(b|c)+\"]\nastCondition: f($A)\nscope: tool:edit(*.rs), text\nthinkingLevel: 3\n---\nBody\n",
        "#!/bin/sh\n# description: Counts\n# timeout: 5\n# approval: read\n# parameters:\n#   path: {type: string}\nwc\n",
    ];
    let paths = [
        ".omp/rules/a.md",
        ".omp/skills/a/SKILL.md",
        ".omp/agents/a.md",
        ".omp/commands/a.md",
        "~/.omp/agent/tools/a.sh",
    ];
    discover_with(&paths, &samples);
}
