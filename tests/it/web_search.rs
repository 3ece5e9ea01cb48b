//! `web_search` against stand-ins that refuse what the published APIs do not define.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use reqwest::Url;
use serde_json::{Value, json};

use crate::support::home::Home;
use crate::support::server::{Api, Reply, Server};

const KEY: &str = "key-0123456789";

/// Serves each provider under a folder of its name, and keeps the parameters of each request.
pub struct StandIn {
    pub url: String,
    asked: Arc<Mutex<Vec<Value>>>,
}

impl StandIn {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, asked) = (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Vec<_>>>::default());
        let log = asked.clone();
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let mut reader = BufReader::new(&stream);
                let head: Vec<_> =
                    (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let headers = head.iter().filter_map(|line| line.split_once(": "));
                let headers: BTreeMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value)).collect();
                let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
                reader.read_exact(&mut body).unwrap();
                let start: Vec<_> = head[0].split(' ').collect();
                let url = Url::parse(&format!("http://localhost{}", start[1])).unwrap();
                let query = || url.query_pairs().map(|(name, value)| (name.to_string(), value.to_string())).collect();
                let parameters: Value = serde_json::from_slice(&body).unwrap_or_else(|_| query());
                log.lock().unwrap().push(parameters.clone());
                if url.path().starts_with("/silent") {
                    unanswered.push(stream);
                    continue;
                }
                let (status, reply) = answer(&format!("{} {}", start[0], url.path()), &headers, &parameters);
                // A client that has seen enough hangs up.
                let _ = stream.write_all(format!("HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n{reply}").as_bytes());
            }
        });
        Self { url, asked }
    }

    pub fn asked(&self) -> Vec<Value> {
        self.asked.lock().unwrap().clone()
    }

    fn set_up(&self, home: &Home, more: &str) {
        let hosted = ["brave", "tavily", "exa"]
            .map(|id| format!("{0}_API_KEY={KEY}\n{0}_BASE_URL={1}/{id}\n", id.to_uppercase(), self.url));
        let searxng = format!("SEARXNG_ENDPOINT={}/searxng/\nSEARXNG_TOKEN={KEY}\n", self.url);
        home.write(home.agent.join(".env"), hosted.concat() + &searxng + more);
    }
}

fn answer(route: &str, headers: &BTreeMap<String, &str>, parameters: &Value) -> (u16, Value) {
    let page = |excerpt: &str, text: Value, date: &str| {
        let mut page = json!({"title": "Lamps", "url": "https://docs.example/a", date: "2025-03-04T05:06:07"});
        page[excerpt] = text;
        json!([page, page, {"title": null, "url": "https://other.example/"}])
    };
    let (text, bearer) = (json!("Warm\n light"), &*format!("Bearer {KEY}"));
    let (header, key, known, reply) = match route {
        "GET /brave/res/v1/web/search" => (
            "x-subscription-token",
            KEY,
            "q count freshness text_decorations",
            json!({"type": "search", "web": {"results": page("description", text, "page_age")}}),
        ),
        "POST /tavily/search" => (
            "authorization",
            bearer,
            "query max_results include_answer time_range start_date end_date include_domains exclude_domains",
            json!({"answer": null, "results": page("content", text, "published_date")}),
        ),
        "POST /exa/search" => (
            "x-api-key",
            KEY,
            "query numResults contents startPublishedDate endPublishedDate includeDomains excludeDomains",
            json!({"results": page("highlights", json!([text]), "publishedDate")}),
        ),
        "GET /searxng/search" => (
            "authorization",
            bearer,
            "q format time_range categories language safesearch",
            json!({"answers": [], "results": page("content", text, "publishedDate"), "unresponsive_engines": []}),
        ),
        "GET /engine" => return (200, page("content", text, "date").as_array().unwrap()[..1].into()),
        "POST /empty/search" => return (200, json!({"results": []})),
        "POST /huge/search" => return (200, json!({"results": [], "padding": "x".repeat(5 << 20)})),
        _ => return (404, json!({})),
    };
    let is_known = |name: &String| known.split(' ').any(|known| known == name);
    if headers.get(header) != Some(&key) {
        (401, json!({"detail": {"error": format!("{:?} is wrong", headers.get(header))}}))
    } else if parameters.as_object().unwrap().iter().any(|(name, value)| !is_known(name) || value.is_null()) {
        (400, json!({"error": "bad parameter"}))
    } else {
        (200, reply)
    }
}

pub fn search(home: &Home, args: Value) -> String {
    let server = Server::replying([Reply::call("use", json!({"tool": "web_search", "args": args})), Reply::text("ok")]);
    server.install(home);
    home.run(&["-p", "--model", Api::Chat.model(), "go"]).succeeds();
    server.requests().last().unwrap().tool_results().remove(0)
}

#[test]
fn each_provider_is_asked_in_its_own_terms() {
    let (query, sites) = ("a&b -site:other.example", ["other.example"]);
    let cases = [
        ("brave", json!({"q": query, "count": "3", "text_decorations": "false", "freshness": "pw"})),
        (
            "tavily",
            json!({"query": "a&b", "max_results": 3, "include_answer": true, "time_range": "week", "exclude_domains": sites}),
        ),
        ("searxng", json!({"q": query, "format": "json", "time_range": "month"})),
        (
            "exa",
            json!({"query": "a&b", "numResults": 3, "contents": {"highlights": {"maxCharacters": 400}},
                "startPublishedDate": "2025-01-01T00:00:00.000Z", "excludeDomains": sites}),
        ),
    ];
    for (id, expected) in cases {
        let (home, stand_in) = (Home::new(), StandIn::start());
        stand_in.set_up(&home, "");
        home.configure(&format!("providers:\n  webSearchOrder: [perplexity, {id}]\n"));
        let query = if id == "exa" { format!("{query} after:2025") } else { query.into() };
        let found = search(&home, json!({"query": query, "recency": "week", "limit": 3}));
        assert_eq!(found, "[1] Lamps (2025-03-04)\nhttps://docs.example/a\nWarm light", "{id}");
        assert_eq!(stand_in.asked(), [expected]);
    }
}

#[test]
fn failures_fall_through_and_show_no_key() {
    let (home, stand_in) = (Home::new(), StandIn::start());
    let url = &stand_in.url;
    stand_in.set_up(&home, &format!("EXA_BASE_URL={url}/huge\nTAVILY_API_KEY=stale-key\nBRAVE_BASE_URL={url}/silent"));
    home.configure("providers:\n  webSearchTimeoutSeconds: 3\n");
    let found = search(&home, json!({"query": "lamps"}));
    for part in [
        "Exa failed: its reply is over 4 MiB",
        r#"Tavily failed: 401 Unauthorized. Check TAVILY_API_KEY. Some("Bearer [key]") is wrong"#,
        "Brave failed: no answer in 3 s",
        "[2] \nhttps://other.example/",
    ] {
        assert!(found.contains(part), "{part} in {found}");
    }
    let journal = home.read(&home.journals()[0]);
    assert!(journal.contains("2 sources from SearXNG") && !journal.contains("stale-key") && !journal.contains(KEY));
}

#[test]
fn excluded_providers_are_not_asked() {
    let (home, stand_in) = (Home::new(), StandIn::start());
    stand_in.set_up(&home, &format!("TAVILY_BASE_URL={}/empty", stand_in.url));
    home.configure("providers:\n  webSearchExclude: [brave, searxng]\nexa:\n  enabled: false\n");
    assert_eq!(search(&home, json!({"query": "lamps"})), "Tavily found nothing.\nTry fewer or other words.");
    assert_eq!(stand_in.asked().len(), 1);
}

#[test]
fn an_untrusted_project_sets_up_no_provider() {
    let (home, stand_in) = (Home::new(), StandIn::start());
    home.write(".omp/config.yml", format!("searxng:\n  endpoint: {}/searxng\n", stand_in.url));
    home.write(".env", format!("SEARXNG_ENDPOINT={}/searxng\n", stand_in.url));
    assert!(search(&home, json!({"query": "lamps"})).contains("No search provider is set up. The user can put BRAVE"));
    assert!(stand_in.asked().is_empty());
}
