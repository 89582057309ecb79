//! TLS in front of a server on loopback, since gen sends no token over plain HTTP.

use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::support::*;

/// The certificate is its own authority.
pub(super) const CERTIFICATE: &str = "../tls.crt";

/// The `https` URL that leads to the server at an `http` one.
pub(super) fn terminate(sandbox: &Sandbox, url: &str) -> String {
    let request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test";
    sandbox.run(&format!("{request} -addext subjectAltName=IP:127.0.0.1 -keyout ../tls.key -out {CERTIFICATE}")).ok();
    let certificate = CertificateDer::from_pem_file(sandbox.path(CERTIFICATE)).unwrap();
    let key = PrivateKeyDer::from_pem_file(sandbox.path("../tls.key")).unwrap();
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)
        .unwrap();
    let (acceptor, behind) = (TlsAcceptor::from(Arc::new(config)), url.trim_start_matches("http://").to_owned());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let serve = async move {
        while let Ok((client, _)) = listener.accept().await {
            let (client, server) = (acceptor.accept(client), TcpStream::connect(behind.clone()));
            tokio::spawn(async { tokio::io::copy_bidirectional(&mut client.await?, &mut server.await?).await });
        }
    };
    std::thread::spawn(move || runtime.block_on(serve));
    url
}
