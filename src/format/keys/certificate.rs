//! Whether an X.509 certificate and a private key belong together.

use std::time::SystemTime;

use der::asn1::{AnyRef, GeneralizedTime, UtcTime};
use der::{DateTime, Decode, Reader, SliceReader};
use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;

use crate::base::diag::{Error, Result, Span};

/// The first byte of a certificate's version, which those of version 1 leave out.
const VERSION_TAG: u8 = 0xa0;

pub(crate) struct Certificate {
    /// Its SubjectPublicKeyInfo.
    public_key: Vec<u8>,
    expiry: DateTime,
}

impl Certificate {
    /// Those of a PEM file, in its order; at least one.
    fn parse_all(bytes: &[u8], file: &Span) -> Result<Vec<Self>> {
        let blocks = pem::parse_many(bytes).unwrap_or_default();
        let found =
            blocks.iter().filter(|block| block.tag() == "CERTIFICATE").map(|block| Self::parse(block.contents()));
        match found.collect::<der::Result<Vec<Self>>>() {
            Ok(chain) if !chain.is_empty() => Ok(chain),
            Ok(_) => Err(Error::at(file, "there is no certificate in PEM here").hint(
                "give a file with `BEGIN CERTIFICATE`; `openssl x509 -inform der -in FILE` converts a binary one",
            )),
            Err(_) => Err(Error::at(file, "a certificate here is damaged").hint("export it again")),
        }
    }

    fn parse(bytes: &[u8]) -> der::Result<Self> {
        let signed: AnyRef<'_> = SliceReader::new(AnyRef::from_der(bytes)?.value())?.decode()?;
        let mut fields = SliceReader::new(signed.value())?;
        // The serial number, the algorithm and the issuer come first.
        for _ in 0..3 + usize::from(fields.peek_byte() == Some(VERSION_TAG)) {
            fields.tlv_bytes()?;
        }
        let mut validity = SliceReader::new(fields.decode::<AnyRef<'_>>()?.value())?;
        let (_start, end) = (validity.tlv_bytes()?, validity.tlv_bytes()?);
        let expiry = UtcTime::from_der(end)
            .map(|time| time.to_date_time())
            .or_else(|_| GeneralizedTime::from_der(end).map(|time| time.to_date_time()))?;
        let (_subject, public_key) = (fields.tlv_bytes()?, fields.tlv_bytes()?);
        Ok(Self { public_key: public_key.to_vec(), expiry })
    }

    /// The first certificate of a chain, provided that the key is its own. Each comes as PEM, with its place.
    pub(crate) fn of_pair((chain, chain_file): (&[u8], &Span), (key, key_file): (&[u8], &Span)) -> Result<Self> {
        let (mut chain, public_key) = (Self::parse_all(chain, chain_file)?, public_half(key, key_file)?);
        match chain.iter().position(|certificate| certificate.public_key == public_key) {
            Some(0) => Ok(chain.swap_remove(0)),
            Some(position) => {
                Err(Error::at(chain_file, format!("the key is that of certificate {}, not of the first", position + 1))
                    .hint("put the server's own certificate first, and those of its issuers after it"))
            }
            None => Err(Error::at(key_file, format!("this is not the key of the certificate in {chain_file}"))
                .hint("give the key with which the certificate was requested")),
        }
    }

    /// When it expired, if it has.
    pub(crate) fn expired(&self) -> Option<String> {
        (SystemTime::UNIX_EPOCH + self.expiry.unix_duration() < SystemTime::now()).then(|| self.expiry.to_string())
    }
}

/// The SubjectPublicKeyInfo of a private key. The parsers' own messages may quote the key, so none is passed on.
fn public_half(bytes: &[u8], file: &Span) -> Result<Vec<u8>> {
    let text = String::from_utf8_lossy(bytes);
    if text.contains("BEGIN ENCRYPTED") || text.contains("Proc-Type: 4,ENCRYPTED") {
        return Err(Error::at(file, "the key has a passphrase, which nothing in the cluster could give")
            .hint("pipe it through `openssl pkey`, and pass `-` in place of its file"));
    }
    let key = PrivateKeyDer::from_pem_slice(bytes).map_err(|_| {
        Error::at(file, "there is no private key in PEM here")
            .hint("give a file with `PRIVATE KEY`; `openssl pkey -inform der -in FILE` converts a binary one")
    })?;
    any_supported_type(&key).ok().and_then(|key| Some(key.public_key()?.to_vec())).ok_or_else(|| {
        Error::at(file, "the key is damaged, or of a type that gen cannot compare with a certificate")
            .hint("use RSA of 2048 to 8192 bits, ECDSA on P-256, P-384 or P-521, or Ed25519")
    })
}
