//! Ends the consumers whose users have lost their right in a reload.

use super::{Consumers, End};
use crate::engine::Leaving;
use crate::engine::context::Context;

impl Consumers {
    pub fn review_rights(&mut self, cx: &mut Context) {
        for id in self.consumers.keys().collect::<Vec<_>>() {
            let consumer = &self.consumers[id];
            if let End::Plain(_) | End::Taker(_) = consumer.end
                && let Err(reason) =
                    cx.check_consumer(consumer.owner, &consumer.source, &consumer.terms)
            {
                self.end(cx, id, Leaving::Interrupted);
                self.consumers[id].close(cx, reason);
            }
        }
    }
}
