//! Secrets stay out of requests, journals and exports, and providers' keys out of commands.

use std::fs;

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::home::Home;
use crate::support::server::{Api, Reply};
use crate::support::{bash, scripted};

const KEY: &str = "sk-test-0f3a9c77e1b2";
const PASSWORD: &str = "fake-hunter2-pw";

fn token() -> String {
    format!("ghp_{}", "FAKE00".repeat(6))
}

fn start(home: &Home, variables: &[(&str, &str)]) -> Driver {
    Driver::of(home, home.command(&["-p", "go", "--model", "chat/m"]).envs(variables.iter().copied()))
}

#[track_caller]
fn placeholder(text: &str) -> String {
    regex::Regex::new(r"\[secret:\w+:\w{12}\]")
        .unwrap()
        .find(text)
        .unwrap_or_else(|| panic!("none in {text}"))
        .as_str()
        .into()
}

#[track_caller]
fn assert_not_stored(home: &Home, secret: &str) {
    for entry in ignore::WalkBuilder::new(home.agent.join("sessions")).standard_filters(false).build() {
        let stored = fs::read_to_string(entry.unwrap().path()).unwrap_or_default();
        assert!(!stored.contains(secret), "{stored}");
    }
}

#[test]
fn commands_get_no_key_unless_it_is_passed_and_none_is_shown_or_stored() {
    let home = Home::new();
    home.configure("sandbox: {passEnv: [XAI_API_KEY]}\ntools: {artifactSpillThreshold: 1}");
    home.write("keys.txt", format!("a=1\nkey={KEY}\n"));
    let mut agent =
        start(&home, &[("GROQ_API_KEY", KEY), ("COPY", KEY), ("XAI_API_KEY", "xai-0123456789"), ("MINE", "mine")]);
    let mut bash = |command: &str, expected| agent.does("bash", json!({"command": command}), expected);
    bash("echo \"<$GROQ_API_KEY$COPY> $MINE ${#XAI_API_KEY} $XAI_API_KEY\"", "<> mine 14 [secret:XAI_API_KEY:");
    bash("seq 999; head -c 15 keys.txt; sleep 0.05; tail -c +16 keys.txt; seq 999", "artifact://");
    agent.does("grep", json!({"pattern": "key=", "path": "artifact://0"}), "key=[secret:GROQ_API_KEY:");
    agent.does("read", json!({"path": "keys.txt"}), "key=[secret:GROQ_API_KEY:");
    assert_not_stored(&home, KEY);
}

#[test]
fn variables_dotenv_files_and_private_keys_are_masked_by_default() {
    let (home, token) = (Home::new(), token());
    home.write(".env", format!("DB_PASSWORD={PASSWORD}\nPORT=8080\n"));
    home.write("apps/web/.env.local", "SESSION_SECRET=\"words of the lamp\"\n");
    let key = "-----BEGIN OPENSSH PRIVATE KEY-----\nFAKEKEYBODYFAKEKEYBODY\n-----END OPENSSH PRIVATE KEY-----\n";
    home.write(home.root.join(".ssh/id_ed25519"), key);
    let mut agent = start(
        &home,
        &[("GITHUB_TOKEN", &token), ("PGPASSWORD", "s3cr3t"), ("DATABASE_URL", "postgres://app:in-the-url-9@db/x")],
    );
    agent.does("bash", json!({"command": "env"}), "GITHUB_TOKEN=[secret:GITHUB_TOKEN:");
    agent.does(
        "bash",
        json!({"command": "test ${#GITHUB_TOKEN} = 40 && . ./.env && echo $DB_PASSWORD"}),
        "[secret:DB_PASSWORD:",
    );
    agent.does("bash", json!({"command": "cd apps/web && cut -d= -f2 .env*"}), "\"[secret:SESSION_SECRET:");
    agent.does("bash", json!({"command": "sed -n 2p ~/.ssh/id_ed25519"}), "[secret:PRIVATE_KEY:");
    agent.does("bash", json!({"command": "echo is $PGPASSWORD"}), "is [secret:PGPASSWORD:");
    agent.does("read", json!({"path": ".env"}), "2:PORT=8080");
    agent.does("read", json!({"path": "~/.ssh/id_ed25519"}), "3:-----END");
    for secret in [&token, PASSWORD, "in-the-url-9", "of the lamp", "FAKEKEYBODY"] {
        assert!(!agent.last.raw.contains(secret), "{secret}");
        assert_not_stored(&home, secret);
    }
    assert_eq!(agent.last.text().matches("stands for a secret that is kept from you").count(), 1);
}

#[test]
fn file_tools_put_the_value_back_and_other_calls_are_refused() {
    let home = Home::new();
    home.write("old.env", format!("DB_PASSWORD={PASSWORD}\n"));
    let mut agent = start(&home, &[]);
    let shown = agent.does("read", json!({"path": "old.env"}), "[secret:");
    let (mask, header) = (placeholder(&shown), shown.lines().next().unwrap().to_owned());
    agent.does("write", json!({"path": "new.yml", "content": format!("password: {mask}\n")}), &mask);
    agent.does("edit", json!({"input": format!("{header}\nPUT 1.=1:\n+PG_PASSWORD={mask}")}), "PG_PASSWORD");
    agent.does("grep", json!({"pattern": format!("password: {mask}")}), "new.yml");
    assert_eq!(
        [home.read("new.yml"), home.read("old.env")],
        [format!("password: {PASSWORD}\n"), format!("PG_PASSWORD={PASSWORD}\n")]
    );

    agent.does("bash", json!({"command": format!("echo '{mask}' > leak")}), "Use the variable");
    agent.does("use", json!({"tool": "eval", "args": {"language": "py", "code": format!("'{mask}'")}}), "Not run");
    agent.does("read", json!({"path": format!("http://127.0.0.1:0/?{mask}")}), "Not run");
    agent.does("write", json!({"path": "leak", "content": "[secret:DB_PASSWORD:0123456789ab]"}), "cannot be put back");
    assert!(!home.project.join("leak").exists() && !agent.last.raw.contains(PASSWORD));
}

#[test]
fn a_placeholder_is_stable_and_can_be_edited_in_a_later_process() {
    let (home, token) = (Home::new(), token());
    home.configure("edit: {mode: replace}");
    home.write("ci.sh", format!("gh auth {token} # old\n"));
    let mask = placeholder(&start(&home, &[]).does("read", json!({"path": "ci.sh"}), "gh auth [secret:"));
    let edit = json!({"path": "ci.sh", "old_string": format!("{mask} # old"), "new_string": format!("'{mask}'")});
    start(&home, &[]).does("edit", edit, "Changed");
    assert_eq!(home.read("ci.sh"), format!("gh auth '{token}'\n"));
}

#[test]
fn attachments_stdin_and_instructions_are_masked_for_every_api() {
    for api in Api::ALL {
        let (home, server) = scripted([Reply::text("Done.")]);
        home.write("conf.txt", format!("key {KEY}\n"));
        home.write(".env", format!("DB_PASSWORD={PASSWORD}\n"));
        home.write("AGENTS.md", format!("Log in with {PASSWORD}."));
        home.run_with_stdin(&["-p", "--model", api.model(), "@conf.txt", "look"], token()).succeeds();
        let sent = &server.requests()[0].raw;
        for secret in [KEY, PASSWORD, &token()] {
            assert!(!sent.contains(secret) && sent.contains("Log in with [secret:"), "{api:?} {secret}");
            assert_not_stored(&home, secret);
        }
    }
}

#[test]
fn a_session_that_holds_secrets_is_masked_when_it_is_resumed_or_exported() {
    let token = token();
    let replies = [
        bash(&format!("echo {token}")).thinking(format!("It is {token}.")),
        Reply::text(&token),
        Reply::text("Again."),
    ];
    let (home, server) = scripted(replies);
    home.configure("secrets: {enabled: false}");
    home.run(&["-p", "--model", "messages/m", &format!("use {token}")]).succeeds();
    assert_eq!(server.requests()[1].tool_results(), [token.as_str()]);

    home.configure("");
    home.run(&["-p", "-c", "more"]).succeeds();
    home.run(&["--export", home.journals()[0].to_str().unwrap(), "page.html"]).succeeds();
    for text in [&server.requests()[2].raw, &home.read("page.html")] {
        assert!(!text.contains(&token) && text.contains("[secret:"), "{text}");
    }
}

#[test]
fn every_stored_credential_is_a_secret() {
    let home = Home::new();
    let stored = ["login-key-0451", "oauth-access-0451", "oauth-refresh-0451", "mcp-token-0451", "other-profile-0451"];
    home.write(home.agent.join("keys.json"), json!({"groq": stored[0]}).to_string());
    let database = rusqlite::Connection::open(home.agent.join("agent.db")).unwrap();
    let table =
        "CREATE TABLE auth_credentials (id INTEGER PRIMARY KEY, provider, credential_type, data, disabled_cause)";
    database.execute(table, []).unwrap();
    let data = json!({"access": stored[1], "refresh": stored[2], "email": "me@host.test"}).to_string();
    database.execute("INSERT INTO auth_credentials VALUES (1, 'anthropic', 'oauth', ?, NULL)", [data]).unwrap();
    home.write(
        home.agent.join("mcp-tokens/a.json"),
        json!({"token_response": {"access_token": stored[3]}}).to_string(),
    );
    home.write(
        home.root.join(".omp/profiles/work/agent/models.yml"),
        format!("providers: {{a: {{apiKey: {}}}}}", stored[4]),
    );
    home.write("all.txt", stored.join("\n") + "\nme@host.test");
    let shown = start(&home, &[]).does("read", json!({"path": "all.txt"}), "me@host.test");
    assert!(!shown.contains("0451"), "{shown}");
}

#[test]
fn secrets_yml_is_followed_and_a_broken_one_stops_the_start() {
    let home = Home::new();
    let own = "- {type: plain, content: lamp oil, friendlyName: Fuel kind}\n- {type: regex, content: '/WICK-\\d+/i'}\n";
    home.write(home.agent.join("secrets.yml"), own);
    home.write(".omp/secrets.yml", "- {type: plain, content: db.corp, mode: replace, replacement: the-host}\n");
    home.write("notes.txt", "lamp oil, wick-17, db.corp\n");
    let mut agent = start(&home, &[]);
    let shown = agent.does("read", json!({"path": "notes.txt"}), "1:[secret:FUEL_KIND:");
    assert!(shown.contains(", [secret:LISTED:") && shown.ends_with(", the-host"), "{shown}");
    agent.does("write", json!({"path": "notes.txt", "content": "the-host\n"}), "cannot be put back");

    home.write(".omp/secrets.yml", "- {type: regex, content: '(oil'}\n");
    let run = home.run(&["-p", "go"]).fails_with("secrets.yml: entry 1");
    assert!(!run.stderr.contains("oil") && home.run(&["doctor"]).stdout.contains("secrets.yml: entry 1"));
}

#[test]
fn a_stand_in_or_an_ordinary_variable_is_no_key() {
    let (home, server) = scripted([bash("echo d=$DISPLAY k=$GROQ_API_KEY h=$HOME"), Reply::text("Done.")]);
    let models =
        home.read(home.agent.join("models.yml")).replacen("test-key", "DISPLAY", 1).replacen("test-key", "HOME", 1);
    home.write(home.agent.join("models.yml"), models);
    let variables = [("DISPLAY", "localhost:10.0"), ("GROQ_API_KEY", "sk-no-key-required")];
    assert!(home.command(&["-p", "go", "--model", "gemini/m"]).envs(variables).output().unwrap().status.success());
    let expected = format!("d=localhost:10.0 k=sk-no-key-required h={}", home.root.display());
    assert!(server.requests()[1].raw.contains(&expected), "{}", server.requests()[1].raw);
}

#[test]
fn the_model_hears_of_pass_env_only_when_a_withheld_key_may_be_the_trouble() {
    let home = Home::new();
    home.write("check.sh", ": \"${OPENAI_API_KEY?}\"\n");
    home.write("sdk.sh", "echo 'No API key provided'; exit 1\n");
    let mut agent = start(&home, &[("OPENAI_API_KEY", "made-up-key-4711")]);
    for (command, is_told) in [("sh check.sh", true), ("sh sdk.sh", true), ("cat check.sh", false), ("exit 1", false)] {
        assert_eq!(
            agent.does("bash", json!({"command": command}), "").contains("sandbox.passEnv"),
            is_told,
            "{command}"
        );
    }
}

#[cfg(unix)]
#[test]
fn nobody_else_can_enter_what_omp_stores() {
    use std::os::unix::fs::PermissionsExt;

    let (home, _server) = scripted([bash("seq 100000"), Reply::text("Done.")]);
    let (root, elsewhere) = (home.root.join(".omp"), home.root.join("kept"));
    fs::create_dir(&elsewhere).unwrap();
    fs::set_permissions(&root, PermissionsExt::from_mode(0o755)).unwrap();
    home.run(&["-p", "go", "--session-dir", elsewhere.to_str().unwrap()]).succeeds();
    let mut closed: Vec<_> = fs::read_dir(&elsewhere).unwrap().map(|entry| entry.unwrap().path()).collect();
    closed.push(root);
    assert!(
        closed.len() == 3 && closed.iter().all(|path| path.metadata().unwrap().permissions().mode() & 0o077 == 0),
        "{closed:?}"
    );
}

#[test]
fn a_packages_dotenv_is_known_before_anything_shows_it() {
    let (home, server) = scripted([bash("sh show.sh"), Reply::text("Done."), Reply::text("Done.")]);
    home.write("packages/api/.env", "DB_PASSWORD=correcthorsebattery\n");
    home.write("show.sh", ". packages/api/.env; echo \"with $DB_PASSWORD\"");
    home.write(home.root.join("far/.env"), "SALT = Zq8vN3xK7mP2wR5tY9bL\n");
    home.run(&["-p", "go"]).succeeds();
    home.run(&["-p", "@~/far/.env", "look"]).succeeds();
    assert!(
        server.requests()[1].raw.contains("with [secret:DB_PASSWORD:")
            && server.requests()[2].raw.contains("[secret:SALT:")
    );
}

#[test]
fn a_path_with_a_secret_in_it_can_be_read() {
    let home = Home::new();
    home.write(home.agent.join("secrets.yml"), "- {type: plain, content: acme-corp}");
    home.write("acme-corp/a.txt", "inside");
    let mut agent = start(&home, &[]);
    let mask = placeholder(&agent.does("bash", json!({"command": "ls"}), "[secret:"));
    agent.does("read", json!({"path": format!("{mask}/a.txt")}), "1:inside");
    assert!(!agent.last.raw.contains("acme-corp"));
}
