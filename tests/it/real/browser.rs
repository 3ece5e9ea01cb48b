//! The `browser` tool in real Chromium.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::home::{Home, wait_until};
use crate::support::scripted;
use crate::support::server::{Api, Reply, Request, Server, http};
use crate::support::terminal::Terminal;

/// A site on loopback, and what was posted to it. Opening `/frame?Mine` counts as posting `Mine`.
fn site() -> (String, Arc<Mutex<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, posted) = (format!("http://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(String::new())));
    let record = posted.clone();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let record = record.clone();
            std::thread::spawn(move || {
                let request = http::read(&socket)?;
                let (status, page) = match request.path.split_once('?').unwrap_or((&request.path, "")) {
                    ("/", _) => (200, include_str!("order.html").into()),
                    ("/order", _) => {
                        *record.lock().unwrap() = request.body.clone();
                        (200, "<title>Thanks</title><p>Order taken".into())
                    }
                    ("/frame", name) => {
                        if name == "Mine" {
                            *record.lock().unwrap() = name.into();
                        }
                        let button = format!("<button onclick=\"this.textContent += ' hit'\">{name} button</button>");
                        (200, format!("{button}<input aria-label='{name} field'>"))
                    }
                    ("/help", _) => {
                        (200, "<script>alert('Hi')</script><button onclick='window.close()'>Bye</button>".into())
                    }
                    ("/long", _) => (200, (1..=2000).map(|row| format!("<p>This is row {row}.")).collect()),
                    ("/never", _) => return std::io::copy(&mut socket, &mut std::io::sink()).map(drop),
                    _ => (404, "Not here".to_owned()),
                };
                http::send(&mut socket, status, "text/html", &[], page.as_bytes()).and_then(|()| socket.flush())
            });
        }
    });
    (url, posted)
}

/// A run of omp in which the test plays the model, one call at a time.
struct Agent {
    omp: Child,
    replies: mpsc::Sender<Reply>,
    requests: mpsc::Receiver<Request>,
    last: Request,
    /// Every result so far.
    seen: String,
    _server: Server,
    home: Home,
}

impl Agent {
    fn start(config: &str) -> Self {
        let (home, (replies, script), (asked, requests)) = (Home::new(), mpsc::channel(), mpsc::channel());
        let server = Server::new(move |request| {
            let _ = asked.send(request.clone());
            script.recv().unwrap_or_else(|_| Reply::text("gone"))
        });
        server.install(&home);
        let (config, temporary) = (home.write("browser.yml", config), home.root.join("tmp"));
        fs::create_dir(&temporary).unwrap();
        let mut command = home.command(&["-p", "--model", Api::Messages.model(), "go", "--config"]);
        let omp = command.arg(config).env("TMPDIR", temporary).stderr(Stdio::inherit()).spawn().unwrap();
        let last = requests.recv_timeout(Duration::from_secs(60)).unwrap();
        Self { omp, replies, requests, last, seen: String::new(), _server: server, home }
    }

    fn call(&mut self, tool: &str, args: Value) -> String {
        self.replies.send(Reply::call("use", json!({"tool": tool, "args": args}))).unwrap();
        self.last = self.requests.recv_timeout(Duration::from_secs(120)).unwrap();
        let result = self.last.tool_results().pop().unwrap();
        println!("> {args}\n{}", result.lines().take(40).collect::<Vec<_>>().join("\n"));
        self.seen += &format!("{result}\n");
        result
    }

    #[track_caller]
    fn expect(&mut self, args: Value, expected: &str) -> String {
        let result = self.call("browser", args);
        assert!(result.contains(expected), "expected {expected:?} in {result}");
        result
    }

    /// Acts on the element that was last shown with this name.
    #[track_caller]
    fn on(&mut self, name: &str, mut args: Value, expected: &str) -> String {
        let shown = self.seen.lines().rev().find(|line| line.contains("[e") && line.contains(&format!("\"{name}\"")));
        args["ref"] = shown.expect(name).split(['[', ']']).nth(1).into();
        self.expect(args, expected)
    }

    #[track_caller]
    fn click(&mut self, name: &str, expected: &str) -> String {
        self.on(name, json!({"action": "click"}), expected)
    }

    #[track_caller]
    fn evaluate(&mut self, script: &str, expected: &str) {
        self.expect(json!({"action": "evaluate", "script": script}), expected);
    }

    /// The processes that name this run's temporary folder, with their command lines.
    fn processes(&self) -> Vec<(i32, String)> {
        let folder = self.home.root.join("tmp").display().to_string();
        let read = |entry: fs::DirEntry| {
            Some((entry.file_name().to_str()?.parse().ok()?, fs::read_to_string(entry.path().join("cmdline")).ok()?))
        };
        let all = fs::read_dir("/proc").unwrap().flatten().filter_map(read);
        all.filter(|(_, command): &(i32, String)| command.contains(&folder)).collect()
    }

    fn finish(&mut self) {
        self.replies.send(Reply::text("done")).unwrap();
        assert!(self.omp.wait().unwrap().success());
        self.assert_nothing_is_left();
    }

    fn assert_nothing_is_left(&self) {
        wait_until("the browser ends", || self.processes().is_empty());
        let left: Vec<_> =
            fs::read_dir(self.home.root.join("tmp")).unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(left.is_empty(), "{left:?}");
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.omp.kill().and_then(|()| self.omp.wait());
        let _ = self.replies.send(Reply::text("gone"));
    }
}

#[test]
#[ignore = "needs Chromium; run tests/real"]
fn completes_a_form_reads_a_console_error_and_leaves_nothing() {
    let ((url, posted), mut agent) = (site(), Agent::start("{}"));
    agent.home.write("photo.txt", "a photo");
    agent.expect(json!({"action": "snapshot"}), "No tab is open");
    assert!(agent.processes().is_empty());
    let page = agent.expect(json!({"action": "navigate", "url": url}), "New errors in `console`");
    assert!(page.contains("\"Fill all of it in, or read the\"") && page.contains("row \"Small | 3\""), "{page}");
    assert_eq!(page.matches("\"Name\"").count(), 1, "{page}");
    assert!(agent.processes().len() > 2);

    let console = agent.expect(json!({"action": "console"}), "ReferenceError: basket is not defined");
    assert!(console.contains("log: ready {items: 2}"), "{console}");
    agent.expect(json!({"action": "network"}), &format!("404 GET {url}/missing (fetch)"));
    agent.on("Name", json!({"action": "type", "text": "Zoë 界 a.b"}), "\"Name\" = \"Zoë 界 a.b\"");
    agent.on("Size", json!({"action": "select", "values": ["Huge"]}), "It has: Small | Large");
    agent.on("Size", json!({"action": "select", "values": ["Large"]}), "= \"Large\"");
    agent.click("Gift", "\"Gift\" checked");
    agent.on("Day", json!({"action": "type", "text": "tomorrow"}), "such as 2030-12-31");
    agent.on("Day", json!({"action": "type", "text": "2031-02-03"}), "2031-02-03");
    agent.on("Note", json!({"action": "type", "text": "wrong"}), "wrong");
    agent.expect(json!({"action": "press", "key": "Control+a Delete"}), "textbox \"Note\"");
    agent.expect(json!({"action": "type", "text": "a\nb"}), r#"= "a\nb""#);
    agent.on("Attach", json!({"action": "upload", "paths": ["none.txt"]}), "no such file");
    agent.on("Attach", json!({"action": "upload", "paths": ["photo.txt"]}), "Tab 1");
    agent.evaluate("document.forms[0].file.files[0].text()", "a photo");
    agent.expect(json!({"action": "screenshot", "full_page": true}), "Order");
    agent.on("Send", json!({"action": "screenshot"}), "Order");
    assert_eq!(agent.last.images(), 2);
    agent.click("Send", "Order taken");
    let form = "name=Zo%C3%AB+%E7%95%8C+a.b&size=l&gift=on&day=2031-02-03&note=a%0D%0Ab&file=photo.txt";
    assert_eq!(*posted.lock().unwrap(), form);
    agent.click("Gift", "is not on the current page");
    agent.expect(json!({"action": "back"}), "heading \"Order\"");
    agent.finish();
}

#[test]
#[ignore = "needs Chromium; run tests/real"]
fn reaches_frames_popups_and_dialogs_and_says_what_it_cannot_click() {
    let ((url, _), mut agent) = (site(), Agent::start("{}"));
    agent.expect(json!({"action": "navigate", "url": url}), "Far button");
    agent.click("Far button", "Far button hit");
    agent.on("Far field", json!({"action": "type", "text": "far"}), "= \"far\"");
    agent.click("Near button", "Near button hit");
    agent.click("Shadow", "button \"true\"");
    agent.on("Card", json!({"action": "hover"}), "Hovered");
    agent.click("Locked", "is disabled");
    agent.click("Under", "is covered by <div#veil>");
    agent.click("Once", "- [e");
    agent.click("Once", "is not on the current page");
    agent.expect(json!({"action": "click", "selector": "button"}), "exactly one must");

    agent.click("Ask", "prompt \"Who?\"");
    agent.expect(json!({"action": "snapshot"}), "Answer it with `dialog` first");
    agent.expect(json!({"action": "dialog", "accept": true, "text": "Ada"}), "button \"Ada\"");
    let popup = agent.click("help", "alert \"Hi\"");
    assert!(popup.contains("opened tab 2"), "{popup}");
    agent.expect(json!({"action": "dialog", "accept": true}), "Bye");
    agent.expect(json!({"action": "tabs"}), "2 (current)");
    agent.click("Bye", "Tab 1 is now the current one");

    agent.evaluate(
        "const loop = {set: new Set([1]), big: 2n}; loop.self = loop; loop",
        r#"{"set":[1],"big":"2","self":"(c"#,
    );
    agent.evaluate("'a😀'.slice(0, 2)", "a\u{fffd}");
    agent.on("Name", json!({"action": "evaluate", "script": "field => field.value"}), "old");
    agent.evaluate("nothing.here", "ReferenceError");
    agent.evaluate("scrollTo(0, 0); setTimeout(() => document.body.append('Late'), 500); 'set'", "set");
    agent.expect(json!({"action": "wait", "text": "Late"}), "+ \"Late\"");
    agent.expect(json!({"action": "wait", "selector": "h1", "gone": true, "timeout": 0.3}), "still on the page");
    agent.expect(json!({"action": "resize", "width": 400, "height": 500}), "Tab 1");
    agent.expect(json!({"action": "scroll", "dy": 300}), "Tab 1");
    agent.evaluate("[innerWidth, scrollY > 0]", "[400,true]");
    let long = agent.expect(json!({"action": "navigate", "url": format!("{url}/long")}), "artifact://0");
    assert!(long.len() < 17_000);
    assert!(agent.call("grep", json!({"pattern": "row 2000", "path": "artifact://0"})).contains("This is row 2000."));
    agent.finish();
}

#[test]
#[ignore = "needs Chromium; run tests/real"]
fn survives_hangs_and_crashes_and_does_not_outlive_a_kill() {
    let ((url, _), mut agent) = (site(), Agent::start("{}"));
    let kill = |agent: &Agent, chosen: fn(&str) -> bool| {
        for (pid, _) in agent.processes().into_iter().filter(|(_, command)| chosen(command)) {
            // SAFETY: no memory is involved, and the process is of this test's own browser.
            unsafe { libc::kill(pid, libc::SIGKILL) };
        }
    };
    agent.expect(json!({"action": "navigate", "url": url}), "Order");
    agent.expect(json!({"action": "evaluate", "script": "for (;;) {}", "timeout": 1}), "Timed out");
    agent.evaluate("6 * 7", "42");
    agent.expect(json!({"action": "evaluate", "script": "new Promise(() => {})", "timeout": 1}), "Timed out");
    agent.evaluate("6 * 8", "48");
    agent.expect(json!({"action": "navigate", "url": format!("{url}/never"), "timeout": 1}), "Timed out");
    agent.evaluate("document.title", "Order");

    kill(&agent, |command| command.contains("--type=renderer"));
    agent.expect(json!({"action": "snapshot"}), "The tab has crashed");
    agent.expect(json!({"action": "reload"}), "heading \"Order\"");
    kill(&agent, |command| !command.contains("--type=") && !command.starts_with("/bin/sh"));
    agent.expect(json!({"action": "snapshot"}), "closed or crashed");
    agent.expect(json!({"action": "navigate", "url": url}), "heading \"Order\"");

    agent.omp.kill().and_then(|()| agent.omp.wait()).unwrap();
    agent.assert_nothing_is_left();
}

#[test]
#[ignore = "needs Chromium; run tests/real"]
fn attaches_without_taking_or_closing_the_users_tab() {
    struct Chromium(Child);
    impl Drop for Chromium {
        fn drop(&mut self) {
            // SAFETY: no memory is involved, and the child has not been reaped.
            unsafe { libc::kill(self.0.id() as i32, libc::SIGTERM) };
            let _ = self.0.wait();
        }
    }
    let ((url, posted), user) = (site(), Home::new());
    let mut command = Command::new("chromium");
    command.args(["--headless", "--no-sandbox", "--remote-debugging-port=0", &format!("{url}/frame?Mine")]);
    command.arg(format!("--user-data-dir={}", user.project.display())).env_clear().envs(user.environment());
    let _chromium = Chromium(command.stderr(Stdio::null()).spawn().unwrap());
    let announced = || fs::read_to_string(user.project.join("DevToolsActivePort")).unwrap_or_default();
    wait_until("Chromium listens", || announced().contains('\n'));
    // It listens before it has a tab, and ours must be the second.
    wait_until("the user's tab opens", || *posted.lock().unwrap() == "Mine");
    let config = format!("browser:\n  cdpUrl: http://127.0.0.1:{}", announced().lines().next().unwrap());

    let mut agent = Agent::start(&config);
    agent.expect(json!({"action": "navigate", "url": url}), "Tab 2: \"Order\"");
    agent.click("Far button", "Far button hit");
    agent.expect(json!({"action": "close"}), "Tab 2 has closed");
    agent.expect(json!({"action": "switch", "tab": 1}), "Mine button");
    agent.expect(json!({"action": "close"}), "stays open");
    agent.finish();

    let mut agent = Agent::start(&config);
    agent.expect(json!({"action": "tabs"}), "/frame?Mine");
    agent.finish();
}

#[test]
fn a_browser_that_cannot_start_is_explained() {
    let navigate = json!({"action": "navigate", "url": "about:blank"});
    let mut agent = Agent::start("browser:\n  executablePath: ./broken");
    agent.expect(navigate.clone(), "which is not a program");
    let program = agent.home.write("broken", "#!/bin/sh\necho 'no libnss3' >&2");
    fs::set_permissions(program, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    agent.expect(navigate.clone(), "no libnss3");
    agent.expect(json!({"action": "navigate"}), "needs `url`");

    Agent::start("browser:\n  enabled: false").expect(navigate.clone(), "There is no tool `browser`");
    let mut asking = Agent::start("tools:\n  approvalMode: write");
    asking.expect(navigate, "needs approval");
    asking.expect(json!({"action": "console"}), "No tab is open");
}

#[test]
#[ignore = "needs Chromium; run tests/real"]
fn escape_stops_an_endless_script_and_the_page_goes_on() {
    let (url, posted) = site();
    let call = |args| Reply::call("browser", args);
    let endless = "const r = new XMLHttpRequest(); r.open('POST', '/order', false); r.send('begun'); for (;;) {}";
    let (home, server) = scripted([
        call(json!({"action": "navigate", "url": url})),
        call(json!({"action": "evaluate", "script": endless, "timeout": 300})),
        call(json!({"action": "evaluate", "script": "document.title + 6 * 7"})),
        Reply::text("All done"),
    ]);
    let mut terminal = Terminal::open(&home, &["--model", Api::Messages.model(), "go"]);
    wait_until("the script runs", || *posted.lock().unwrap() == "begun");
    terminal.press("\x1b");
    terminal.wait_for("✗ browser");
    terminal.wait_until_idle();
    terminal.enter("go on", "All done");
    assert!(server.requests().last().unwrap().tool_results().pop().unwrap().ends_with("Order42"));
}
