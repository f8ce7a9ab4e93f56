//! What the links of one client share: the socket, and each session's numbering.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use super::pipe::Wire;

#[derive(Default)]
pub struct Session {
    pub frames_sent: u32,
    pub frames_received: u32,
    pub frames_limit: u32,
    pub deliveries_sent: u32,
}

pub struct Connection {
    pub wire: Rc<RefCell<Wire>>,
    /// By handle, what each link has yet to look at. All get every byte, and pick their frames.
    inputs: RefCell<Vec<Vec<u8>>>,
    /// By channel.
    sessions: RefCell<Vec<Session>>,
}

impl Connection {
    /// With room for handle 0 on channel 0.
    pub fn new(wire: Rc<RefCell<Wire>>) -> Self {
        Self {
            wire,
            inputs: vec![Vec::new()].into(),
            sessions: vec![Session::default()].into(),
        }
    }

    /// The new link reads on from where `sibling` is, which is the start of a frame.
    pub fn add_handle(&self, sibling: u32) -> u32 {
        let mut inputs = self.inputs.borrow_mut();
        let unread = inputs[sibling as usize].clone();
        inputs.push(unread);
        inputs.len() as u32 - 1
    }

    pub fn add_channel(&self) -> u16 {
        let mut sessions = self.sessions.borrow_mut();
        sessions.push(Session::default());
        sessions.len() as u16 - 1
    }

    pub fn session(&self, channel: u16) -> RefMut<'_, Session> {
        RefMut::map(self.sessions.borrow_mut(), |all| &mut all[channel as usize])
    }

    pub fn input(&self, handle: u32) -> RefMut<'_, Vec<u8>> {
        RefMut::map(self.inputs.borrow_mut(), |all| &mut all[handle as usize])
    }

    /// Takes up to `bytes_max` from the socket. Returns whether there was anything.
    pub fn read(&self, bytes_max: usize) -> bool {
        let socket = &mut self.wire.borrow_mut().to_peer;
        let count = bytes_max.min(socket.len());
        if count > 0 {
            let bytes = &socket.make_contiguous()[..count];
            for input in self.inputs.borrow_mut().iter_mut() {
                input.extend_from_slice(bytes);
            }
            socket.drain(..count);
        }
        count > 0
    }
}
