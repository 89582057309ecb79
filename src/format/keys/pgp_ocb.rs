//! Messages in LibrePGP's OCB packet, which GnuPG 2.3 and later write for the keys that they have made. It is no part of
//! OpenPGP, so sequoia has its cipher, but does not read it.

use secrecy::SecretSlice;
use secrecy::zeroize::Zeroizing;
use sequoia_openpgp::Packet;
use sequoia_openpgp::crypto::SessionKey;
use sequoia_openpgp::packet::{PKESK, Tag};
use sequoia_openpgp::parse::{PacketParser, PacketParserResult, Parse};
use sequoia_openpgp::types::{AEADAlgorithm, SymmetricAlgorithm};

use super::pgp_secret::read_data_key;

const VERSION: u8 = 1;
const TAG_BYTES: usize = 16;

pub(super) struct OcbMessage {
    pub(super) wrapped_keys: Vec<PKESK>,
    /// The version, the cipher, the mode, the size of a chunk, a nonce, the chunks, and a last tag.
    body: Vec<u8>,
}

impl OcbMessage {
    /// `None` for any other message.
    pub(super) fn parse(armoured: &str) -> Option<Self> {
        let (mut wrapped_keys, mut next) = (Vec::new(), PacketParser::from_bytes(armoured).ok()?);
        while let PacketParserResult::Some(mut parser) = next {
            match &parser.packet {
                Packet::PKESK(wrapped) => wrapped_keys.push(wrapped.clone()),
                other if other.tag() == Tag::AED => {
                    return Some(Self { wrapped_keys, body: parser.buffer_unread_content().ok()?.to_vec() });
                }
                _ => return None,
            }
            next = parser.next().ok()?.1;
        }
        None
    }

    pub(super) fn open(&self, key: &SessionKey) -> Option<SecretSlice<u8>> {
        let packets = self.decrypt(key)?;
        let mut next = PacketParser::from_bytes(&*packets).ok()?;
        while let PacketParserResult::Some(parser) = next {
            if parser.packet.tag() == Tag::Literal {
                return read_data_key(parser);
            }
            next = parser.recurse().ok()?.1;
        }
        None
    }

    fn decrypt(&self, key: &SessionKey) -> Option<Zeroizing<Vec<u8>>> {
        let (header @ &[VERSION, cipher, mode, size @ ..=16], rest) = self.body.split_first_chunk::<4>()? else {
            return None;
        };
        let (cipher, mode) = (SymmetricAlgorithm::from(cipher), AEADAlgorithm::from(mode));
        let (first_nonce, rest) = rest.split_at_checked(mode.nonce_size().ok()?)?;
        let (chunks, last_tag) = rest.split_last_chunk::<TAG_BYTES>()?;
        // Each tag covers the header and its own number, and the last one the length too.
        let open = |number: usize, length: &[u8], sealed: &[u8]| {
            let (number, mut nonce) = ((number as u64).to_be_bytes(), first_nonce.to_vec());
            nonce.iter_mut().rev().zip(number.iter().rev()).for_each(|(byte, other)| *byte ^= other);
            let covered = [&[0xc0 | u8::from(Tag::AED)][..], header, &number, length].concat();
            let mut clear = Zeroizing::new(vec![0; sealed.len().checked_sub(TAG_BYTES)?]);
            let context = mode.context(cipher, key, &covered, &nonce).and_then(|builder| builder.for_decryption());
            context.ok()?.decrypt_verify(&mut clear, sealed).ok().map(|()| clear)
        };
        let mut clear = Zeroizing::new(Vec::with_capacity(chunks.len()));
        let chunks = chunks.chunks((64 << size) + TAG_BYTES);
        for (number, chunk) in chunks.clone().enumerate() {
            clear.extend_from_slice(&open(number, &[], chunk)?);
        }
        open(chunks.len(), &(clear.len() as u64).to_be_bytes(), last_tag).map(|_| clear)
    }
}
