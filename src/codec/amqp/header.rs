//! The header section (3.2.1), the one part of a message that is rewritten for each delivery.

use super::composite::composite;
use super::writer::boolean;
use super::{code, descriptor};

composite! {
    Header = HEADER, "header" {
        durable: bool = false,
        priority: u8 = 4,
        ttl_ms: Option<u32>,
        first_acquirer: bool = false,
        /// Earlier deliveries that failed.
        delivery_count: u32 = 0,
    }
}

impl Header {
    const BYTES_WITHOUT_TTL: usize = 16;
    const BYTES_WITH_TTL: usize = 20;

    /// How much [`Header::write`] appends. It depends only on whether there is a time to live.
    #[inline]
    pub fn encoded_bytes(&self) -> usize {
        if self.ttl_ms.is_some() {
            Self::BYTES_WITH_TTL
        } else {
            Self::BYTES_WITHOUT_TTL
        }
    }

    /// Appends the section. The delivery count is there even when zero, as some clients show it
    /// to the application without applying its default.
    #[inline]
    #[rustfmt::skip]
    pub fn write(&self, out: &mut Vec<u8>) {
        const HEADER: u8 = descriptor::HEADER as u8;
        // The list's size counts from its count on.
        let size = self.encoded_bytes() as u8 - 5;
        let (durable, first_acquirer) = (boolean(self.durable), boolean(self.first_acquirer));
        let [c0, c1, c2, c3] = self.delivery_count.to_be_bytes();
        match self.ttl_ms.map(u32::to_be_bytes) {
            None => out.extend_from_slice(&[
                code::DESCRIBED, code::SMALL_ULONG, HEADER, code::LIST8, size, 5,
                durable, code::UBYTE, self.priority,
                code::NULL,
                first_acquirer, code::UINT, c0, c1, c2, c3,
            ]),
            Some([t0, t1, t2, t3]) => out.extend_from_slice(&[
                code::DESCRIBED, code::SMALL_ULONG, HEADER, code::LIST8, size, 5,
                durable, code::UBYTE, self.priority,
                code::UINT, t0, t1, t2, t3,
                first_acquirer, code::UINT, c0, c1, c2, c3,
            ]),
        }
    }
}
