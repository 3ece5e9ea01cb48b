//! `omp plugin` with the real bun and npm, against a registry on loopback, and beside omp 18.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::component;
use super::reference::reference;
use crate::plugins::market;
use crate::support::home::{Home, Run};
use crate::support::scripted;
use crate::support::server::Reply;

/// `wick` has a dependency, a peer, and an install script.
fn manifest(name: &str, version: &str) -> Value {
    let mut manifest = json!({"name": name, "version": version, "omp": {"extensions": ["index.ts"]}});
    match name {
        "wick" => {
            manifest["dependencies"] = json!({"oil": "1.0.0"});
            manifest["scripts"] = json!({"postinstall": "touch \"$HOME/scripted\""});
            manifest["peerDependencies"] = json!({"lamp": "*"});
        }
        "hollow" => manifest["omp"]["extensions"] = json!(["gone.ts"]),
        _ => {}
    }
    manifest
}

fn files(name: &str, version: &str) -> [(String, String); 3] {
    [
        ("package.json".into(), manifest(name, version).to_string()),
        ("index.ts".into(), "export default () => {};".into()),
        (format!("tools/{name}.sh"), format!("# description: Says its version\necho {name} {version}")),
    ]
}

fn tarball(name: &str, version: &str) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Default::default()));
    for (path, text) in files(name, version) {
        let mut header = tar::Header::new_ustar();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, format!("package/{path}"), text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

fn folder(home: &Home, name: &str, version: &str) {
    files(name, version).iter().for_each(|(path, text)| drop(home.write(format!("{name}/{path}"), text)));
}

fn registry() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let address = url.clone();
    let answer = move |path: &str| match path.split('/').collect::<Vec<_>>()[..] {
        ["", name @ ("wick" | "oil" | "lamp" | "hollow")] => {
            let version = |version: &str| {
                let mut manifest = manifest(name, version);
                manifest["dist"] = json!({"tarball": format!("{address}/{name}/-/{name}-{version}.tgz")});
                manifest
            };
            let versions = json!({"1.0.0": version("1.0.0"), "1.1.0": version("1.1.0")});
            (
                200,
                json!({"name": name, "dist-tags": {"latest": "1.1.0"}, "versions": versions}).to_string().into_bytes(),
            )
        }
        ["", name, "-", file] => (200, tarball(name, &file[name.len() + 1..file.len() - ".tgz".len()])),
        _ => (404, b"{}".to_vec()),
    };
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&socket).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
            let (status, body) = answer(head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default());
            let head = format!("HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
            let _ = socket.write_all(&[head.into_bytes(), body].concat());
        }
    });
    url
}

/// A `PATH` with this package manager and not the other.
fn path_with(home: &Home, manager: &str) -> PathBuf {
    let bin = home.root.join("bin");
    std::fs::create_dir(&bin).unwrap();
    for name in [manager, "node", "git", "sh", "touch", "sed", "basename", "uname"] {
        let program =
            if name == "bun" { component("reference/node_modules/.bin/bun") } else { which::which(name).unwrap() };
        std::os::unix::fs::symlink(program, bin.join(name)).unwrap();
    }
    bin
}

fn commit(home: &Home, version: &str) {
    folder(home, "flint", version);
    let script = "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm x";
    let mut git = Command::new("sh");
    git.args(["-c", script]).current_dir(home.project.join("flint")).env_clear().envs(home.environment());
    Run::from(git.output().unwrap()).succeeds();
}

fn added(name: &str, version: &str) -> String {
    format!("Added {name} {version}\n  Runs as an extension: ./index.ts\n  Runs as a tool: ./tools/{name}.sh\n")
}

fn installs_updates_and_removes(manager: &str) {
    let calls = ["wick", "glass", "flint", "mine"]
        .into_iter()
        .fold(Reply::empty(), |reply, name| reply.and_call(name, json!({})));
    let (home, server) = scripted([calls, Reply::text("Done.")]);
    home.write(home.root.join(".npmrc"), format!("registry={}/", registry()));
    let (path, installed) = (path_with(&home, manager), home.root.join(".omp/plugins/node_modules"));
    let plugin =
        |args: &[&str]| Run::from(home.command(&[&["plugin"], args].concat()).env("PATH", &path).output().unwrap());
    let install = |package: &str| plugin(&["install", package]).succeeds().stdout;

    folder(&home, "mine", "0.1.0");
    folder(&home, "glass", "0.0.1");
    plugin(&["install", "./mine", "./glass"]).succeeds();
    for version in ["1.0.0", "2.0.0"] {
        let file = home.write("my glass.tgz", tarball("glass", version));
        assert_eq!(install("my glass.tgz"), added("glass", version));
        std::fs::remove_file(file).unwrap();
    }
    assert!(home.read("glass/package.json").contains("0.0.1"), "the folder that was linked has been written in");
    for (package, version) in [("wick", "1.1.0"), ("wick@1.0.0", "1.0.0"), ("wick", "1.1.0")] {
        assert_eq!(install(package), added("wick", version));
    }
    assert!(installed.join("oil").is_dir() && !installed.join("lamp").exists() && !home.root.join("scripted").exists());
    for version in ["1.0.0", "2.0.0"] {
        commit(&home, version);
        assert_eq!(install(&format!("git+file://{}/flint", home.project.display())), added("flint", version));
    }

    let before = plugin(&["list"]).succeeds().stdout;
    home.write("cut.tgz", &tarball("glass", "3.0.0")[..40]);
    plugin(&["install", "hollow"]).fails_with("hollow is not installed: its package.json names gone.ts");
    plugin(&["install", "unknown"]).fails_with("404");
    plugin(&["install", "cut.tgz"]).fails_with(&format!("`{manager} add "));
    assert_eq!(plugin(&["list"]).succeeds().stdout, before);

    std::fs::remove_dir_all(installed.join("glass")).unwrap();
    assert!(plugin(&["doctor"]).stdout.contains("plugin:glass: its folder is gone"));
    let repaired = plugin(&["doctor", "--fix"]);
    assert!(repaired.stdout.contains("plugin:glass: 2.0.0 can load"), "{repaired:?}");
    assert_eq!(repaired.code == Some(0), manager == "bun", "{repaired:?}");
    Run::from(home.command(&["-p", "go"]).env("PATH", &path).output().unwrap()).succeeds();
    assert_eq!(server.requests()[1].tool_results(), ["wick 1.1.0", "glass 2.0.0", "flint 2.0.0", "mine 0.1.0"]);

    plugin(&["remove", "wick", "glass", "flint"]).succeeds();
    assert_eq!(plugin(&["list"]).succeeds().stdout, "mine 0.1.0 -> mine\n");
    assert!(!installed.join("wick").exists() && installed.with_file_name("archives").read_dir().unwrap().count() == 0);
}

#[test]
#[ignore = "needs bun and git; run tests/real"]
fn bun_installs_updates_and_removes() {
    installs_updates_and_removes("bun");
}

#[test]
#[ignore = "needs npm and git; run tests/real"]
fn npm_installs_updates_and_removes() {
    installs_updates_and_removes("npm");
}

#[test]
#[ignore = "needs omp 18; run tests/real"]
fn omp_18_shares_the_folder_of_plugins() {
    let home = Home::new();
    home.write(home.root.join(".npmrc"), format!("registry={}/", registry()));
    let path = path_with(&home, "bun");
    let with_bun = |mut command: Command| Run::from(command.env("PATH", &path).output().unwrap()).succeeds();
    folder(&home, "theirs", "1.0.0");
    let market = json!({"name": "market", "owner": {"name": "x"}, "plugins": [{"name": "stall", "source": "./stall"}]});
    home.write("market/.claude-plugin/marketplace.json", market.to_string());
    home.write("market/stall/commands/haggle.md", "x");
    for args in [&["link", "./theirs"][..], &["marketplace", "add", "./market"], &["install", "stall@market"]] {
        reference(&home, &[&["plugin"], args].concat());
    }
    let mut install = Command::new(path.join("bun"));
    install
        .arg(component("reference/node_modules/@oh-my-pi/pi-coding-agent/dist/cli.js"))
        .args(["plugin", "install", "oil"]);
    install.current_dir(&home.project).env_clear().envs(home.environment());
    with_bun(install);
    home.write("glass.tgz", tarball("glass", "1.0.0"));
    with_bun(home.command(&["plugin", "install", "glass.tgz"]));

    let found = home.run(&["context"]).succeeds().stdout;
    for id in
        ["extension-module:theirs", "extension-module:oil", "extension-module:glass", "slash-command:stall:haggle"]
    {
        assert!(found.contains(id), "no {id} in {found}");
    }
    let listed = |run: Run| serde_json::from_str::<Value>(&run.stdout).unwrap()["npm"].as_array().unwrap().clone();
    let ours = listed(home.run(&["plugin", "list", "--json"]));
    assert_eq!((ours.len(), &ours), (3, &listed(reference(&home, &["plugin", "list", "--json"]))));
}

#[test]
#[ignore = "needs omp 18; run tests/real"]
fn omp_18_shares_marketplaces_and_what_came_from_them() {
    let home = Home::new();
    market::market(&home, "1.0.0");
    market::install(&home, &["lamp@stall"]);
    reference(&home, &["plugin", "marketplace", "update", "stall"]);
    reference(&home, &["plugin", "install", "papers@stall"]);
    reference(&home, &["plugin", "disable", "lamp@stall"]);
    let found = market::context(&home);
    assert!(found.contains("skill:fold") && !found.contains("skill:burn") && !found.contains("lamp:light"), "{found}");

    home.run(&["plugin", "enable", "lamp@stall"]).succeeds();
    let listed = |run: Run| -> Vec<_> {
        let all: Value = serde_json::from_str(&run.stdout).unwrap();
        assert_eq!(all["npm"], json!([]));
        let facts = |it: &Value| {
            (it["id"].clone(), it["entries"][0]["installPath"].clone(), it["entries"][0]["enabled"] != false)
        };
        all["marketplace"].as_array().unwrap().iter().map(facts).collect()
    };
    let ours = listed(home.run(&["plugin", "list", "--json"]));
    assert_eq!((ours.len(), &ours), (2, &listed(reference(&home, &["plugin", "list", "--json"]))));
    reference(&home, &["plugin", "uninstall", "lamp@stall"]);
    home.run(&["plugin", "remove", "papers"]).succeeds();
    assert!(listed(reference(&home, &["plugin", "list", "--json"])).is_empty());
    assert!(home.run(&["plugin"]).stdout.starts_with("No plugins."));
}

#[test]
#[ignore = "needs bun; run tests/real"]
fn a_marketplace_offers_a_package_with_its_dependency() {
    let (home, server) = scripted([Reply::call("wick", json!({})), Reply::text("Done.")]);
    let source = json!({"source": "npm", "package": "wick", "version": "1.0.0", "registry": registry()});
    market::catalogue(&home, &home.root.join("market"), json!([{"name": "wick", "source": source}]));
    let path = path_with(&home, "bun");
    let run = |args: &[&str]| Run::from(home.command(args).env("PATH", &path).output().unwrap()).succeeds();
    run(&["plugin", "marketplace", "add", "~/market"]);
    assert_eq!(run(&["install", "wick@stall"]).stderr.matches("it needs lamp.").count(), 1);
    assert!(home.root.join(".omp/plugins/node_modules/wick/node_modules/oil").is_dir());
    run(&["-p", "go"]);
    assert_eq!(server.requests()[1].tool_results(), ["wick 1.0.0"]);
}

#[test]
#[ignore = "needs bun, npm, microsocks and tinyproxy"]
fn a_package_comes_through_the_users_proxy_and_authority() {
    use super::network::{HOST, authority, socks, tinyproxy, tls};

    for is_socks in [false, true] {
        let home = Home::new();
        let pem = home.read(authority(&home, "company")).replace('\n', "\\n");
        let front = tls(&home, &registry());
        let proxy = if is_socks { socks(&home) } else { tinyproxy(&home, front.port) };
        let start = if is_socks { "socks5h://me:hu%40sh" } else { "http://me:hush" };
        let variables = format!("PI_PROXY={start}@127.0.0.1:{}\nNODE_EXTRA_CA_CERTS={pem}", proxy.port);
        home.write(home.agent.join(".env"), variables);
        home.write(home.root.join(".npmrc"), format!("registry=https://{HOST}:{}/\nfetch-retries=0", front.port));
        let path = path_with(&home, "bun");
        std::os::unix::fs::symlink(which::which("npm").unwrap(), path.join("npm")).unwrap();

        // A `cafile` in the machine's own npmrc would replace every authority.
        let mut install = home.command(&["plugin", "install", "oil"]);
        install.env("PATH", &path).env("NPM_CONFIG_GLOBALCONFIG", home.root.join("no-npmrc"));
        let run = Run::from(install.output().unwrap());
        assert_eq!(run.succeeds().stdout, added("oil", "1.1.0"));
        assert_eq!(home.root.join(".omp/plugins/package-lock.json").exists(), is_socks);
    }
}
