//! Started in a package, the repository root's settings, guards and trust apply.

use sha2::{Digest, Sha256};

use super::*;

const IN_PACKAGE: &[&str] = &["--cwd", "packages/api"];

fn monorepo() -> Home {
    let home = Home::new();
    home.write("packages/api/x", "");
    home
}

#[test]
fn the_roots_guards_bind_beneath_nearer_settings() {
    let home = monorepo();
    home.write(
        ".omp/config.yml",
        "temperature: 0.5\ntopP: 0.5\nbash: {patterns: [{match: 'touch a*', approval: deny}]}",
    );
    home.write(
        "packages/api/.omp/config.yml",
        "temperature: 0.25\nbash: {patterns: [{match: 'touch b*', approval: deny}]}",
    );
    home.write(
        ".claude/settings.json",
        json!({"permissions": {"deny": ["Bash(touch c)", "Read(./top.txt)"]}}).to_string(),
    );
    home.write("top.txt", "HIDDEN");
    let calls = [shell("touch a"), shell("touch b"), shell("touch c"), shell("touch d"), read("../../top.txt")];
    let tried = attempt(&home, &[IN_PACKAGE, &["--model", "chat/plain"]].concat(), &calls);
    assert_eq!(
        ["a", "b", "c", "d"].map(|name| exists(&home, &format!("packages/api/{name}"))),
        [false, false, false, true]
    );
    let last = tried.requests.last().unwrap();
    assert!(last.body["temperature"] == 0.25 && last.body["top_p"] == 0.5 && !last.raw.contains("HIDDEN"));
}

#[test]
fn trust_holds_for_the_folder_that_it_was_given_for() {
    let home = monorepo();
    script(&home, ".omp/hooks/pre/all", "echo root >> ~/ran");
    script(&home, "packages/api/.omp/hooks/pre/all", "echo package >> ~/ran");
    let hooks_run = || {
        attempt(&home, IN_PACKAGE, &[shell("true")]);
        ran(&home)
    };
    assert!(hooks_run().is_empty());
    home.run(&["trust"]).succeeds();
    assert_eq!(hooks_run(), ["root"]);
    home.run(&[IN_PACKAGE, &["trust"]].concat()).succeeds();
    assert_eq!(hooks_run(), ["package", "root"]);
    script(&home, ".omp/hooks/pre/all", "echo changed >> ~/ran");
    assert_eq!(hooks_run(), ["package"]);
    home.run(&[IN_PACKAGE, &["trust", "--revoke"]].concat()).succeeds();
    assert!(hooks_run().is_empty());
}

#[test]
fn an_answer_of_format_1_holds_for_what_it_was_given_for() {
    let home = monorepo();
    let body = "#!/bin/sh\necho hook >> ~/ran\n";
    home.write(".omp/config.yml", "maxCost: 7\nsecrets: {enabled: false}");
    let hook = home.write(".omp/hooks/pre/all", body);
    let hashed = format!("{:?}{:?}{body}", ["maxCost = 7.0"], (&hook, Some(body.len())));
    let answer = json!({"folder": home.project, "trusted": true, "fingerprint": format!("{:x}", Sha256::digest(hashed)), "outside": []});
    let name = format!("{:x}.json", Sha256::digest(home.project.to_str().unwrap()));
    home.write(home.agent.join("trust").join(name), answer.to_string());
    for flags in [&[], IN_PACKAGE] {
        let tried = attempt(&home, flags, &[shell("true")]);
        says(&tried.run.stderr, &["ignored secrets.enabled."]);
        assert_eq!(ran(&home), ["hook"]);
    }
    home.write(".omp/config.yml", "maxCost: 8");
    attempt(&home, &[], &[shell("true")]);
    assert!(ran(&home).is_empty());
}
