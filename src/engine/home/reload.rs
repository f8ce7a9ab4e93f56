//! Puts the destinations that exist under a new config's policies.

use super::Home;
use super::creation::Declared;
use crate::engine::context::Context;

impl Home {
    pub fn reload(&mut self, cx: &mut Context) {
        let config = cx.config.clone();
        let declared = Declared::new(&config);
        self.topics.reload(cx, &declared);
        self.queues.reload(cx, &declared);
        self.declare(cx);
    }
}
