//! Language servers that are slow, stale, crashing, silent or not trusted. `real::servers` has well-behaved ones.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use tokio::sync::{Notify, watch};
use tower_lsp::lsp_types::*;
use tower_lsp::{Client, LanguageServer, LspService, jsonrpc};

use crate::support::driver::Driver;
use crate::support::home::{Home, wait_until};
use crate::support::server::Reply;

/// Finds fault with each line that starts with `bad`. A text that says `slow` waits for the gate, and `crash` ends it.
struct Picky {
    client: Client,
    gate: watch::Receiver<bool>,
    crash: Arc<Notify>,
    is_silent: bool,
}

impl Picky {
    async fn check(&self, uri: Url, version: i32, text: String) {
        if text.contains("crash") {
            return self.crash.notify_one();
        }
        // It goes no further until its own request is answered.
        let item = ConfigurationItem { scope_uri: None, section: Some("picky.word".into()) };
        let word = self.client.configuration(vec![item]).await.unwrap()[0].as_str().unwrap().to_owned();
        let fault = |line: usize, message: &str| {
            Diagnostic::new_simple(
                Range::new(Position::new(line as u32, 0), Position::new(line as u32, 1)),
                message.into(),
            )
        };
        if text.contains("slow") {
            self.client.publish_diagnostics(uri.clone(), Vec::new(), Some(version - 1)).await;
            self.gate.clone().wait_for(|is_open| *is_open).await.unwrap();
        }
        let faults = text.lines().enumerate().filter(|(_, line)| line.starts_with(&word));
        self.client
            .publish_diagnostics(uri.clone(), faults.map(|(line, text)| fault(line, text)).collect(), Some(version))
            .await;
        self.client.publish_diagnostics(uri, vec![fault(0, "stale")], Some(version - 1)).await;
    }
}

#[tower_lsp::async_trait]
impl LanguageServer for Picky {
    async fn initialize(&self, _: InitializeParams) -> jsonrpc::Result<InitializeResult> {
        if self.is_silent {
            std::future::pending::<()>().await;
        }
        let capabilities = ServerCapabilities {
            document_formatting_provider: Some(OneOf::Left(true)),
            text_document_sync: Some(TextDocumentSyncKind::FULL.into()),
            ..Default::default()
        };
        Ok(InitializeResult { capabilities, server_info: None })
    }

    async fn shutdown(&self) -> jsonrpc::Result<()> {
        Ok(())
    }

    async fn did_open(&self, DidOpenTextDocumentParams { text_document: it }: DidOpenTextDocumentParams) {
        self.check(it.uri, it.version, it.text).await;
    }

    async fn did_change(&self, mut params: DidChangeTextDocumentParams) {
        self.check(params.text_document.uri, params.text_document.version, params.content_changes.remove(0).text).await;
    }

    async fn did_save(&self, params: DidSaveTextDocumentParams) {
        let path = params.text_document.uri.to_file_path().unwrap();
        std::fs::copy(&path, path.with_extension("saved")).ok();
    }

    async fn hover(&self, _: HoverParams) -> jsonrpc::Result<Option<Hover>> {
        let (code, data) = (jsonrpc::ErrorCode::ServerError(-32802), Some(json!({"retriggerRequest": false})));
        Err(jsonrpc::Error { code, message: "Do not ask again".into(), data })
    }

    async fn formatting(&self, _: DocumentFormattingParams) -> jsonrpc::Result<Option<Vec<TextEdit>>> {
        let after_the_candle = Position::new(0, 2);
        Ok(Some(vec![TextEdit::new(Range::new(after_the_candle, after_the_candle), "!\n".into())]))
    }
}

struct Stage {
    home: Home,
    gate: watch::Sender<bool>,
    starts: Arc<AtomicUsize>,
    _runtime: tokio::runtime::Runtime,
}

impl Stage {
    /// The server runs in the test, and `omp` starts a pipe to it.
    fn new(is_silent: bool) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let pipe =
            format!("exec 3<>/dev/tcp/127.0.0.1/{}; cat <&0 >&3 & exec cat <&3", listener.local_addr().unwrap().port());
        let ((gate, opened), starts) = (watch::channel(false), Arc::new(AtomicUsize::new(0)));
        let counted = starts.clone();
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                counted.fetch_add(1, Ordering::SeqCst);
                let ((input, output), crash) = (stream.into_split(), Arc::new(Notify::new()));
                let (service, socket) = LspService::new(|client| Picky { client, gate: opened.clone(), crash: crash.clone(), is_silent });
                tokio::spawn(async move {
                    tokio::select! { () = tower_lsp::Server::new(input, output, socket).serve(service) => {}, () = crash.notified() => {} }
                });
            }
        });
        let home = Home::new();
        let server = json!({"command": "bash", "args": ["-c", pipe], "fileTypes": [".pk"], "rootMarkers": [".git"], "settings": {"picky": {"word": "bad"}}});
        home.write(home.agent.join("lsp.json"), json!({"servers": {"picky": server}}).to_string());
        Self { home, gate, starts, _runtime: runtime }
    }
}

/// The result, and with it whatever follows once the model tries to stop, if the diagnostics were pending.
fn write(agent: &mut Driver, content: &str) -> String {
    let result = agent.does("write", json!({"path": "a.pk", "content": content}), "[a.pk#");
    if result.contains("pending") {
        agent.says(Reply::text("Done.")).text().rsplit_once("pending").unwrap().1.into()
    } else {
        result
    }
}

#[test]
fn only_what_a_change_introduced_is_told_and_pending_is_never_clean() {
    let stage = Stage::new(false);
    stage.home.write("a.pk", "bad old\n");
    let mut agent = Driver::start(&stage.home, &[]);
    assert!(agent.last.tool_names().contains(&"lsp".into()) && stage.starts.load(Ordering::SeqCst) == 0);
    let told = write(&mut agent, "fine\nbad old\nbad new\n");
    assert!(told.contains("a.pk:3:1 error: bad new") && !told.contains("error: bad old"), "{told}");

    let result = agent.does("write", json!({"path": "a.pk", "content": "slow\nbad late\n"}), "picky are pending");
    assert!(!result.contains("No new") && stage.home.read("a.pk").starts_with("slow"));
    agent.does("lsp", json!({"action": "diagnostics", "file": "a.pk", "timeout": 1}), "Pending");
    stage.gate.send_replace(true);
    let told = agent.says(Reply::text("Done.")).text();
    assert!(told.contains("a.pk:2:1 error: bad late") && !told.contains("error: stale"), "{told}");
}

#[test]
fn a_server_that_crashes_is_started_again_but_not_for_ever() {
    let stage = Stage::new(false);
    let mut agent = Driver::start(&stage.home, &[]);
    assert!(write(&mut agent, "crash\n").contains("picky did not check the change: It exited"));
    assert!(write(&mut agent, "bad\n").contains("error: bad"));
    let last = ["crash 2\n", "crash 3\n", "crash 4\n"].map(|text| write(&mut agent, text));
    assert!(last[2].contains("keeps failing"), "{last:?}");
    assert_eq!((stage.starts.load(Ordering::SeqCst), stage.home.read("a.pk")), (3, "crash 4\n".into()));
}

#[test]
fn a_server_of_the_older_kind_hears_of_a_save_and_a_final_refusal_is_not_retried() {
    let stage = Stage::new(false);
    let mut agent = Driver::start(&stage.home, &[]);
    write(&mut agent, "fine\n");
    let copy = stage.home.project.join("a.saved");
    wait_until("it has found the saved text on disk", || std::fs::read(&copy).is_ok_and(|text| text == b"fine\n"));
    agent.does("lsp", json!({"action": "hover", "file": "a.pk", "line": 1}), "Do not ask again");
}

#[test]
fn a_silent_server_holds_up_no_edit() {
    let stage = Stage::new(true);
    let mut agent = Driver::start(&stage.home, &[]);
    for content in ["one\n", "two\n"] {
        agent.does("write", json!({"path": "a.pk", "content": content}), "pending");
        assert_eq!(stage.home.read("a.pk"), content);
    }
    agent.does("lsp", json!({"action": "hover", "file": "a.pk", "line": 1, "timeout": 1}), "picky: starting");
    wait_until("it has been started", || stage.starts.load(Ordering::SeqCst) == 1);
}

#[test]
fn formatting_keeps_the_line_ends_and_counts_wide_characters() {
    let stage = Stage::new(false);
    stage.home.configure("lsp: {formatOnWrite: true}");
    stage.home.write("a.pk", "x\r\n");
    Driver::start(&stage.home, &[]).does("write", json!({"path": "a.pk", "content": "🕯lit\n"}), "was formatted");
    assert_eq!(stage.home.read("a.pk"), "🕯!\r\nlit\r\n");
}

#[test]
fn no_lsp_and_a_project_without_a_server_declare_nothing() {
    let stage = Stage::new(false);
    let mut agent = Driver::start(&stage.home, &["--no-lsp"]);
    assert!(!agent.does("write", json!({"path": "a.pk", "content": "bad"}), "#").contains("iagnostics"));
    assert!(!agent.last.raw.contains("lsp") && stage.starts.load(Ordering::SeqCst) == 0);
    assert!(!Driver::start(&Home::new(), &[]).last.tool_names().contains(&"lsp".into()));
}

#[cfg(unix)]
#[test]
fn a_projects_own_servers_wait_for_trust() {
    let definition = "mine: {command: touch, args: [ran], fileTypes: [ts], rootMarkers: [.git]}";
    for (path, content) in
        [(".lsp.YML", definition), ("node_modules/.bin/typescript-language-server", "#!/bin/sh\ntouch ran")]
    {
        let home = Home::new();
        home.write("package.json", "{}");
        crate::support::system::make_executable(home.write(path, content));
        let runs = || {
            Driver::start(&home, &[]).does("lsp", json!({"action": "symbols", "file": home.write("a.ts", "")}), "");
            home.project.join("ran").exists()
        };
        assert!(!runs());
        home.run(&["trust"]).succeeds();
        assert!(runs(), "{path}");
    }
}

#[test]
fn a_server_that_runs_the_projects_code_waits_for_trust_or_a_chosen_yolo() {
    let home = Home::new();
    home.write("Cargo.toml", "");
    home.write(home.agent.join("lsp.yml"), "rust-analyzer: {command: touch, args: [ran]}");
    // A project cannot make that choice for the user.
    home.write(".omp/config.yml", "tools: {approvalMode: yolo}");
    let attempt = |flags: &[&str]| {
        let write = Reply::call("write", json!({"path": "new.rs", "content": "fn new() {}"}));
        let ask = Reply::call("lsp", json!({"action": "symbols", "file": "new.rs"}));
        let mut calls = [write, ask].into_iter();
        let server = crate::support::server::Server::new(move |_| calls.next().unwrap_or_else(|| Reply::text("Done.")));
        server.install(&home);
        let run = home.run(&[&["-p", "go"], flags].concat()).succeeds();
        std::fs::remove_file(home.project.join("new.rs")).unwrap();
        let has_run = std::fs::remove_file(home.project.join("ran")).is_ok();
        (has_run, run.stderr.matches("rust-analyzer is not used").count())
    };
    assert_eq!(attempt(&[]), (false, 1));
    assert_eq!(attempt(&["--yolo"]), (true, 0));
    std::fs::remove_dir_all(home.project.join(".omp")).unwrap();
    home.run(&["trust"]).succeeds();
    assert_eq!(attempt(&[]), (true, 0));
}
