//! Commands are judged by their parse.

use super::*;

#[test]
fn a_rule_sees_through_wrappers_and_takes_quoted_text_for_text() {
    let home = Home::new();
    stub(&home, "lamp");
    let rules = "[{match: 'lamp push *', approval: prompt}, {match: 'lamp install*', approval: deny}, {match: 'lamp *', approval: allow}]";
    home.configure(&format!("tools: {{approvalMode: write}}\nbash: {{patterns: {rules}}}"));
    let lines = [
        "lamp push",
        "timeout 60 lamp install wick",
        "lamp show $(lamp install)",
        "lamp commit -m \"fix(wick): a; b\" | head",
    ];
    attempt(&home, &[], &lines.map(shell));
    assert_eq!(ran(&home), ["lamp commit -m fix(wick): a; b"]);
    attempt(
        &home,
        &["--yolo"],
        &["env A=1 lamp install", "echo x | xargs lamp install", "bash -c 'lamp push'", "lamp list"].map(shell),
    );
    assert_eq!(ran(&home), ["lamp list"]);
}

#[test]
fn what_undo_cannot_take_back_is_denied_until_a_mode_is_chosen() {
    let home = Home::new();
    ["rm", "git"].iter().for_each(|name| stub(&home, name));
    let lines = ["cd ~ && rm -rf notes", "rm -rf .git", "git push --force", "rm -rf build", "git push"].map(shell);
    says(&attempt(&home, &[], &lines).run.stderr, &["undo cannot take that back"]);
    assert_eq!(ran(&home), ["rm -rf build", "git push"]);
    attempt(&home, &["--yolo"], &lines);
    assert_eq!(ran(&home).len(), 5);
}

#[test]
fn always_ask_asks_before_a_web_request() {
    let (home, site) = (Home::new(), site());
    let page = [read(&format!("{}/page", site.url()))];
    says(&attempt(&home, &["--approval-mode", "always-ask"], &page).results[0], &["needs approval"]);
    assert!(site.visits().is_empty());
    says(&attempt(&home, &["--approval-mode", "write"], &page).results[0], &["the page"]);
}

#[test]
fn the_usual_spellings_of_an_act_are_all_the_same_act() {
    let home = Home::new();
    for name in ["rm", "kubectl", "psql", "rsync"] {
        stub(&home, name);
    }
    home.write(home.root.join("other/a"), "");
    let rules = "[{match: 'Bash(kubectl delete *)', approval: deny}, {match: '*DROP TABLE*', approval: deny}, {match: 'rm -rf keep*', approval: deny}]";
    home.configure(&format!("bash: {{patterns: {rules}}}"));
    let stopped = [
        "kubectl -n prod delete pod a",
        "psql <<EOF\nDROP TABLE a;\nEOF",
        "rm -r -f keep",
        "find ~/other -type f -exec rm {} +",
        "find ~/other -type f | xargs rm -f",
        "rsync -a --delete empty/ ~/other/",
    ];
    attempt(&home, &[], &stopped.map(shell));
    assert_eq!(ran(&home), [""; 0]);
    let passed =
        ["kubectl get pod delete", "rsync -a --delete a/ ./", "cd \"$(git rev-parse --show-toplevel)\"; rm -rf dist"];
    attempt(&home, &[], &passed.map(shell));
    assert_eq!(ran(&home).len(), 3);
}
