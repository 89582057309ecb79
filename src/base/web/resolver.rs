//! Looks up the hosts that a repository names, and refuses link-local ones. A cloud's metadata service is at such an
//! address, and hands the machine's credentials to whoever asks.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::Host;

use crate::base::diag::{Error, Result};
use crate::base::memo::Memo;

/// Each name is looked up once, so a client that resolves through this connects to the addresses that were checked.
pub(crate) struct Resolver {
    look_up: fn(&str) -> io::Result<Vec<IpAddr>>,
    is_refused: fn(IpAddr) -> bool,
    timeout: Duration,
    known: Memo<Vec<IpAddr>>,
}

fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => {
            // The prefixes that stand for an IPv4 address: mapped, compatible, and translated by NAT64.
            let holds_ipv4 = matches!(address.segments(), [0, 0, 0, 0, 0, 0 | 0xffff, ..] | [0x64, 0xff9b, ..]);
            let [.., a, b, c, d] = address.octets();
            address.is_unicast_link_local() || (holds_ipv4 && Ipv4Addr::new(a, b, c, d).is_link_local())
        }
    }
}

impl Resolver {
    pub(crate) fn new(timeout: Duration) -> Self {
        let look_up = |name: &str| Ok((name, 0).to_socket_addrs()?.map(|address| address.ip()).collect());
        Self { look_up, is_refused: is_link_local, timeout, known: Memo::default() }
    }

    /// One that refuses other addresses, so that a test of a client has no need to name a link-local one.
    #[cfg(test)]
    pub(crate) fn refusing(is_refused: fn(IpAddr) -> bool) -> Self {
        Self { is_refused, ..Self::new(Duration::from_secs(5)) }
    }

    fn addresses(&self, name: &str) -> Result<Arc<Vec<IpAddr>>> {
        self.known.get(name, || {
            // The system's lookup has no timeout that a caller could set.
            let ((sender, receiver), look_up, owned) = (mpsc::channel(), self.look_up, name.to_owned());
            let found = std::thread::Builder::new()
                .spawn(move || drop(sender.send(look_up(&owned))))
                .and_then(|_| receiver.recv_timeout(self.timeout).unwrap_or(Err(io::ErrorKind::TimedOut.into())));
            found.map_err(|cause| Error::new(format!("the lookup of {name} failed: {cause}")))
        })
    }

    /// Fails if the host of a URL is a link-local address, or has one. Returns the addresses of a name. A name that is
    /// unknown here passes with none, since a proxy or ssh's configuration may know it.
    pub(crate) fn admit(&self, host: &str) -> Result<Vec<IpAddr>> {
        let invalid = |_| Error::new(format!("`{}` is no valid host", host.escape_debug())).hint("correct the URL");
        // This also reads the decimal, octal and hexadecimal spellings of an address.
        let (literal, looked_up) = match Host::parse(host).map_err(invalid)? {
            Host::Ipv4(address) => (Some(address.into()), Vec::new()),
            Host::Ipv6(address) => (Some(address.into()), Vec::new()),
            // Some systems list fe80::1 for it.
            Host::Domain(name) if super::is_loopback(&name) => (None, Vec::new()),
            Host::Domain(name) => (None, self.addresses(&name).map(|found| found.to_vec()).unwrap_or_default()),
        };
        match literal.iter().chain(&looked_up).find(|address| (self.is_refused)(**address)) {
            None => Ok(looked_up),
            Some(address) => Err(Error::new(format!("the host {host} has the link-local address {address}"))
                .note("gen does not fetch from such addresses, where a cloud hands out a machine's credentials")
                .hint("check who named this server, and use one at another address")),
        }
    }
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let found = self.addresses(name.as_str());
        Box::pin(async move {
            let sockets: Vec<SocketAddr> = found?.iter().map(|&address| SocketAddr::new(address, 0)).collect();
            Ok(Box::new(sockets.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;

    /// It asks no name server.
    fn resolver() -> Resolver {
        static WAS_ASKED: AtomicBool = AtomicBool::new(false);
        let look_up = |name: &str| {
            let addresses: &[&str] = match name {
                "public.test" => &["192.0.2.1", "2001:db8::1"],
                "private.test" => &["10.0.0.1"],
                "metadata.test" => &["169.254.1.1"],
                "mixed.test" => &["192.0.2.1", "fe80::1"],
                "changing.test" if WAS_ASKED.swap(true, Ordering::SeqCst) => &["169.254.1.1"],
                "changing.test" => &["192.0.2.1"],
                _ => return Err(io::ErrorKind::NotFound.into()),
            };
            Ok(addresses.iter().map(|address| address.parse().unwrap()).collect())
        };
        Resolver { look_up, ..Resolver::new(Duration::from_secs(5)) }
    }

    #[test]
    fn a_link_local_address_is_refused_in_every_spelling_and_behind_a_name() {
        for host in [
            "169.254.1.1",
            "169.254.1.1.",
            "169.254.257",
            "2851995905",
            "0xa9fe0101",
            "0xA9.0xFE.1.1",
            "0251.0376.01.01",
            "%31%36%39.254.1.1",
            "１６９.254.1.1",
            "[fe80::1]",
            "[FEBF::1]",
            "[::ffff:169.254.1.1]",
            "[::ffff:a9fe:101]",
            "[::169.254.1.1]",
            "[64:ff9b::169.254.1.1]",
            "metadata.test",
            "Metadata.Test",
            "mixed.test",
        ] {
            assert!(resolver().admit(host).unwrap_err().message().contains("link-local"), "{host}");
        }
        assert!(resolver().admit("[fe80::1%eth0]").is_err());
    }

    #[test]
    fn other_addresses_and_unknown_names_pass() {
        let literals = ["169.253.1.1", "169.255.0.0", "127.0.0.1", "[::1]", "[fec0::1]", "[2001:db8::a9fe:101]"];
        for host in literals.into_iter().chain(["localhost", "public.test", "private.test", "169.254.1.1.test"]) {
            assert!(resolver().admit(host).is_ok(), "{host}");
        }
    }

    #[test]
    fn a_name_keeps_the_addresses_that_were_checked() {
        let resolver = resolver();
        let checked = resolver.admit("changing.test").unwrap();
        assert_eq!(*resolver.addresses("changing.test").unwrap(), checked);
    }
}
