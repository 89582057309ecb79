//! Private keys and X.509 certificates.

use core::cell::LazyCell;
use core::net::IpAddr;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair};
use jiff::{SignedDuration, Timestamp};

use super::encodings::from_base64;
use super::random::{bytes, varying};
use super::{Call, Function, Object, Outcome, Text, Value, field, moves, object, reads, types};

/// What it costs to make a key of 2,048 bits, and one of 4,096.
const RSA_COSTS: [usize; 2] = [12 << 20, 72 << 20];
const SIGNATURE_COST: usize = 1 << 20;

const INTEGER: u8 = 2;
const BITS: u8 = 3;
const OCTETS: u8 = 4;
const OID: u8 = 6;
const SEQUENCE: u8 = 0x30;
const TRUE: &[u8] = &[1, 1, 0xff];

pub(super) static TABLE: &[Function] = &[
    moves("genPrivateKey", 1..=1, |call| {
        let (cost, make): (usize, fn() -> Result<Key, Unspecified>) = match &**call.text(0)? {
            b"" | b"rsa" => (RSA_COSTS[1], || RsaKeyPair::generate(KeySize::Rsa4096).map(Key::Rsa)),
            b"ecdsa" => {
                (SIGNATURE_COST, || EcdsaKeyPair::generate(&signature::ECDSA_P256_SHA256_ASN1_SIGNING).map(Key::Ecdsa))
            }
            b"ed25519" => (SIGNATURE_COST, || Ed25519KeyPair::generate().map(Key::Ed25519)),
            b"dsa" => return varying(call, 0, |_| Err("gen makes no DSA keys".into())),
            _ => return call.run.weigh(call.any(0), 1).and(Ok(format!("Unknown type {}", call.text(0)?).into())),
        };
        varying(call, cost, |_| Ok(make()?.pem()?.into()))
    }),
    moves("genCA", 2..=2, |call| generate(call, Signer::Authority, false)),
    moves("genCAWithKey", 3..=3, |call| generate(call, Signer::Authority, true)),
    moves("genSelfSignedCert", 4..=4, |call| generate(call, Signer::Itself, false)),
    moves("genSelfSignedCertWithKey", 5..=5, |call| generate(call, Signer::Itself, true)),
    moves("genSignedCert", 5..=5, |call| generate(call, Signer::Given, false)),
    moves("genSignedCertWithKey", 6..=6, |call| generate(call, Signer::Given, true)),
    reads("buildCustomCert", 2..=2, |call| {
        call.spend(SIGNATURE_COST + call.text(0)?.len() + call.text(1)?.len())?;
        let (certificate, key) = (from_base64(call.text(0)?)?, from_base64(call.text(1)?)?);
        subject(&certificate)?;
        Key::parse(&key)?;
        Ok(object(Certificate::new(move || Ok(Pair { certificate: certificate.into(), key: key.into() }))))
    }),
];

#[derive(Clone, Copy, PartialEq)]
enum Signer {
    /// Itself, and it may sign others.
    Authority,
    Itself,
    Given,
}

/// Both are PEM.
struct Pair {
    certificate: Text,
    key: Text,
}

type Make = Box<dyn FnOnce() -> Outcome<Pair>>;

/// Many charts make an authority that they never use, and a key takes longer than all the rest of a render. So it is made
/// when it is first read.
struct Certificate(LazyCell<Outcome<Pair>, Make>);

impl Certificate {
    fn new(make: impl FnOnce() -> Outcome<Pair> + 'static) -> Self {
        Self(LazyCell::new(Box::new(make)))
    }

    fn pair(&self) -> Outcome<&Pair> {
        self.0.as_ref().map_err(Clone::clone)
    }
}

impl Object for Certificate {
    fn type_name(&self) -> &'static str {
        "sprig.certificate"
    }

    fn member(&self, name: &str, call: &mut Call<'_>) -> Option<Outcome<Value>> {
        let part = |pair: &Pair| if name == "Key" { pair.key.clone() } else { pair.certificate.clone() };
        matches!(name, "Cert" | "Key").then(|| field(call, part(self.pair()?).into()))
    }

    fn text(&self) -> String {
        self.pair().map(|pair| format!("{{{} {}}}", pair.certificate, pair.key)).unwrap_or_default()
    }

    fn data(&self) -> Value {
        let parts =
            |pair: &Pair| Value::map([("Cert", pair.certificate.clone().into()), ("Key", pair.key.clone().into())]);
        self.pair().map_or(Value::Nil, parts)
    }
}

enum Key {
    Rsa(RsaKeyPair),
    Ecdsa(EcdsaKeyPair),
    Ed25519(Ed25519KeyPair),
}

impl Key {
    fn parse(text: &[u8]) -> Outcome<Self> {
        let block = pem::parse(text).map_err(|_| "the private key is not PEM")?;
        let der = block.contents();
        let curves = [&signature::ECDSA_P256_SHA256_ASN1_SIGNING, &signature::ECDSA_P384_SHA384_ASN1_SIGNING];
        let key = RsaKeyPair::from_der(der).or_else(|_| RsaKeyPair::from_pkcs8(der)).map(Self::Rsa).ok();
        key.or_else(|| {
            curves.iter().find_map(|curve| EcdsaKeyPair::from_private_key_der(curve, der).ok()).map(Self::Ecdsa)
        })
        .or_else(|| Ed25519KeyPair::from_pkcs8(der).map(Self::Ed25519).ok())
        .ok_or_else(|| "the private key is not valid".into())
    }

    fn pem(&self) -> Outcome<String> {
        Ok(match self {
            // The third part of PKCS #8 holds the key as PKCS #1.
            Self::Rsa(key) => pem("RSA PRIVATE KEY", part(key.as_der()?.as_ref(), 2).ok_or(Unspecified)?.1),
            Self::Ecdsa(key) => pem("EC PRIVATE KEY", key.private_key().as_der()?.as_ref()),
            Self::Ed25519(key) => pem("PRIVATE KEY", key.to_pkcs8v1()?.as_ref()),
        })
    }

    fn public(&self) -> Outcome<Vec<u8>> {
        let der = match self {
            Self::Rsa(key) => key.public_key().as_der(),
            Self::Ecdsa(key) => key.public_key().as_der(),
            Self::Ed25519(key) => key.public_key().as_der(),
        };
        Ok(der?.as_ref().to_vec())
    }

    fn algorithm(&self) -> Vec<u8> {
        match self {
            Self::Rsa(_) => der(SEQUENCE, &[&der(OID, &[b"\x2a\x86\x48\x86\xf7\x0d\x01\x01\x0b"]), &[5, 0]]),
            Self::Ecdsa(key) => {
                let is_p384 = *key.algorithm() == signature::ECDSA_P384_SHA384_ASN1_SIGNING;
                der(SEQUENCE, &[&der(OID, &[b"\x2a\x86\x48\xce\x3d\x04\x03", &[2 + u8::from(is_p384)]])])
            }
            Self::Ed25519(_) => der(SEQUENCE, &[&der(OID, &[b"\x2b\x65\x70"])]),
        }
    }

    fn sign(&self, message: &[u8]) -> Outcome<Vec<u8>> {
        Ok(match self {
            Self::Rsa(key) => {
                let mut signed = vec![0; key.public_modulus_len()];
                key.sign(&signature::RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signed)?;
                signed
            }
            Self::Ecdsa(key) => key.sign(&SystemRandom::new(), message)?.as_ref().to_vec(),
            Self::Ed25519(key) => key.try_sign(message)?.as_ref().to_vec(),
        })
    }
}

fn pem(label: &str, der: &[u8]) -> String {
    pem::encode_config(&pem::Pem::new(label, der), pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}

fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let length: Vec<u8> = content.len().to_be_bytes().into_iter().skip_while(|byte| *byte == 0).collect();
    match content.len() {
        short @ ..0x80 => [&[tag, short as u8], &content[..]].concat(),
        _ => [&[tag, 0x80 | length.len() as u8], &length[..], &content].concat(),
    }
}

/// The first element of DER: all of it, and its content.
fn element(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (start, length) = match usize::from(*bytes.get(1)?) {
        short @ ..0x80 => (2, short),
        long @ 0x80..=0x83 => {
            (long - 0x7e, bytes.get(2..long - 0x7e)?.iter().fold(0, |sum, &it| sum << 8 | usize::from(it)))
        }
        _ => return None,
    };
    bytes.get(..start + length).map(|whole| (whole, &whole[start..]))
}

/// One element of a sequence.
fn part(sequence: &[u8], number: usize) -> Option<(&[u8], &[u8])> {
    element((0..number).try_fold(element(sequence)?.1, |rest, _| rest.get(element(rest)?.0.len()..))?)
}

fn subject(certificate: &[u8]) -> Outcome<Vec<u8>> {
    let block = pem::parse(certificate).map_err(|_| "the certificate is not PEM")?;
    // The version comes first, unless it is 1.
    let name =
        part(block.contents(), 0).and_then(|(body, fields)| part(body, if *fields.first()? == 0xa0 { 5 } else { 4 }));
    Ok(name.ok_or("the certificate is not valid")?.0.to_vec())
}

/// A list of strings, which may be missing.
fn names(call: &mut Call<'_>, position: usize) -> Outcome<Vec<Text>> {
    call.run.weigh(call.any(position), 0)?;
    let texts = match call.any(position) {
        Value::Missing => Some(Vec::new()),
        Value::List(list) if list.go_type().name == types::LIST.name => {
            list.iter().map(|it| it.as_text().cloned()).collect()
        }
        _ => None,
    };
    texts.ok_or_else(|| call.wrong_type(position, "a list of strings"))
}

fn generate(call: &mut Call<'_>, signer: Signer, has_key: bool) -> Outcome<Value> {
    let name = call.text(0)?.clone();
    let (addresses, hosts, days) = match signer {
        Signer::Authority => (Vec::new(), Vec::new(), call.int(1)?),
        _ => (names(call, 1)?, names(call, 2)?, call.int(3)?),
    };
    let authority = (signer == Signer::Given).then(|| call.any(4).clone());
    if authority.as_ref().is_some_and(|given| given.as_object::<Certificate>().is_none()) {
        return Err(call.wrong_type(4, "a certificate"));
    }
    let key = has_key.then(|| call.text(call.arguments.len() - 1)).transpose()?;
    let mut others: Vec<u8> = hosts.iter().flat_map(|host| der(0x82, &[host])).collect();
    for address in addresses.iter().filter(|address| call.run.marks.find(address).next().is_none()) {
        others.extend(match address.to_str().parse().map(|parsed: IpAddr| parsed.to_canonical()) {
            Ok(IpAddr::V4(address)) => der(0x87, &[&address.octets()]),
            Ok(IpAddr::V6(address)) => der(0x87, &[&address.octets()]),
            Err(_) => return Err(format!("`{address}` is not an IP address").into()),
        });
    }
    let cost = SIGNATURE_COST + 8 * (name.len() + others.len()) + key.map_or(RSA_COSTS[0], |key| key.len());
    let make = move |key: Option<Key>| {
        let authority = authority.as_ref().and_then(Value::as_object).map(Certificate::pair).transpose()?;
        let key = key.map_or_else(|| RsaKeyPair::generate(KeySize::Rsa2048).map(Key::Rsa), Ok)?;
        let common_name = der(0x31, &[&der(SEQUENCE, &[&der(OID, &[b"\x55\x04\x03"]), &der(0x0c, &[&name])])]);
        let own = der(SEQUENCE, &[if name.is_empty() { &[] } else { &common_name }]);
        let issuer = authority.map_or(Ok(own.clone()), |authority| subject(&authority.certificate))?;
        let signing_key = authority.map(|authority| Key::parse(&authority.key)).transpose()?;
        let signing_key = signing_key.as_ref().unwrap_or(&key);
        let (serial, algorithm) = (der(INTEGER, &[&[1], &bytes(15)?]), signing_key.algorithm());
        let extensions = extensions(signer == Signer::Authority, &others);
        let version = der(0xa0, &[&der(INTEGER, &[&[2]])]);
        let body = der(
            SEQUENCE,
            &[&version, &serial, &algorithm, &issuer, &validity(days)?, &own, &key.public()?, &extensions],
        );
        let whole = der(SEQUENCE, &[&body, &algorithm, &der(BITS, &[&[0], &signing_key.sign(&body)?])]);
        Ok(Pair { certificate: pem("CERTIFICATE", &whole).into(), key: key.pem()?.into() })
    };
    varying(call, cost, |_| {
        let key = key.map(|key| Key::parse(key)).transpose()?;
        Ok(object(Certificate::new(move || make(key))))
    })
}

fn validity(days: i64) -> Outcome<Vec<u8>> {
    let start = Timestamp::now();
    let span = SignedDuration::from_nanos(days.wrapping_mul(86_400_000_000_000));
    let [start, end] = [start, start.checked_add(span).map_err(|error| error.to_string())?].map(|moment| {
        let text = moment.strftime("%Y%m%d%H%M%SZ").to_string();
        if ("1950".."2050").contains(&&*text) {
            der(0x17, &[&text.as_bytes()[2..]])
        } else {
            der(0x18, &[text.as_bytes()])
        }
    });
    Ok(der(SEQUENCE, &[&start, &end]))
}

/// The uses of the key, whether it is an authority's, and the other names.
fn extensions(is_authority: bool, other_names: &[u8]) -> Vec<u8> {
    let extension = |number: u8, critical: &[u8], content: Vec<u8>| {
        der(SEQUENCE, &[&der(OID, &[&[0x55, 0x1d, number]]), critical, &der(OCTETS, &[&content])])
    };
    let [server, client] = [1, 2].map(|number| der(OID, &[b"\x2b\x06\x01\x05\x05\x07\x03", &[number]]));
    let all = [
        extension(15, TRUE, der(BITS, &[if is_authority { &[2, 0xa4] } else { &[5, 0xa0] }])),
        extension(37, &[], der(SEQUENCE, &[&server, &client])),
        extension(19, TRUE, der(SEQUENCE, &[if is_authority { TRUE } else { &[] }])),
        if other_names.is_empty() { Vec::new() } else { extension(17, &[], der(SEQUENCE, &[other_names])) },
    ];
    der(0xa3, &[&der(SEQUENCE, &[&all.concat()])])
}
