//! Control messages: acts on the other broker's, and sends ours.

use std::time::Duration;

use super::Link;
use super::greeting::{Agreement, Side};
use crate::engine::{Advert, Engine, LinkId, LinkKey, Report, Rest, Scope, is_in_range};
use crate::federation::control::Control;

/// In one control message.
const ADVERTS_MAX: usize = 32;

const CONTROL_CREDIT: u32 = 1 << 20;

impl Link {
    pub(super) fn obey(&mut self, engine: &mut Engine, control: Control) -> Result<(), String> {
        match (control, self.side, self.agreement.is_some()) {
            (Control::Hello(hello), Side::Far(listeners), false) => {
                self.welcome(engine, hello, listeners)?
            }
            (Control::Welcome { broker, threshold }, Side::Near(link), false) => {
                let config = engine.config().links[link].clone();
                let [sends, takes] = Scope::of(&config);
                let agreement = Agreement {
                    key: LinkKey::new(engine.identity(), &config.name),
                    peer: broker,
                    is_foreign: false,
                    threshold,
                    prefetch: config.prefetch,
                    takes,
                    since: engine.now().tick,
                };
                self.agree(engine, agreement, sends, true);
            }
            (
                Control::Adverts {
                    adverts,
                    is_partial,
                },
                _,
                true,
            ) => {
                if adverts.len() > ADVERTS_MAX || !adverts.iter().all(is_in_range) {
                    return Err("what its consumers want is out of range".to_owned());
                }
                self.report_heard(engine, adverts, !is_partial);
            }
            (Control::Rest(kind, name, ms, rate_max), _, true) => {
                let time = Duration::from_millis(ms.into());
                let name = name.exact().ok_or("it named a wildcard as a destination")?;
                self.note_rest(engine, &(kind, name), Rest { time, rate_max });
            }
            (Control::Progress(progress), _, true) => self.note_progress(engine, progress),
            _ => return Err("a control message came out of turn".to_owned()),
        }
        Ok(())
    }

    pub(super) fn report_heard(
        &self,
        engine: &mut Engine,
        adverts: Vec<Advert>,
        is_complete: bool,
    ) {
        engine.report(Report::Heard {
            link: self.agreement.as_ref().expect("the caller looked").key,
            owner: self.owner(LinkId::default()),
            adverts,
            is_complete,
        });
    }

    pub(super) fn advertise(&mut self, engine: &Engine, adverts: Vec<Advert>) {
        let mut rest = adverts.into_iter();
        loop {
            let adverts = rest.by_ref().take(ADVERTS_MAX).collect();
            let is_partial = rest.len() > 0;
            self.say(
                engine,
                &Control::Adverts {
                    adverts,
                    is_partial,
                },
            );
            if !is_partial {
                return;
            }
        }
    }

    /// Control messages do not wait for the window.
    pub(super) fn say(&mut self, engine: &Engine, control: &Control) {
        if self.control_out.is_some() {
            let message = control.encode();
            self.unsent_control_bytes += message.len();
            self.unsent_control.push_back((engine.now().tick, message));
            self.send_control(engine);
        }
    }

    pub(super) fn send_control(&mut self, engine: &Engine) {
        while let (Some(link), Some((_, message))) = (self.control_out, self.unsent_control.front())
            && self.client.send(link, message).is_ok()
        {
            self.pipe.note_sent(engine.now(), message.len());
            self.unsent_control_bytes -= message.len();
            self.unsent_control.pop_front();
        }
    }

    pub(super) fn renew_control_credit(&mut self) {
        if let Some(link) = self
            .control_in
            .filter(|&own| self.client.credit(own) < CONTROL_CREDIT / 2)
        {
            self.client.set_credit(link, CONTROL_CREDIT);
        }
    }
}
