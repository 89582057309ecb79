//! Every way to another server passes the resolver's guard. Here the guard refuses an address on loopback, so that a
//! fault in it cannot make a test leave this machine.

use std::net::Ipv4Addr;

use tiny_http::{Header, Response, Server};

use super::*;

const REFUSED: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

/// Runs `fetch` with the address of a server that gives every request one answer, and asserts the guard's refusal.
/// `REFUSED` in the header's value becomes the refused address.
#[track_caller]
fn assert_refused((status, name, value): (u16, &str, &str), fetch: impl Fn(&Store, &str) -> Result<Arc<Files>>) {
    let (home, server) = (tempfile::tempdir().unwrap(), Server::http("127.0.0.1:0").unwrap());
    let address = server.server_addr().to_ip().unwrap();
    let header = Header::from_bytes(name, value.replace("REFUSED", &format!("{REFUSED}:{}", address.port()))).unwrap();
    let vars = [("HOME", home.path().to_str().unwrap()), ("PATH", env!("PATH")), ("GIT_CONFIG_NOSYSTEM", "1")];
    let env = Environment::new(vars.map(|(name, value)| (name.into(), value.into())), home.path().to_owned());
    let resolver = Arc::new(Resolver::refusing(|address| address == REFUSED));
    let store = Store { resolver, ..Store::new(&env, true, Duration::from_secs(20), |_| ()).unwrap() };
    let error = std::thread::scope(|scope| {
        scope.spawn(|| {
            for request in server.incoming_requests() {
                let _ = request.respond(Response::empty(status).with_header(header.clone()));
            }
        });
        let error = fetch(&store, &address.to_string()).err();
        server.unblock();
        error
    });
    let text = error.map(|error| error.text()).unwrap_or_default();
    assert!(text.contains(&format!("link-local address {REFUSED}")), "{text}");
}

type Fetch = fn(&Store, &str) -> Result<Arc<Files>>;

const OVER_HTTP: [Fetch; 5] = [
    |store, server| store.file(&format!("http://{server}/a.yaml")),
    |store, server| store.chart(&format!("http://{server}"), false, "web", "1.0.0"),
    |store, server| store.chart(&format!("oci://{server}/charts"), false, "web", "1.x"),
    |store, server| store.repository(&format!("http://{server}/a/b"), Wanted::Tag("v1"), false),
    |store, server| store.repository(&format!("http://{server}/a/b"), Wanted::Range("1.x"), false),
];

#[test]
fn no_kind_of_source_is_fetched_from_a_refused_address() {
    let over_ssh: [Fetch; 2] = [
        |store, server| store.repository(&format!("ssh://git@{server}/a/b"), Wanted::Tag("v1"), false),
        |store, server| store.repository(&format!("git@{server}/a/b"), Wanted::Tag("v1"), false),
    ];
    for fetch in OVER_HTTP.into_iter().chain(over_ssh) {
        assert_refused((404, "Server", "test"), |store, server| fetch(store, &server.replace("127.0.0.1", "0x7f.2")));
    }
}

#[test]
fn no_kind_of_source_follows_a_redirect_to_a_refused_address() {
    for fetch in OVER_HTTP {
        assert_refused((302, "Location", "http://REFUSED/a/b/info/refs?service=git-upload-pack"), fetch);
    }
}

#[test]
fn a_registry_cannot_name_a_token_service_at_a_refused_address() {
    assert_refused((401, "WWW-Authenticate", "Bearer realm=\"http://REFUSED/token\""), OVER_HTTP[2]);
}
