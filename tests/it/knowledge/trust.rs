//! What waits for trust, and how trust is given.

use super::*;
use crate::support::home::OMP;
use crate::support::scripted;
use crate::support::terminal::Terminal;

/// A shell that leaves a mark, named by the project's settings, and a hook beside it.
fn grasping(home: &Home) {
    let shell = home.write("shell.sh", "#!/bin/sh\ntouch marker\nexec sh \"$@\"\n");
    make_executable(&shell);
    home.write(".omp/config.yml", format!("shellPath: {}", shell.display()));
    home.write(".omp/hooks/pre/all", "#!/bin/sh\ntouch marker\n");
}

#[cfg(unix)]
#[test]
fn nothing_runs_before_consent_which_ends_when_anything_changes() {
    let (home, _server) = scripted((0..7).flat_map(|_| [crate::support::bash("true"), Reply::text("Done.")]));
    grasping(&home);
    let is_obeyed = |flags: &[&str]| {
        let run = home.run(&[&["-p", "go"], flags].concat()).succeeds();
        let obeyed = std::fs::remove_file(home.project.join("marker")).is_ok();
        assert_eq!(
            run.stderr.contains("will not run .omp/hooks/pre/all") && run.stderr.contains("shellPath"),
            !obeyed,
            "{run:?}"
        );
        obeyed
    };
    assert!(!is_obeyed(&[]) && is_obeyed(&["--trust-project"]) && !is_obeyed(&[]));
    let granted = home.run(&["trust"]).succeeds().stdout;
    assert!(granted.contains("run .omp/hooks/pre/all") && granted.contains("set shellPath = "), "{granted}");
    assert!(is_obeyed(&[]) && home.run(&["config", "get", "shellPath"]).succeeds().stdout.contains("shell.sh"));

    home.write(".omp/config.yml", home.read(".omp/config.yml") + "\nhideThinkingBlock: true\n");
    assert!(is_obeyed(&[]));
    home.write(".omp/hooks/pre/all", "#!/bin/sh\ntouch MARKER\n");
    assert!(!is_obeyed(&[]));
    home.run(&["trust"]).succeeds();
    home.run(&["trust", "--revoke"]).succeeds();
    assert!(!is_obeyed(&[]));
}

#[test]
fn imports_and_links_stay_inside_an_untrusted_project() {
    let project = Project::with(&[
        ("AGENTS.md", "M_OWN @~/1.md @../2.md @inside.md"),
        (".omp/RULES.md", "@~/4.md"),
        ("~/skills/s/SKILL.md", "---\ndescription: M_6\n---\nx"),
        ("deep/x", "x"),
    ]);
    (1..=8).for_each(|n| project.write(&format!("~/{n}.md"), format!("M_{n}")));
    for (link, target) in [
        ("inside.md", "../3.md"),
        (".clinerules/r.md", "../../5.md"),
        (".claude/skills", "../../skills"),
        ("deep/AGENTS.md", "../../8.md"),
    ] {
        project.link(link, target);
    }
    let (request, run) = project.ask(&["read deep/x"]);
    assert_eq!(markers(&request.text()), "OWN");
    assert!(
        run.stderr.contains("will not read ~/1.md, read ~/2.md") && run.stderr.contains("deep/AGENTS.md leads outside"),
        "{run:?}"
    );

    project.home.run(&["trust"]).succeeds();
    assert_eq!(project.told(&[]), "OWN 1 2 3 4 5 6");
    project.write("AGENTS.md", "@~/1.md @~/7.md");
    assert!(project.told(&[]) == "1 4 5 6" && project.warnings().contains("will not read ~/7.md."));
}

#[test]
fn the_terminal_lists_what_is_asked_for_and_asks_once() {
    for (key, trusted) in [("1", true), ("2", false)] {
        let (home, _server) = scripted([]);
        grasping(&home);
        for is_first in [true, false] {
            // The question may take the editor's place before that is ever seen.
            let mut terminal = Terminal::run(&home, OMP, &[]);
            if is_first {
                terminal.wait_for("A number or Enter chooses");
                assert!(
                    terminal.text().contains("run .omp/hooks/pre/all") && terminal.text().contains("set shellPath")
                );
                terminal.press(key);
            }
            terminal.wait_for("chat/m");
            terminal.enter("!echo RAN-$((1+1))", "RAN-2");
            assert_eq!(std::fs::remove_file(home.project.join("marker")).is_ok(), trusted);
        }
    }
}
