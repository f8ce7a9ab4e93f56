//! What a journal's records add up to. Messages stay in their files, and only their places are here.

use std::collections::BTreeMap;

use super::sources::Place;
use crate::store::batch::Churn;
use crate::store::entry::{self, Parts};
use crate::store::header::{Entry, Header, Marks, Role};
use crate::store::item::{Holder, Key, Span};
use crate::store::record::Record;

#[derive(Default)]
pub struct State {
    pub shard: u32,
    pub stocks: BTreeMap<Key, Stock>,
    pub promises: BTreeMap<u64, Pending>,
    pub last_promise: u64,
    /// By the shard that promised.
    pub arrived: BTreeMap<u32, u64>,
    pub churn: Churn,
    /// Records have been lost, so a holder may be missing its declaration.
    pub is_damaged: bool,
    declarations: u64,
    /// The promise whose intents are being read.
    open_promise: Option<u64>,
    /// The last entry with a payload of its own.
    last_payload: Option<(u32, u64)>,
}

pub struct Stock {
    pub holder: Holder,
    /// Later declarations are greater.
    pub rank: u64,
    /// `None` if its declaration is lost.
    pub declared_at: Option<Place>,
    pub slots: BTreeMap<u64, Slot>,
    pub span: Option<Span>,
}

/// An item, with the fields that later records can change.
pub struct Slot {
    pub place: Place,
    pub record_bytes: u32,
    pub due_at: Option<u64>,
    pub deliveries: u16,
    pub attempts: u16,
    pub is_handed: bool,
}

pub struct Pending {
    pub to: u32,
    pub is_inherited: bool,
    pub intents: Vec<Place>,
}

impl Slot {
    pub fn deliveries_after_restart(&self) -> u16 {
        self.deliveries.saturating_add(self.is_handed.into())
    }
}

impl State {
    pub fn new(shard: u32) -> Self {
        Self {
            shard,
            ..Self::default()
        }
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.stocks.values().flat_map(|stock| stock.slots.values())
    }

    pub fn live_count(&self) -> u64 {
        let items: usize = self.stocks.values().map(|stock| stock.slots.len()).sum();
        (items + self.promises.len()) as u64
    }

    /// Every item with its key and sequence, in the order of their places.
    pub fn in_file_order(&self) -> Vec<(Place, Key, u64, &Slot)> {
        let mut all = Vec::with_capacity(self.live_count() as usize);
        for (&key, stock) in &self.stocks {
            let slots = stock.slots.iter();
            all.extend(slots.map(|(&sequence, slot)| (slot.place, key, sequence, slot)));
        }
        all.sort_by_key(|&(place, ..)| place);
        all
    }

    /// Some records between the last one and the next are lost.
    pub fn skip_damage(&mut self) {
        (self.is_damaged, self.open_promise) = (true, None);
    }

    /// `None` if the record is malformed. Those about unknown keys or sequences do nothing.
    pub fn apply(&mut self, file: u32, offset: u64, record: Record<'_>) -> Option<()> {
        let mut place = Place {
            file,
            payload_offset: offset,
            offset,
        };
        let open_promise = self.open_promise.take();
        match record.header {
            header if !header.is_possible() => return None,
            Header::Entry(entry) => {
                Parts::of_record(record)?;
                place.payload_offset = offset.checked_sub(entry.shared_back.into())?;
                match entry.shared_back {
                    0 => self.last_payload = Some(place.payload()),
                    _ if self.last_payload == Some(place.payload()) => {}
                    _ => return None,
                }
                match entry.role {
                    Role::Held | Role::Handed => self.put(&entry, place, record.bytes),
                    Role::Spilled | Role::Kept => return None,
                    _ => self.intend(open_promise?, place),
                }
            }
            Header::Settle(_) => self.intend(open_promise?, place),
            Header::Declare(declare) => {
                let holder = entry::read_holder(&declare, record.raw)?;
                self.declare(Key(declare.key), holder, Some(place));
            }
            Header::Delete(delete) => {
                let stock = self.stocks.remove(&Key(delete.key));
                self.churn.ended += stock.map_or(0, |stock| stock.slots.len() as u64);
            }
            Header::Marks(marks) => self.mark(&marks),
            Header::Tried(tried) => {
                let slots = self.slots_of(tried.key);
                if let Some(slot) = slots.and_then(|slots| slots.get_mut(&tried.sequence)) {
                    (slot.deliveries, slot.attempts) = (tried.deliveries, tried.attempts);
                    (slot.due_at, slot.is_handed) = (tried.due_at, false);
                }
            }
            Header::Moved(moved) => {
                if let Some(slots) = self.slots_of(moved.key)
                    && let Some(mut slot) = slots.remove(&moved.from)
                {
                    slot.due_at = None;
                    slots.insert(moved.to, slot);
                }
            }
            Header::Promise(promise) => {
                let pending = Pending {
                    to: promise.to,
                    is_inherited: promise.is_inherited,
                    intents: Vec::new(),
                };
                self.promises.insert(promise.number, pending);
                self.last_promise = self.last_promise.max(promise.number);
                self.open_promise = Some(promise.number);
                self.churn.added += 1;
            }
            Header::Arrived(arrived) => {
                let number = self.arrived.entry(arrived.from).or_default();
                *number = arrived.number.max(*number);
                if arrived.from == self.shard {
                    self.end_promises(arrived.number, |pending| pending.to == arrived.from);
                }
            }
            Header::Done(done) => self.end_promises(done.number, |pending| !pending.is_inherited),
            Header::Numbered(last) => self.last_promise = self.last_promise.max(last.number),
            Header::Paged(paged) => {
                if let Some(stock) = self.stock(Key(paged.key)) {
                    stock.span = paged.span();
                }
            }
            Header::Restart(_) => {
                for slot in (self.stocks.values_mut()).flat_map(|stock| stock.slots.values_mut()) {
                    (slot.deliveries, slot.is_handed) = (slot.deliveries_after_restart(), false);
                }
            }
            Header::End(_) => {}
            Header::Manifest(_) => return None,
        }
        Some(())
    }

    fn declare(&mut self, key: Key, holder: Holder, declared_at: Option<Place>) {
        self.declarations += 1;
        let (slots, span) = (self.stocks.remove(&key))
            .map(|stock| (stock.slots, stock.span))
            .unwrap_or_default();
        let stock = Stock {
            holder,
            rank: self.declarations,
            declared_at,
            slots,
            span,
        };
        self.stocks.insert(key, stock);
    }

    /// Messages whose holder's declaration was lost are salvaged.
    fn stock(&mut self, key: Key) -> Option<&mut Stock> {
        if self.is_damaged && !self.stocks.contains_key(&key) {
            self.declare(key, Holder::salvaged(key), None);
        }
        self.stocks.get_mut(&key)
    }

    fn slots_of(&mut self, key: u64) -> Option<&mut BTreeMap<u64, Slot>> {
        self.stocks.get_mut(&Key(key)).map(|stock| &mut stock.slots)
    }

    fn put(&mut self, entry: &Entry, place: Place, record_bytes: usize) {
        self.churn.added += 1;
        let slot = Slot {
            place,
            record_bytes: record_bytes as u32,
            due_at: entry.due_at,
            deliveries: entry.deliveries,
            attempts: entry.attempts,
            is_handed: entry.role == Role::Handed,
        };
        if let Some(stock) = self.stock(Key(entry.key)) {
            stock.slots.insert(entry.sequence, slot);
        }
    }

    fn mark(&mut self, marks: &Marks) {
        self.churn.ended += u64::from(marks.settled.count_ones());
        let Some(slots) = self.slots_of(marks.key) else {
            return;
        };
        let window = marks.first..=marks.first.saturating_add(63);
        let settled = slots.extract_if(window, |sequence, slot| {
            let bit = 1 << (sequence - marks.first);
            slot.is_handed |= marks.handed & bit != 0;
            marks.settled & bit != 0
        });
        settled.for_each(drop);
    }

    fn intend(&mut self, number: u64, place: Place) {
        self.open_promise = Some(number);
        let pending = self.promises.get_mut(&number).expect("it is still open");
        pending.intents.push(place);
    }

    fn end_promises(&mut self, last: u64, is_ended: impl Fn(&Pending) -> bool) {
        let ended = (self.promises).extract_if(..=last, |_, pending| is_ended(pending));
        self.churn.ended += ended.count() as u64;
    }
}
