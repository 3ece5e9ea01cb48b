//! Certificates and proxies, against Node's TLS, microsocks and tinyproxy.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::mcp::says;
use crate::network::ask;
use crate::support::home::{Home, Run, wait_until};
use crate::support::server::{Reply, Server};

/// Only programs that are given [`hosts`] know this name, so to reach it is to have gone through one.
pub const HOST: &str = "gateway.test";
const NAMES: &str = "subjectAltName=IP:127.0.0.1,DNS:gateway.test";

pub struct Program {
    process: Child,
    pub port: u16,
}

impl Drop for Program {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

fn hosts(home: &Home) -> [(&'static str, String); 2] {
    let file = home.write(home.root.join("hosts"), format!("127.0.0.1 {HOST}\n"));
    [("LD_PRELOAD", "libnss_wrapper.so".into()), ("NSS_WRAPPER_HOSTS", file.display().to_string())]
}

fn openssl(home: &Home, args: &str) {
    let mut command = Command::new("openssl");
    Run::from(command.args(args.split(' ')).current_dir(&home.root).output().unwrap()).succeeds();
}

/// Makes `<name>.pem` and its key, signed by itself and marked as an authority. Returns the certificate's path.
pub fn authority(home: &Home, name: &str) -> String {
    let key = format!("-newkey rsa:2048 -nodes -keyout {name}.key");
    openssl(home, &format!("req -x509 {key} -subj /CN={name} -addext {NAMES} -out {name}.pem"));
    home.root.join(format!("{name}.pem")).display().to_string()
}

/// Makes `<name>.pem` and its key, signed by the authority `company`.
fn issue(home: &Home, name: &str, names: &str, days: i32) {
    openssl(home, &format!("req -newkey rsa:2048 -nodes -keyout {name}.key -subj /CN=s -addext {names} -out s.csr"));
    let signer = "-CA company.pem -CAkey company.key -copy_extensions copy";
    openssl(home, &format!("x509 -req -in s.csr {signer} -days {days} -out {name}.pem"));
}

/// Serves `url` over TLS with the certificate `name`.
fn tls_with(home: &Home, name: &str, url: &str) -> Program {
    let script = "const [name, port] = process.argv.slice(1);
        const options = { cert: fs.readFileSync(name + '.pem'), key: fs.readFileSync(name + '.key') };
        const server = tls.createServer(options, (socket) =>
            stream.pipeline(socket, net.connect(port, '127.0.0.1'), socket, () => {}));
        server.listen(0, '127.0.0.1', () => console.log(String(server.address().port)));";
    let mut node = Command::new("node");
    node.args(["-e", script, name, url.rsplit(':').next().unwrap()]).current_dir(&home.root);
    let mut process = node.env_clear().envs(home.environment()).stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(process.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap().parse().unwrap();
    Program { process, port }
}

/// Serves `url` over TLS with a sound certificate from the authority `company`.
pub fn tls(home: &Home, url: &str) -> Program {
    issue(home, "sound", NAMES, 2);
    tls_with(home, "sound", url)
}

fn proxy(home: &Home, name: &str, args: impl FnOnce(u16) -> String) -> Program {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut command = Command::new(name);
    command.args(args(port).split(' ')).env_clear().envs(home.environment()).envs(hosts(home));
    let program = Program { process: command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(), port };
    wait_until("the proxy listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    program
}

/// For the user `me` with the password `hu@sh`.
pub fn socks(home: &Home) -> Program {
    proxy(home, "microsocks", |port| format!("-i 127.0.0.1 -p {port} -u me -P hu@sh"))
}

/// For the user `me` with the password `hush`. It makes tunnels only to `allowed`.
pub fn tinyproxy(home: &Home, allowed: u16) -> Program {
    proxy(home, "tinyproxy", |port| {
        let settings = format!("Port {port}\nListen 127.0.0.1\nTimeout 60\nBasicAuth me hush\nConnectPort {allowed}\n");
        format!("-d -c {}", home.write(home.root.join("tinyproxy.conf"), settings).display())
    })
}

#[test]
#[ignore = "needs openssl and node"]
fn an_authority_is_added_from_a_file_a_variable_or_an_env_file() {
    let home = Home::new();
    let server = Server::new(|_| Reply::text("Hi."));
    let company = authority(&home, "company");
    let other = authority(&home, "other");
    let front = tls(&home, &server.url());
    let url = format!("https://127.0.0.1:{}", front.port);
    let pem = home.read(&company);
    let bundle = home.write("bundle", format!("# Ours\r\n{}{pem}", home.read(&other)).replace('\n', "\r\n"));

    for value in [&company, &pem, &pem.replace('\n', "\\n"), bundle.to_str().unwrap()] {
        ask(&home, &url, &[("NODE_EXTRA_CA_CERTS", value)]).succeeds();
    }
    // It adds to the system's authorities.
    ask(&home, &url, &[("NODE_EXTRA_CA_CERTS", &other), ("SSL_CERT_FILE", &company)]).succeeds();
    ask(&home, &url, &[("NODE_EXTRA_CA_CERTS", &other)]).fails_with("do not vouch for it");
    home.write(".env", format!("NODE_EXTRA_CA_CERTS={company}"));
    ask(&home, &url, &[]).fails_with("is not trusted");
    for value in ["~/company.pem".into(), format!("\"{pem}\"")] {
        home.write(home.agent.join(".env"), format!("NODE_EXTRA_CA_CERTS={value}\nOTHER=1\n"));
        ask(&home, &url, &[]).succeeds();
    }
}

#[test]
#[ignore = "needs openssl and node"]
fn a_flawed_certificate_names_its_cure_and_is_not_retried() {
    let home = Home::new();
    let server = Server::replying([]);
    let company = authority(&home, "company");
    issue(&home, "expired", NAMES, -1);
    issue(&home, "misnamed", "subjectAltName=DNS:other.test", 2);
    for (name, said) in [("expired", "clock"), ("misnamed", "other.test"), ("company", "CA:FALSE")] {
        let front = tls_with(&home, name, &server.url());
        let url = format!("https://127.0.0.1:{}", front.port);
        let run = ask(&home, &url, &[("NODE_EXTRA_CA_CERTS", &company)]).fails_with(said);
        assert!(!run.stderr.contains("Retrying"), "{run:#?}");
    }
}

#[test]
#[ignore = "needs openssl, node and microsocks"]
fn every_user_of_the_network_names_the_cure_and_then_takes_it() {
    let home = Home::new();
    let company = authority(&home, "company");
    let site = Server::replying([]);
    site.route("GET /page", json!("The lamp is green."));
    let front = tls(&home, &site.url());
    let socks = socks(&home);
    let url = format!("https://{HOST}:{}", front.port);
    let calls =
        Reply::call("read", json!({"path": format!("{url}/page")})).and_call("web_search", json!({"query": "a"}));
    let model = Server::replying([calls.clone(), Reply::text("Done."), calls, Reply::text("Done.")]);
    let run = |args: &[&str]| {
        let run = Run::from(home.command(args).output().unwrap());
        run.stdout + &run.stderr
    };
    let everywhere = || {
        let provider = json!({"baseUrl": url, "auth": "none", "discovery": {"type": "proxy"}});
        home.write(home.agent.join("models.yml"), json!({"providers": {"corp": provider}}).to_string());
        home.write(home.agent.join("mcp.json"), json!({"mcpServers": {"all": {"url": url}}}).to_string());
        let mut said =
            [&["doctor"][..], &["--model", "corp/unlisted", "-p", "hi"], &["mcp", "test"], &["mcp", "login", "all"]]
                .map(run)
                .to_vec();
        model.install(&home);
        run(&["--model", "chat/m", "-p", "hi"]);
        said.extend(model.requests().last().unwrap().tool_results());
        assert_eq!(said.len(), 6);
        said
    };
    let variables = format!("ALL_PROXY=socks5h://me:hu%40sh@127.0.0.1:{}\nSEARXNG_ENDPOINT={url}\n", socks.port);

    home.write(home.agent.join(".env"), &variables);
    for said in everywhere() {
        says(&said, &["is not trusted", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"]);
    }
    assert!(site.visits().is_empty());

    home.write(home.agent.join(".env"), format!("{variables}NODE_EXTRA_CA_CERTS={company}"));
    let said = everywhere().concat();
    assert!(said.contains("The lamp is green.") && !said.contains("is not trusted"), "{said}");
    says(&site.visits().join("\n"), &["GET /v1/models", "POST /\n", "GET /.well-known/oauth", "GET /search"]);
}

#[test]
#[ignore = "needs openssl, node, microsocks and tinyproxy"]
fn proxies_carry_requests_and_are_named_when_they_refuse() {
    let home = Home::new();
    let server = Server::new(|_| Reply::text("Hi."));
    let company = authority(&home, "company");
    let front = tls(&home, &server.url());
    let socks = socks(&home);
    let tiny = tinyproxy(&home, front.port);
    let secure = format!("https://{HOST}:{}", front.port);
    let plain = server.url().replace("127.0.0.1", HOST);
    let hosts = hosts(&home);
    let hosts = hosts.each_ref().map(|(name, value)| (*name, value.as_str()));
    let through = |url: &str, name, start: &str, port: u16, more: &[(&str, &str)]| {
        let proxy = format!("{start}127.0.0.1:{port}");
        let run = ask(&home, url, &[&[(name, &*proxy), ("NODE_EXTRA_CA_CERTS", &company)], more].concat());
        assert!(!run.stderr.contains("wrong") && !run.stderr.contains("me:"), "{run:#?}");
        run
    };

    for url in [&secure, &plain] {
        through(url, "ALL_PROXY", "socks5h://me:hu%40sh@", socks.port, &[]).succeeds();
        through(url, "all_proxy", "socks5://me:hu%40sh@", socks.port, &hosts).succeeds();
        through(url, "PI_PROXY", "me:hush@", tiny.port, &[]).succeeds();
        let excepted = [&hosts[..], &[("NO_PROXY", ".test")]].concat();
        through(url, "ALL_PROXY", "socks5h://", 0, &excepted).succeeds();
    }
    through(&secure, "HTTPS_PROXY", "socks5h://me:hu@sh@", socks.port, &[]).succeeds();
    let tls_proxy = tls_with(&home, "sound", &format!(":{}", tiny.port));
    through(&plain, "HTTP_PROXY", "https://me:hush@", tls_proxy.port, &[]).succeeds();

    for (start, port, said) in [
        ("socks5h://me:wrong@", socks.port, "(HTTPS_PROXY) refused the user and password"),
        ("socks5h://", socks.port, "(HTTPS_PROXY) wants a user and a password"),
        ("http://", tiny.port, "(HTTPS_PROXY) wants a user and a password"),
    ] {
        let run = through(&secure, "HTTPS_PROXY", start, port, &[]).fails_with(said);
        assert!(!run.stderr.contains("Retrying"), "{run:#?}");
    }
    // This one answers a wrong password with 401.
    through(&secure, "ALL_PROXY", "http://me:wrong@", tiny.port, &[]).fails_with("Check its user and password");
    through(&plain, "ALL_PROXY", "http://me:wrong@", tiny.port, &[]).fails_with("may come from the proxy");
    let closed = format!("https://{HOST}:0");
    through(&closed, "ALL_PROXY", "http://me:hush@", tiny.port, &[]).fails_with("made no connection: it refused");
    through(&closed, "ALL_PROXY", "socks5h://me:hu%40sh@", socks.port, &[]).fails_with("made no connection");
    through(&secure, "ALL_PROXY", "http://me:wrong@", 0, &[]).fails_with("(ALL_PROXY) cannot be reached");
}
