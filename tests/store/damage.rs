//! Torn tails, damage, and salvage.

use freshmq::message::{Pattern, UnixMillis};
use freshmq::store::{self, Disk, Holder, Options, SimDisk, StoreError};

use crate::harness::*;

const JOURNAL: &str = "journal-1-0-00000000";
const PREAMBLE_BYTES: usize = 28;

fn read(disk: &SimDisk, name: &str) -> Vec<u8> {
    disk.view(name, 0..u64::MAX).unwrap()
}

fn write(disk: &SimDisk, name: &str, offset: usize, bytes: &[u8]) {
    let file = disk.open(name).unwrap();
    disk.write(&file, offset as u64, bytes).unwrap();
}

fn flip(disk: &SimDisk, name: &str, offset: usize) {
    write(disk, name, offset, &[read(disk, name)[offset] ^ 0x10]);
}

fn find(disk: &SimDisk, name: &str, text: &str) -> usize {
    let bytes = read(disk, name);
    (bytes
        .windows(text.len())
        .position(|it| it == text.as_bytes()))
    .unwrap()
}

fn contents(disk: &SimDisk) -> Vec<(String, Vec<u8>)> {
    let with_bytes = |name: String| (name.clone(), read(disk, &name));
    files(disk, "").into_iter().map(with_bytes).collect()
}

fn refusal(disk: &SimDisk) -> StoreError {
    let before = contents(disk);
    let error = open(disk, small(), 1).err().expect("it is refused");
    assert!(contents(disk) == before);
    error
}

fn repaired(disk: &SimDisk) -> Shard<SimDisk> {
    let (before, copy) = (contents(disk), SimDisk::new(2));
    let inspection = store::repair(disk.clone(), copy.clone()).unwrap();
    assert!(!inspection.damages.is_empty() && contents(disk) == before);
    assert_eq!(store::check(copy.clone()).unwrap().damages, []);
    restart(&copy)
}

/// Three messages, each synced by itself.
fn three() -> (SimDisk, Shard<SimDisk>) {
    let (disk, mut shard) = fresh(small());
    for (sequence, text) in (1..).zip(["first", "second", "third"]) {
        shard.log.put(Q0, sequence, &item(text));
        shard.sync();
    }
    (disk, shard)
}

/// A snapshot, two journal files and three pages.
fn of_every_file() -> SimDisk {
    let (disk, mut shard) = fresh(Options {
        journal_file_bytes: 512,
        ..small()
    });
    for number in 0..3 {
        shard.log.page_out(Q0, 128, &numbered(number, 10), true);
    }
    for sequence in 1.. {
        shard.log.put(Q0, sequence, &numbered(sequence, 40));
        shard.log.settle(Q0, sequence - 1);
        shard.sync();
        if files(&disk, "snapshot").len() == 1 && files(&disk, "journal").len() == 2 {
            break;
        }
    }
    shard.try_idle().unwrap();
    disk
}

#[test]
fn a_torn_tail_is_cut_off_whole_and_reported_once() {
    let (disk, mut shard) = three();
    shard.log.put(Q0, 4, &item("fourth"));
    shard.log.put(Q0, 5, &item("fifth"));
    shard.work();
    shard.log.put(Q0, 6, &item("sixth"));
    shard.work();
    flip(&disk, JOURNAL, find(&disk, JOURNAL, "fifth"));

    let inspection = store::check(disk.clone()).unwrap();
    assert_eq!((inspection.notes.len(), inspection.damages.len()), (1, 0));
    let shard = open(&disk, small(), 1).unwrap().remove(0);
    assert_eq!(texts(shard.held(Q0)), ["first", "second", "third"]);
    assert!(shard.notes[0].contains(JOURNAL) && shard.notes[0].contains("torn tail"));
    assert!(restart(&disk).notes.is_empty());
}

#[test]
fn damage_to_what_was_synced_is_refused_with_its_place_and_the_rest_is_salvaged() {
    let (disk, _) = three();
    let offset = find(&disk, JOURNAL, "second");
    flip(&disk, JOURNAL, offset);
    let StoreError::Damaged(damage) = refusal(&disk) else {
        panic!("it is not called damage");
    };
    assert!(damage.file.ends_with(JOURNAL));
    assert!((offset - 100..offset).contains(&(damage.offset as usize)));
    assert_eq!(store::check(disk.clone()).unwrap().damages, [damage]);
    assert_eq!(texts(repaired(&disk).held(Q0)), ["first", "third"]);
}

#[test]
fn a_flipped_bit_anywhere_is_either_reported_or_harmless() {
    let disk = of_every_file();
    let sound = store::check(disk.clone()).unwrap();
    for (name, bytes) in contents(&disk) {
        let written = bytes
            .iter()
            .rposition(|&byte| byte != 0)
            .map_or(0, |it| it + 1);
        let mut unreported = 0;
        for offset in 0..written {
            flip(&disk, &name, offset);
            let found = store::check(disk.clone()).unwrap();
            match found.damages.first() {
                Some(damage) => {
                    assert!(damage.file.ends_with(&name) && damage.offset <= offset as u64);
                    assert_eq!(repaired(&disk).recovered.holders.len(), found.holders.len());
                }
                None => {
                    assert_eq!(
                        format!("{:?}", found.holders),
                        format!("{:?}", sound.holders)
                    );
                    unreported += 1;
                }
            }
            flip(&disk, &name, offset);
        }
        // Only the very last record can pass for a torn tail, and it says nothing but "synced".
        assert!(unreported <= 17, "{name}");
    }
}

#[test]
fn a_missing_or_shortened_file_is_damage() {
    let mut names = files(&of_every_file(), "");
    let last_journal = names.iter().rfind(|it| it.starts_with("journal")).cloned();
    names.retain(|it| !it.starts_with(['b', 'd']) && Some(it) != last_journal.as_ref());
    assert_eq!(names.len(), 6);
    for name in names {
        for bytes in [None, Some(0), Some(PREAMBLE_BYTES as u64 + 5)] {
            let disk = of_every_file();
            match bytes {
                Some(bytes) => disk.truncate(&disk.open(&name).unwrap(), bytes).unwrap(),
                None => disk.remove(&name).unwrap(),
            }
            assert!(matches!(refusal(&disk), StoreError::Damaged(_)), "{name}");
            assert_eq!(repaired(&disk).recovered.holders.len(), 1, "{name}");
        }
    }
}

#[test]
fn messages_whose_queue_was_lost_are_salvaged_into_a_new_one() {
    let (disk, _) = three();
    flip(&disk, JOURNAL, find(&disk, JOURNAL, "q0"));
    let shard = repaired(&disk);
    assert_eq!(
        shard.held(Q0).holder.to_string(),
        "queue salvaged.0000000000000000"
    );
    assert_eq!(texts(shard.held(Q0)), ["first", "second", "third"]);
}

#[test]
fn a_selector_that_does_not_parse_is_damage_and_its_messages_are_salvaged() {
    let (disk, mut shard) = three();
    let holder = Holder::Subscription {
        client_id: None,
        name: "prices".into(),
        pattern: Pattern::new("t0").unwrap(),
        selector: Some("size >".into()),
        not_from: None,
        is_shared: true,
        created: UnixMillis(1),
    };
    shard.log.declare(Q1, &holder);
    shard.log.put(Q1, 1, &item("selected"));
    shard.sync();
    let refusal = refusal(&disk).to_string();
    for part in [
        JOURNAL,
        "selector of \"subscription prices to t0",
        "store repair",
    ] {
        assert!(refusal.contains(part), "{refusal}");
    }
    let shard = repaired(&disk);
    assert_eq!(
        shard.held(Q1).holder.to_string(),
        "queue salvaged.0000000000000001"
    );
    assert_eq!(texts(shard.held(Q1)), ["selected"]);
    assert_eq!(texts(shard.held(Q0)), ["first", "second", "third"]);
}

#[test]
fn a_damaged_page_stops_its_reader_and_loses_only_that_record() {
    let (disk, mut shard) = fresh(small());
    for number in [111, 222, 333] {
        shard
            .log
            .page_out(Q0, PAGE_BYTES, &numbered(number, 0), true);
    }
    shard.sync();
    let page = files(&disk, "page").remove(0);
    flip(&disk, &page, find(&disk, &page, "222"));
    shard.log.page_in(Q0, usize::MAX, 1000);
    assert!(matches!(shard.try_work(), Err(StoreError::Damaged(it)) if it.file.ends_with(&page)));
    assert_eq!(numbers(&repaired(&disk).peek_all(Q0)), [111, 333]);
}

/// Gives a record the checksum of what it now holds.
fn reseal(disk: &SimDisk, name: &str, offset: usize) {
    let bytes = read(disk, name);
    let word = |at: usize| u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap());
    let covered = &bytes[offset + 8..offset + word(offset) as usize];
    let checksum = crc32c::crc32c_append(word(12) ^ offset as u32, covered);
    write(disk, name, offset + 4, &checksum.to_le_bytes());
}

#[test]
fn nonsense_with_a_good_checksum_is_damage_or_a_message_that_can_be_used() {
    let mut refused = 0;
    for (place, byte) in (8..90).flat_map(|place| [1, 0x7f, 0xff].map(|byte| (place, byte))) {
        let (disk, _) = three();
        let record = PREAMBLE_BYTES + usize::from(read(&disk, JOURNAL)[PREAMBLE_BYTES]);
        let length = usize::from(read(&disk, JOURNAL)[record]);
        write(&disk, JOURNAL, record + place.min(length - 1), &[byte]);
        reseal(&disk, JOURNAL, record);
        let Ok(shards) = open(&disk, small(), 1) else {
            assert_eq!(texts(repaired(&disk).held(Q0)), ["second", "third"]);
            refused += 1;
            continue;
        };
        for (_, item) in &shards[0].held(Q0).items {
            let letter = item.message.to_dead_letter(&[], None);
            assert!(letter.group().is_none() && letter.property("none").is_none());
        }
    }
    assert!(refused > 30);
}

/// Writes over a field of the last record of a kind, which keeps a good checksum.
fn forge(disk: &SimDisk, name: &str, kind: u8, field: usize, value: &[u8]) {
    let bytes = read(disk, name);
    let next =
        |&at: &usize| Some(at + usize::from(bytes[at])).filter(|&at| bytes.get(at) > Some(&0));
    let starts = std::iter::successors(Some(PREAMBLE_BYTES), next);
    let record = starts.filter(|&at| bytes[at + 8] == kind).last().unwrap();
    write(disk, name, record + 9 + field, value);
    reseal(disk, name, record);
}

const END: u8 = 1;
const ENTRY: u8 = 4;
const PAGED: u8 = 12;
const MANIFEST: u8 = 15;

/// Three messages in the journal, and two in a page.
fn five() -> SimDisk {
    let (disk, mut shard) = three();
    for text in ["fourth", "fifth"] {
        shard.log.page_out(Q0, PAGE_BYTES, &item(text), true);
    }
    shard.sync();
    disk
}

#[test]
fn a_number_that_no_broker_could_have_written_is_damage() {
    for (name, kind, field, value) in [
        ("manifest", MANIFEST, 0, &[0xff; 8][..]),
        ("manifest", MANIFEST, 8, &[0; 4]),
        ("manifest", MANIFEST, 8, &[0xff; 4]),
        (JOURNAL, ENTRY, 9, &[0xff; 8]),
        (JOURNAL, PAGED, 16, &[0; 8]),
        (JOURNAL, PAGED, 56, &[0xff; 8]),
    ] {
        let disk = five();
        forge(&disk, name, kind, field, value);
        let refusal = refusal(&disk).to_string();
        assert!(refusal.contains(name) && refusal.contains("makes no sense"));
        assert_eq!(texts(repaired(&disk).held(Q0))[..2], ["first", "second"]);
    }
}

#[test]
fn a_batch_may_say_that_the_journal_was_synced_up_to_any_byte() {
    for synced in 0..200_u64 {
        let (disk, _) = three();
        forge(&disk, JOURNAL, END, 0, &synced.to_le_bytes());
        assert_eq!(texts(restart(&disk).held(Q0)), ["first", "second", "third"]);
    }
}

#[test]
fn a_file_whose_name_has_such_a_number_is_left_alone() {
    let disk = five();
    let last_page = format!("page-{:016x}-{}", 9, u64::MAX);
    for name in ["journal-1-4000000000-00000000", &last_page] {
        disk.create(name).unwrap();
    }
    assert_eq!(open(&disk, small(), 1).unwrap()[0].held(Q0).items.len(), 3);
    assert_eq!(files(&disk, &last_page).len(), 1);
    disk.remove("manifest").unwrap();
    assert_eq!(store::check(disk).unwrap().shards, 1);
}

#[test]
fn a_malformed_message_is_refused_before_the_journals_are_rewritten() {
    let disk = five();
    forge(&disk, JOURNAL, ENTRY, 66, b"nonsense");
    let before = contents(&disk);
    let error = open(&disk, small(), 2).err().unwrap();
    assert!(error.to_string().contains(JOURNAL) && contents(&disk) == before);
}

#[test]
fn pages_that_do_not_have_the_journals_count_are_damage() {
    for count in [1, 3] {
        let disk = five();
        forge(&disk, JOURNAL, PAGED, 56, &[count]);
        assert_eq!(repaired(&disk).peek_all(Q0).len(), 2);
        let mut shard = open(&disk, small(), 1).unwrap().remove(0);
        shard.log.peek(Q0, None, 1000, 0);
        let error = shard.try_work().unwrap_err().to_string();
        assert!(error.contains("the number of messages"), "{error}");
    }
}

#[test]
fn a_key_in_two_journals_is_damage() {
    let disk = SimDisk::new(1);
    for (mut shard, named) in open(&disk, small(), 2).unwrap().into_iter().zip([Q0, Q1]) {
        shard.log.declare(Q0, &queue(named));
        shard.sync();
    }
    assert!(refusal(&disk).to_string().contains("the key of queue q1"));
    assert_eq!(repaired(&disk).held(Q0).holder, queue(Q0));
}

#[test]
fn a_newer_format_is_refused_by_its_number() {
    for name in ["manifest", JOURNAL] {
        let (disk, _) = three();
        write(&disk, name, 8, &3u32.to_le_bytes());
        let checksum = crc32c::crc32c(&read(&disk, name)[..24]);
        write(&disk, name, 24, &checksum.to_le_bytes());
        let expected =
            format!("store/{name} has store format 3, and this freshmq reads formats up to 2");
        assert!(refusal(&disk).to_string().starts_with(&expected));
        assert!(matches!(
            store::check(disk),
            Err(StoreError::NewerFormat { .. })
        ));
    }
}

#[test]
fn pages_that_only_a_damaged_record_told_of_are_salvaged() {
    for known in [0, 1] {
        let (disk, mut shard) = fresh(small());
        shard.sync();
        for number in 0..known {
            shard.log.page_out(Q0, 256, &numbered(number, 50), true);
            shard.sync();
        }
        shard.log.put(Q0, 1, &item("before"));
        for number in known..6 {
            shard.log.page_out(Q0, 256, &numbered(number, 50), true);
        }
        shard.sync();
        shard.idle();
        // The note of the pages is the last record of its batch.
        let put = find(&disk, JOURNAL, "before");
        write(&disk, JOURNAL, put, &[0xff; 40]);
        assert_eq!(numbers(&repaired(&disk).peek_all(Q0)), Vec::from_iter(0..6));
    }
}

#[test]
fn without_its_manifest_every_shard_of_the_latest_generation_is_salvaged() {
    let (disk, _) = three();
    let mut shards = open(&disk, small(), 2).unwrap();
    shards[1].log.declare(Q1, &queue(Q1));
    shards[1].log.put(Q1, 1, &item("other"));
    shards[1].sync();
    disk.remove("manifest").unwrap();
    let shard = repaired(&disk);
    assert_eq!(texts(shard.held(Q0)), ["first", "second", "third"]);
    assert_eq!(texts(shard.held(Q1)), ["other"]);
}

#[test]
fn a_check_counts_no_paged_message_that_has_been_read_back() {
    let (disk, mut shard) = fresh(small());
    for number in 0..20 {
        (shard.log).page_out(Q0, PAGE_BYTES, &numbered(number, 50), true);
    }
    assert_eq!(numbers(&shard.page_in(Q0, 0)), [0]);
    shard.sync();
    let inspection = store::check(disk).unwrap();
    assert_eq!(inspection.damages, []);
    assert_eq!(inspection.holders[0].paged_count, 19);
}

#[test]
fn salvage_goes_on_past_a_page_that_the_disk_cannot_read() {
    let (disk, copy) = (of_every_file(), SimDisk::new(2));
    let page = files(&disk, "page").remove(1);
    let faulty = Faulty::unreadable(&disk, &page, PREAMBLE_BYTES as u64, libc::EIO);
    let damages = store::repair(faulty, Faulty::sound(&copy)).unwrap().damages;
    assert_eq!(
        Vec::from_iter(damages.iter().map(ToString::to_string)),
        [format!(
            "store/{page} at offset 0: the disk cannot read the file"
        )]
    );
    assert_eq!(numbers(&restart(&copy).peek_all(Q0)), [0, 2]);
}

#[test]
fn an_unreadable_start_of_any_file_is_damage_that_salvage_goes_past() {
    let disk = of_every_file();
    for kind in ["manifest", "snapshot", "journal", "page"] {
        let file = files(&disk, kind).remove(0);
        for offset in [0, PREAMBLE_BYTES as u64] {
            let (faulty, copy) = (
                Faulty::unreadable(&disk, &file, offset, libc::EIO),
                SimDisk::new(2),
            );
            let damages = store::repair(faulty, Faulty::sound(&copy)).unwrap().damages;
            let expected = format!("store/{file} at offset 0: the disk cannot read the file");
            assert!(
                damages.iter().any(|own| own.to_string() == expected),
                "{damages:?}"
            );
            assert!(store::check(copy).unwrap().damages.is_empty(), "{file}");
        }
    }
}

#[test]
fn a_failed_read_is_damage_only_to_a_check_and_only_if_the_disk_is_at_fault() {
    let (disk, _) = three();
    let failing = |code| Faulty::unreadable(&disk, JOURNAL, PREAMBLE_BYTES as u64, code);
    assert_eq!(store::check(failing(libc::EIO)).unwrap().damages.len(), 1);
    for error in [
        open(&failing(libc::EIO), small(), 1).err(),
        store::check(failing(libc::ENOMEM)).err(),
    ] {
        assert!(matches!(error, Some(StoreError::Io { file, .. }) if file.ends_with(JOURNAL)));
    }
}
