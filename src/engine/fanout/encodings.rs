//! This turn's bursts, encoded once for all the subscribers that are sent them settled. A delivery
//! then costs the change of a few bytes.

use std::ops::Range;
use std::rc::Rc;

use crate::engine::{Frames, Outlet};
use crate::message::{Message, UnixMillis};

/// For a larger one, copying it once more costs more than is saved.
const MESSAGE_BYTES_MAX: usize = 2 << 10;
/// More would not stay in the cache.
const TURN_BYTES_MAX: usize = 1 << 20;

#[derive(Default)]
pub struct Encodings {
    bytes: Rc<Vec<u8>>,
    bounds: Vec<u32>,
}

/// As many of a burst's first messages as could be encoded.
pub struct Encoded {
    /// Where its frames' bounds are. There is one more of those than of frames.
    bounds: Range<usize>,
    frame_bytes_most: usize,
    first_expiry: UnixMillis,
}

impl Encodings {
    /// `None` while an outlet has those of another burst.
    pub fn add<'a>(
        &mut self,
        messages: impl Iterator<Item = &'a Message>,
        outlet: &impl Outlet,
    ) -> Option<Encoded> {
        let bytes = Rc::get_mut(&mut self.bytes)?;
        let first_bound = self.bounds.len();
        let (mut frame_bytes_most, mut first_expiry) = (0, UnixMillis::NEVER);
        self.bounds.push(bytes.len() as u32);
        for message in messages {
            let start = bytes.len();
            if start > TURN_BYTES_MAX
                || message.bytes() > MESSAGE_BYTES_MAX
                || !outlet.encode(message, bytes)
            {
                break;
            }
            self.bounds.push(bytes.len() as u32);
            frame_bytes_most = frame_bytes_most.max(bytes.len() - start);
            first_expiry = first_expiry.min(message.expires_at().unwrap_or(UnixMillis::NEVER));
        }
        Some(Encoded {
            bounds: first_bound..self.bounds.len(),
            frame_bytes_most,
            first_expiry,
        })
    }

    /// Those that it has of the messages at `places`, unless any has expired.
    pub fn frames(
        &mut self,
        encoded: &Encoded,
        places: Range<usize>,
        now: UnixMillis,
    ) -> Option<Frames<'_>> {
        let bounds = &self.bounds[encoded.bounds.clone()];
        let end = places.end.min(bounds.len() - 1);
        (places.start < end && now < encoded.first_expiry).then(|| Frames {
            bytes: &mut self.bytes,
            bounds: &bounds[places.start..=end],
            frame_bytes_most: encoded.frame_bytes_most,
        })
    }

    pub fn end_turn(&mut self) {
        Rc::make_mut(&mut self.bytes).clear();
        self.bounds.clear();
    }
}
