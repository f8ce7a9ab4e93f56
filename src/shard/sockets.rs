//! Which of a shard's sockets are read and written in a turn, and in what order.

use super::client::{Gone, InputState, OutputState};
use super::input::READ_BYTES_MAX;
use super::{Shard, Socket};
use crate::engine::ClientId;

/// Read from all sockets in one turn. Whatever is read is fanned out before the next.
const TURN_READ_BYTES_MAX: usize = READ_BYTES_MAX;

impl<S: Socket> Shard<S> {
    pub(super) fn takes_all_input(&self) -> bool {
        self.engine.takes_messages() && self.engine.takes_commands()
    }

    pub(super) fn read_sockets(&mut self) {
        match self.held.is_empty() {
            true => self.held_since = self.engine.now().tick,
            false => self.engine.note_unread(self.held_since),
        }
        if !self.held.is_empty() && self.takes_all_input() {
            // They have waited longest.
            let held = self.held.drain(..).rev();
            held.for_each(|id| self.to_read.push_front(id));
            self.held_since = self.engine.now().tick;
        }
        let mut turn_bytes = 0;
        for _ in 0..self.to_read.len() {
            let id = self.to_read.pop_front().expect("it was counted");
            match self.read_socket(id) {
                Ok(bytes) => {
                    turn_bytes += bytes;
                    self.after(id, Ok(()));
                }
                Err(gone) => self.after(id, Err(gone)),
            }
            self.bound_buffers();
            if turn_bytes >= TURN_READ_BYTES_MAX {
                break;
            }
        }
    }

    /// Reads one client's share of a turn, and lists it again if it may have more.
    fn read_socket(&mut self, id: ClientId) -> Result<usize, Gone> {
        let Some(client) = self.clients.get_mut(id) else {
            return Ok(0);
        };
        let engine = &mut self.engine;
        if !engine.takes_commands() || (!engine.takes_messages() && client.connection.publishes()) {
            self.held.push(id);
            return Ok(0);
        }
        if client.connection.is_owed_too_much() {
            client.input = InputState::Owing;
            return Ok(0);
        }
        let mut bytes = 0;
        while bytes < READ_BYTES_MAX {
            match client.read(engine, &mut self.input)? {
                0 => {
                    client.input = InputState::Drained;
                    return Ok(bytes);
                }
                count => bytes += count,
            }
            if self.input.budget.is_tight() {
                break;
            }
        }
        self.to_read.push_back(id);
        Ok(bytes)
    }

    /// Writes the listed clients that are behind, or those that are not.
    pub(super) fn write_sockets(&mut self, behind: bool) {
        for _ in 0..self.to_write.len() {
            let id = self.to_write.pop_front().expect("it was counted");
            let Some(client) = self.clients.get_mut(id) else {
                continue;
            };
            if client.is_behind != behind {
                self.to_write.push_back(id);
                continue;
            }
            if let Err(gone) = client.write(&mut self.engine, &mut self.output) {
                self.after(id, Err(gone));
            } else if client.input == InputState::Owing {
                client.input = InputState::Drained;
                self.readable(id);
            }
            self.bound_buffers();
        }
    }

    /// Removes a client that has gone, or lists one that now has something to write.
    pub(super) fn after(&mut self, id: ClientId, result: Result<(), Gone>) {
        if let Err(gone) = result {
            let client = self.clients.remove(id);
            self.roster.remove(id);
            if let Some(ending) = client.and_then(|own| own.remove(&mut self.engine, gone)) {
                self.dialers.ended(self.engine.now().tick, ending);
            }
        } else if let Some(client) = self.clients.get_mut(id)
            && client.output == OutputState::Idle
            && client.connection.has_output()
        {
            client.output = OutputState::Listed;
            self.to_write.push_back(id);
        }
    }
}
