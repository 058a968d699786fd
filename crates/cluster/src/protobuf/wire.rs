//! Cuts a message into its fields.

use std::fmt::Display;

use integer_encoding::VarInt;

/// The bytes are not the message that was expected. Why is not kept, since that may quote a secret.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("malformed protobuf")]
pub(crate) struct Malformed;

impl serde::de::Error for Malformed {
    fn custom<T: Display>(_: T) -> Self {
        Self
    }
}

/// What a field holds.
#[derive(Clone, Copy)]
pub(super) enum Payload<'a> {
    Varint(u64),
    Bytes(&'a [u8]),
}

/// The fields of a message that are yet to be read.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(pub(super) &'a [u8]);

impl<'a> Fields<'a> {
    /// The next field and its number. It fails, too, if only a part of the field is there.
    #[inline]
    pub(super) fn read(&mut self) -> Result<(u64, Payload<'a>), Malformed> {
        let key = self.varint()?;
        let length = match key & 7 {
            0 => return Ok((key >> 3, Payload::Varint(self.varint()?))),
            1 => 8,
            2 => self.length()?,
            5 => 4,
            _ => return Err(Malformed),
        };
        let bytes = self.0.split_off(..length).ok_or(Malformed)?;
        Ok((key >> 3, Payload::Bytes(bytes)))
    }

    /// The first field with this number.
    pub(super) fn find(mut self, number: u64) -> Result<Option<Payload<'a>>, Malformed> {
        while !self.0.is_empty() {
            match self.read()? {
                (own, payload) if own == number => return Ok(Some(payload)),
                _ => {}
            }
        }
        Ok(None)
    }

    /// The same, for a text or a message. One that is left out is empty.
    pub(super) fn bytes(self, number: u64) -> Result<&'a [u8], Malformed> {
        self.find(number)?.map_or(Ok(&[]), Payload::bytes)
    }

    pub(super) fn length(&mut self) -> Result<usize, Malformed> {
        self.varint()?.try_into().map_err(|_| Malformed)
    }

    #[inline]
    pub(super) fn varint(&mut self) -> Result<u64, Malformed> {
        let (value, length) = u64::decode_var(self.0).ok_or(Malformed)?;
        self.0 = &self.0[length..];
        Ok(value)
    }
}

impl<'a> Payload<'a> {
    pub(super) fn bytes(self) -> Result<&'a [u8], Malformed> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            Self::Varint(_) => Err(Malformed),
        }
    }

    /// An `int32` that is negative is sent as an `int64` would be.
    pub(super) fn integer(self) -> Result<i64, Malformed> {
        match self {
            Self::Varint(value) => Ok(value.cast_signed()),
            Self::Bytes(_) => Err(Malformed),
        }
    }
}
