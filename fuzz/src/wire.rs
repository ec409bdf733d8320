//! Any Protocol Buffers message, as a list of fields.

use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};

#[derive(Clone)]
pub enum Value {
    Varint(u64),
    Double([u8; 8]),
    Float([u8; 4]),
    Bytes(Vec<u8>),
}

/// A tag and its value.
pub type Field = (u32, Value);

pub fn fields(mut rest: &[u8]) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while !rest.is_empty() {
        let (tag, wire_type) = decode_key(&mut rest).ok()?;
        let value = match wire_type {
            WireType::Varint => Value::Varint(decode_varint(&mut rest).ok()?),
            WireType::SixtyFourBit => Value::Double(rest.split_off(..8)?.try_into().ok()?),
            WireType::ThirtyTwoBit => Value::Float(rest.split_off(..4)?.try_into().ok()?),
            WireType::LengthDelimited => {
                let length = decode_varint(&mut rest).ok()? as usize;
                Value::Bytes(rest.split_off(..length)?.to_vec())
            }
            WireType::StartGroup | WireType::EndGroup => return None,
        };
        fields.push((tag, value));
    }
    Some(fields)
}

pub fn message(fields: &[Field]) -> Vec<u8> {
    let mut out = Vec::new();
    for (tag, value) in fields {
        let (wire_type, varint, bytes) = match value {
            Value::Varint(number) => (WireType::Varint, Some(*number), &[][..]),
            Value::Double(bytes) => (WireType::SixtyFourBit, None, &bytes[..]),
            Value::Float(bytes) => (WireType::ThirtyTwoBit, None, &bytes[..]),
            Value::Bytes(bytes) => {
                (WireType::LengthDelimited, Some(bytes.len() as u64), &bytes[..])
            }
        };
        encode_key(*tag, wire_type, &mut out);
        varint.into_iter().for_each(|varint| encode_varint(varint, &mut out));
        out.extend(bytes);
    }
    out
}
