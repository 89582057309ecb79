//! A real sshd on loopback, for as long as the value lives.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::Child;

use crate::support::*;

pub(crate) struct Sshd {
    process: Child,
    pub(crate) port: u16,
}

impl Sshd {
    /// Its only user is `node`, whose home is the sandbox's folder `../node`, and whose PATH is `../node/bin`.
    /// The keys in `../node/user.pub` may log in, and `../node/host.pub` is the server's.
    pub(crate) fn start(sandbox: &Sandbox) -> Self {
        std::fs::create_dir_all(sandbox.path("../node")).unwrap();
        let node = sandbox.path("../node").canonicalize().unwrap().display().to_string();
        let port = free_port();
        for key in ["host", "user"] {
            sandbox.run(&format!("ssh-keygen -q -t ed25519 -N '' -f ../node/{key}")).ok();
        }
        sandbox.write("../node/passwd", format!("node:x:1000:1000::{node}:/bin/sh\n"));
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {node}/host\nAuthorizedKeysFile {node}/user.pub\nPidFile none\nStrictModes no\n\
             AllowTcpForwarding no\nPerSourcePenalties no\nSetEnv PATH={node}/bin\n"
        );
        sandbox.write("../node/config", config);
        let sshd = peers().join("sshd").display().to_string();
        let inner = format!(
            "mount --bind {node}/passwd /etc/passwd && exec unshare --map-user=1000 --map-group=1000 {sshd} -D -E {node}/log -f {node}/config"
        );
        let process = sandbox.command(&format!("unshare --map-root-user --mount sh -c '{inner}'")).spawn().unwrap();
        let mut sshd = Self { process, port };
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            if sshd.process.try_wait().unwrap().is_some() {
                panic!("{:?}", BufReader::new(sshd.process.stderr.take().unwrap()).lines().collect::<Vec<_>>());
            }
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        sshd
    }

    /// Its line of a `known_hosts` file.
    pub(crate) fn known_host(&self, sandbox: &Sandbox) -> String {
        format!("[127.0.0.1]:{} {}", self.port, sandbox.read("../node/host.pub"))
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

pub(crate) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
