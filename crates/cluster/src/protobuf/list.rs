//! Takes answers out of their envelope, `runtime.Unknown`, and decodes a list as it arrives.

use kube::core::Status;
use serde::de::DeserializeOwned;

use super::{
    de::decode,
    schema::{LIST_META, Message, STATUS},
    wire::{Fields, Malformed},
};

const MAGIC: &[u8] = b"k8s\0";
/// The envelope's field that holds the object, and its key as a field with a length.
const RAW: u64 = 2;
const RAW_KEY: u64 = RAW << 3 | 2;

/// The `Status` that an error's body holds, if it holds one.
pub(crate) fn status(body: &[u8]) -> Option<Status> {
    let raw = Fields(body.strip_prefix(MAGIC)?).bytes(RAW).ok()?;
    decode(raw, STATUS).ok()
}

/// Decodes one page of a list, and holds only the item that is cut short.
pub(crate) struct ListReader<M, T> {
    message: Message,
    pending: Vec<u8>,
    /// How many bytes of the list are yet to be decoded, once the envelope has said.
    left: Option<usize>,
    metadata: Option<M>,
    items: Vec<T>,
}

impl<M: DeserializeOwned, T: DeserializeOwned> ListReader<M, T> {
    /// Each item is this message.
    pub(crate) fn new(message: Message) -> Self {
        Self {
            message,
            pending: Vec::new(),
            left: None,
            metadata: None,
            items: Vec::new(),
        }
    }

    pub(crate) fn push(&mut self, chunk: &[u8]) -> Result<(), Malformed> {
        self.pending.extend_from_slice(chunk);
        let mut rest = Fields(&self.pending);
        if self.left.is_none() {
            self.left = open_envelope(&mut rest);
        }
        let Some(left) = &mut self.left else {
            return Ok(());
        };
        while *left > 0 {
            let before = rest;
            let Ok((number, payload)) = rest.read() else {
                rest = before;
                break;
            };
            *left = (left.checked_sub(before.0.len() - rest.0.len())).ok_or(Malformed)?;
            match number {
                1 => self.metadata = Some(decode(payload.bytes()?, LIST_META)?),
                2 => self.items.push(decode(payload.bytes()?, self.message)?),
                _ => {}
            }
        }
        let used = self.pending.len() - rest.0.len();
        self.pending.drain(..used);
        Ok(())
    }

    /// The list's metadata and items. A list that ends early must not pass for a short one.
    pub(crate) fn finish(self) -> Result<(M, Vec<T>), Malformed> {
        match (self.left, self.metadata) {
            (Some(0), Some(metadata)) => Ok((metadata, self.items)),
            _ => Err(Malformed),
        }
    }
}

/// Steps to the start of the object, and returns its length. `None` if that has not come yet.
fn open_envelope(fields: &mut Fields<'_>) -> Option<usize> {
    *fields = Fields(fields.0.strip_prefix(MAGIC)?);
    loop {
        let mut ahead = *fields;
        if ahead.varint().ok()? == RAW_KEY {
            *fields = ahead;
            return fields.length().ok();
        }
        fields.read().ok()?;
    }
}
