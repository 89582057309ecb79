//! Passwords and ciphers.

use aws_lc_rs::cipher::{
    AES_256, DecryptingKey, DecryptionContext, EncryptingKey, EncryptionContext, UnboundCipherKey,
};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::encodings::from_base64;
use super::random::{bytes, varying};
use super::{Call, Fault, Function, Outcome, Text, Value, moves, reads};

const BLOCK: usize = 16;
const BCRYPT_COST: usize = 6 << 20;
const SCRYPT_COST: usize = 24 << 20;

pub(super) static TABLE: &[Function] = &[
    moves("bcrypt", 1..=1, |call| {
        let password = call.text(0)?;
        varying(call, BCRYPT_COST, |_| Ok(bcrypt(password)?.into()))
    }),
    moves("htpasswd", 2..=2, |call| {
        let (user, password) = (call.text(0)?, call.text(1)?);
        call.spend(user.len())?;
        match user.contains(&b':') {
            true => Ok(format!("invalid username: {user}").into()),
            false => varying(call, BCRYPT_COST, |_| Ok(format!("{user}:{}", bcrypt(password)?).into())),
        }
    }),
    reads("derivePassword", 5..=5, derive_password),
    moves("encryptAES", 2..=2, |call| match (call.text(0)?, call.text(1)?) {
        (_, text) if text.is_empty() => Ok("".into()),
        (password, text) => varying(call, 4 * text.len(), |_| {
            let start: [u8; BLOCK] = bytes(BLOCK)?.try_into().unwrap_or_default();
            let padding = BLOCK - text.len() % BLOCK;
            let mut blocks = [&**text, &vec![padding as u8; padding]].concat();
            EncryptingKey::cbc(key(password)?)?
                .less_safe_encrypt(&mut blocks, EncryptionContext::Iv128(start.into()))?;
            Ok(BASE64_STANDARD.encode([&start[..], &blocks].concat()).into())
        }),
    }),
    reads("decryptAES", 2..=2, |call| match (call.text(0)?, call.text(1)?) {
        (_, text) if text.is_empty() => Ok("".into()),
        (password, text) => {
            call.spend(200 + 2 * text.len())?;
            let mut data = from_base64(text)?;
            let (start, blocks) = data.split_first_chunk_mut::<BLOCK>().ok_or(Unspecified)?;
            let plain =
                DecryptingKey::cbc(key(password)?)?.decrypt(blocks, DecryptionContext::Iv128((*start).into()))?;
            // sprig does not check the padding, so a wrong password may give garbage.
            let length = plain.last().and_then(|&padding| plain.len().checked_sub(padding.into()));
            Ok(plain[..length.ok_or(Unspecified)?].into())
        }
    }),
];

impl From<Unspecified> for Fault {
    fn from(_: Unspecified) -> Self {
        "the key or the data is not valid".into()
    }
}

/// The password itself, cut or filled up with zeros.
fn key(password: &[u8]) -> Result<UnboundCipherKey, Unspecified> {
    UnboundCipherKey::new(&AES_256, &password.iter().copied().chain([0; 32]).take(32).collect::<Vec<_>>())
}

fn bcrypt(password: &[u8]) -> Outcome<String> {
    if password.len() > 72 {
        return Ok("failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes".to_owned());
    }
    let hash = bcrypt::hash_with_salt(password, 10, bytes(16)?.try_into().unwrap_or_default());
    Ok(hash.map_err(|error| error.to_string())?.format_for_version(bcrypt::Version::TwoA))
}

/// The algorithm "Master Password".
fn derive_password(call: &mut Call<'_>) -> Outcome<Value> {
    let counter = u32::try_from(call.int(0)?).map_err(|_| call.wrong_type(0, "a counter"))?;
    let (kind, password, user, site) = (call.text(1)?, call.text(2)?, call.text(3)?, call.text(4)?);
    let shapes: Vec<&str> = match &**kind {
        b"maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        b"long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv CvccCvcvCvcvno CvcvnoCvccCvcv \
             CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc CvcvCvcvnoCvcc CvcvCvcvCvccno CvccnoCvccCvcv CvccCvccnoCvcv \
             CvccCvccCvcvno CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno CvccnoCvcvCvcc CvccCvcvnoCvcc CvccCvcvCvccno"
        }
        b"medium" => "CvcnoCvc CvcCvcno",
        b"short" => "Cvcn",
        b"basic" => "aaanaaan aannaaan aaannaaa",
        b"pin" => "nnnn",
        _ => return Ok(format!("cannot find password template {kind}").into()),
    }
    .split(' ')
    .collect();
    call.spend(SCRYPT_COST + password.len() + user.len() + site.len())?;
    let scoped = |text: &Text| [&b"com.lyndir.masterpassword"[..], &(text.len() as u32).to_be_bytes(), text].concat();
    let (mut key, effort) = ([0; 64], scrypt::Params::new(15, 8, 2).map_err(|_| Unspecified)?);
    scrypt::scrypt(password, &scoped(user), &effort, &mut key).map_err(|_| Unspecified)?;
    let seed =
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &[scoped(site), counter.to_be_bytes().into()].concat());
    let shape = shapes[usize::from(seed.as_ref()[0]) % shapes.len()];
    let picked = shape.bytes().zip(&seed.as_ref()[1..]).map(|(class, &number)| {
        let choices: &[u8] = match class {
            b'C' => b"BCDFGHJKLMNPQRSTVWXYZ",
            b'v' => b"aeiou",
            b'c' => b"bcdfghjklmnpqrstvwxyz",
            b'a' => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
            b'n' => b"0123456789",
            b'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
            _ => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
        };
        choices[usize::from(number) % choices.len()]
    });
    Ok(picked.collect::<Vec<_>>().into())
}
