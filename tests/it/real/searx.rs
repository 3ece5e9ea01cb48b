//! `web_search` against Debian's searx, from which SearXNG was forked. Its one engine is a stand-in.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::support::home::{Home, wait_until};
use crate::web_search::{StandIn, search};

struct Searx(Child);

impl Drop for Searx {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
#[ignore = "needs searx; run tests/real"]
fn searx_takes_the_request_and_its_reply_is_understood() {
    let (home, engine) = (Home::new(), StandIn::start());
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let settings = json!({
        "general": {"debug": false, "instance_name": "test"}, "brand": {}, "locales": {"en": "English"},
        "search": {"safe_search": 0, "autocomplete": "", "default_lang": "", "ban_time_on_fail": 0, "max_ban_time_on_fail": 0},
        "server": {
            "port": address.port(), "bind_address": "127.0.0.1", "secret_key": "test", "base_url": false,
            "image_proxy": false, "http_protocol_version": "1.0", "method": "GET",
        },
        "ui": {
            "static_path": "/usr/share/python3-searx/static", "templates_path": "/usr/share/python3-searx/templates",
            "default_theme": "oscar", "default_locale": "",
        },
        "outgoing": {"request_timeout": 30, "useragent_suffix": ""},
        "doi_resolvers": {"none": "http://127.0.0.1:0/"}, "default_doi_resolver": "none",
        "engines": [{
            "name": "lamp shop", "shortcut": "ls", "engine": "json_engine", "categories": "it", "enable_http": true,
            "search_url": format!("{}/engine?q={{query}}", engine.url), "timeout": 30,
            "url_query": "url", "title_query": "title", "content_query": "content",
        }],
    });
    let mut command = Command::new("/usr/bin/python3");
    command.args(["-m", "searx.webapp"]).env_clear().envs(home.environment()).stdout(Stdio::null());
    command.env("SEARX_SETTINGS_PATH", home.write("settings.yml", settings.to_string()));
    let _searx = Searx(command.spawn().unwrap());
    wait_until("searx listens", || TcpStream::connect(address).is_ok());
    for choice in ["engines: ls", "engines: lamp shop", "categories: it"] {
        home.configure(&format!(
            "searxng:\n  endpoint: http://{address}\n  language: en\n  safesearch: 1\n  {choice}\n"
        ));
        assert_eq!(search(&home, json!({"query": "Zoë & co"})), "[1] Lamps\nhttps://docs.example/a\nWarm light");
    }
    assert_eq!(engine.asked(), vec![json!({"q": "Zoë & co"}); 3]);
}
