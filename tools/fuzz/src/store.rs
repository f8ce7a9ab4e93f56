//! Recovery: a data directory is checked, repaired, started on and emptied.

mod image;

use std::path::Path;

use freshmq::engine::Tally;
use freshmq::store::{self, Disk, RealDisk, SimDisk};

use crate::conversation::{self, DISK_BYTES, Healthy, STORED, Stage};
use crate::harness::{AMPLE, Peer, Sim, from, seconds};
use crate::steps::split;

/// Small queues, so that a backlog comes back from its pages bit by bit.
const CONFIG: &str = "[limits]\nidle-timeout = 0\n\
    [[queue]]\nmatch = '>'\nmax-size-messages = 3\npage-size-bytes = '64KiB'";

/// The kind of record that ends a batch.
const END: u8 = 1;

/// The first byte gives the number of shards.
pub fn run(input: &[u8]) -> bool {
    let (lead, parts) = split(input);
    let shards = 1 + usize::from(lead.first().unwrap_or(&0) % 3);
    let files = image::files(&parts);
    let (disk, copy) = (SimDisk::new(0), SimDisk::new(0));
    image::fill(&disk, &files);
    let writes = disk.operations();
    let Ok(found) = store::check(disk.clone()) else {
        return false;
    };
    let repaired = store::repair(disk.clone(), copy.clone()).expect("it cannot be repaired");
    assert_eq!(
        disk.operations(),
        writes,
        "a check or a repair has changed it"
    );
    assert_eq!(repaired.damages, found.damages);
    let after = store::check(copy.clone()).unwrap();
    assert_eq!(after.damages, [], "the repaired copy is damaged");
    assert_eq!(count(&after), count(&found), "the repair has lost messages");

    let is_sound = found.damages.is_empty();
    serve(&files, shards, is_sound);
    match is_sound {
        true => check_cut(&files, crc32c::crc32c(input) as usize),
        false => serve(&image::read(&copy), shards, true),
    }
    is_sound
}

/// Wherever a journal is cut off, exactly the whole batches before that are left.
fn check_cut(files: &image::Files, choice: usize) {
    let Some((name, file)) = files.iter().rfind(|(name, _)| name.starts_with("journal-")) else {
        return;
    };
    let cut = choice % (file.len() + 1);
    let batches = image::records(file).filter(|own| file[own.start] == END);
    let Some(whole) = batches.map(|own| own.end).filter(|&end| end <= cut).last() else {
        return;
    };
    let [torn, whole] = [cut, whole].map(|bytes| {
        let (disk, mut files) = (SimDisk::new(0), files.clone());
        files.insert(name.clone(), file[..bytes].into());
        image::fill(&disk, &files);
        let found = store::check(disk).unwrap();
        format!("{:?}", (found.holders, found.promise_count, found.damages))
    });
    assert_eq!(torn, whole);
}

fn count(inspection: &store::Inspection) -> u64 {
    let holders = inspection.holders.iter();
    holders.map(|own| own.journal_count + own.paged_count).sum()
}

/// What `check` finds sound, a broker starts on and delivers without an error.
fn serve(files: &image::Files, shards: usize, is_sound: bool) {
    let mut sim = Sim::with_config(1, 4, CONFIG).stored_on(0, DISK_BYTES);
    image::fill(sim.disk(), files);
    match sim.restart(shards) {
        Ok(()) => sim.run(),
        Err(error) => {
            assert!(!is_sound, "the check has missed this: {error}");
            return assert!(
                image::read(sim.disk()) == *files,
                "a refused store has changed"
            );
        }
    }
    let mut healthy = Healthy::named_after(&[]);
    healthy.connect(&mut sim);
    sim.skip(seconds(60));
    for tally in sim.tallies() {
        let (address, name) = match tally {
            Tally::Queue { name, .. } => (format!("queue://{name}"), None),
            Tally::Subscription {
                topics,
                name: name @ Some(_),
                ..
            } => (format!("topic://{topics}"), name),
            _ => continue,
        };
        let mut want = from(&address).on(0).presettled();
        if let Some(name) = &name {
            let client = name.client_id.as_deref().unwrap_or_default();
            want = want.durable(&name.name).client(client).looked_up();
        }
        let consumer = sim.consumer(want, AMPLE);
        sim.act(consumer, Peer::unplug);
    }
    if sim.disk_error.is_some() {
        return assert!(!is_sound, "the check has missed this: {:?}", sim.disk_error);
    }
    healthy.assert_fed(&mut sim);
    sim.rest_disks();
    sim.totals();
    sim.restart(shards).expect("it cannot start again");
    sim.run();
}

/// The store of each format, and what some of the conversations leave behind.
pub fn seeds(conversations: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/store");
    let fixtures = (1..).map(|format| fixtures.join(format!("format-{format}")));
    let fixtures = fixtures.take_while(|path| path.exists());
    let mut seeds = Vec::from_iter(fixtures.map(|path| seed(0, &RealDisk::new(&path).unwrap())));
    let all = conversation::seeds(conversations);
    for input in all
        .iter()
        .skip(2)
        .step_by(3)
        .filter(|own| own[0] & STORED != 0)
    {
        seeds.push(seed(2, Stage::play(input).sim.disk()));
    }
    seeds
}

fn seed(shards: u8, disk: &impl Disk) -> Vec<u8> {
    [vec![shards], image::parts(&image::read(disk))].concat()
}
