use super::*;

const TICKS: &str =
    "offset_us,TICKER,price\n1000,ACME,7.6110\n1000,\"B,C\",0.040\n5000,ACME,7.6120\n";

fn feed(bytes: impl AsRef<[u8]>) -> Result<Feed> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("feed.csv");
    std::fs::write(&path, bytes)?;
    Feed::read(&path, None)
}

fn values(feed: &Feed) -> Vec<Vec<&str>> {
    feed.rows
        .iter()
        .map(|row| row.values.iter().collect())
        .collect()
}

fn due_us(text: &str, pace: Pace) -> Option<Vec<u128>> {
    let schedule = pace.schedule(&feed(text).unwrap()).unwrap()?;
    Some(schedule.due.iter().map(|due| due.as_micros()).collect())
}

fn speed(text: &str) -> Pace {
    Pace {
        speed: Some(text.parse().unwrap()),
        ..Pace::default()
    }
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, place: &str, cause: &str) {
    let error = feed(bytes)
        .and_then(|feed| Pace::default().schedule(&feed))
        .unwrap_err()
        .to_string();
    assert!(error.contains(place) && error.contains(cause), "{error}");
}

#[test]
fn values_and_rows_stay_as_written() {
    let feed = feed(TICKS.replace('\n', "\r\n")).unwrap();
    assert_eq!(feed.columns, ["offset_us", "TICKER", "price"]);
    assert_eq!(
        values(&feed)[..2],
        [["1000", "ACME", "7.6110"], ["1000", "B,C", "0.040"]]
    );
    assert_eq!(feed.text_of(&feed.rows[1]), "1000,\"B,C\",0.040");
}

#[test]
fn a_spreadsheets_export_gives_the_same_values() {
    let saved = "\u{feff}\r\n\"offset_us\";TICKER ;price\r\n1000;ACME;7.6110\r\n;;\r\n\r\n1000;B,C;0.040\r\n5000;ACME;7.6120";
    let utf16: Vec<_> = saved
        .replace(';', "\t")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let expected = feed(TICKS).unwrap();
    let ended = TICKS.replace('\n', ",,\n");
    for feed in [feed(saved), feed(utf16), feed(ended)].map(Result::unwrap) {
        assert_eq!(feed.columns, expected.columns);
        assert_eq!(values(&feed), values(&expected));
    }
}

#[test]
fn a_padded_value_is_kept_and_pointed_out() {
    let feed = feed("a,b\n1,x\n2, x\n").unwrap();
    assert_eq!(values(&feed)[1], ["2", " x"]);
    assert!(feed.padding_note().unwrap().contains("feed.csv:3: \" x\""));
}

#[test]
fn keys_are_trimmed_and_must_be_there() {
    let feed = feed("a,b\n1,x\n, x\n").unwrap();
    assert_eq!(feed.keys("B").unwrap(), ["x", "x"]);
    let error = |column| feed.keys(column).unwrap_err().to_string();
    assert!(error("a").contains("feed.csv:3: the key"));
    assert!(error("c").contains("it has a, b"));
}

#[test]
fn a_bad_file_is_refused_with_line_and_cause() {
    assert_refused("a,b\r\n1,2\r\n\r\n3\r\n", "feed.csv:4:", "this row has 1");
    assert_refused("Prices\na;b\n1;2\n", "feed.csv:2:", "title");
    assert_refused("Prices,,\na,b,c\n1,2,3\n", "feed.csv:1:", "title");
    assert_refused("0,ACME\n1,ACME\n", "feed.csv:1:", "add a header");
    assert_refused("a,a\n1,2\n", "feed.csv:1:", "rename one");
    assert_refused("a,b\n1,2\na,b\n", "feed.csv:3:", "repeated");
    assert_refused("a,b\n1,\"2\n3,4\n", "feed.csv:2:", "never closed");
    assert_refused("a;b,c\n1;2,3\n", "feed.csv:1:", "--delimiter");
    assert_refused(b"a,b\n1,caf\xe9\n", "feed.csv:2:", "UTF-8");
    assert_refused("a,b\n", "feed.csv", "nothing to send");
}

#[test]
fn rows_are_due_at_a_multiple_of_the_recorded_pace() {
    assert_eq!(due_us(TICKS, Pace::default()).unwrap(), [0, 0, 4000]);
    assert_eq!(due_us(TICKS, speed("2.5")).unwrap(), [0, 0, 1600]);
    assert_eq!(due_us(TICKS, speed("max")), None);
    assert!("0".parse::<Speed>().is_err());
}

#[test]
fn times_may_be_fractions_epoch_nanoseconds_or_timestamps() {
    for text in [
        "t_s\n0.5\n0.75",
        "t_s;a\n0.750;x\n1.000;x",
        "t_ns\n1741944600000000001\n1741944600250000001",
        "at\n2025-03-14T09:30:00Z\n2025-03-14T10:30:00.25+01:00",
        "at\n2025-03-14 09:30:00\n2025-03-14 09:30:00.250",
    ] {
        assert_eq!(
            due_us(text, Pace::default()).unwrap(),
            [0, 250_000],
            "{text}"
        );
    }
}

#[test]
fn a_time_column_that_is_not_recognised_can_be_named() {
    let text = "at,day\n1,2025-03-14\n3,2025-03-15";
    assert_eq!(due_us(text, Pace::default()), None);
    let error = speed("2").schedule(&feed(text).unwrap()).unwrap_err();
    assert!(error.to_string().contains("--time-column"));

    let named = Pace {
        time_column: Some("at".to_owned()),
        time_unit: Some(Unit::Ms),
        speed: None,
    };
    assert_eq!(due_us(text, named).unwrap(), [0, 2000]);
}

#[test]
fn a_time_that_cannot_be_paced_is_refused() {
    assert_refused("t_ms\n1\n3\n2", "feed.csv:4:", "earlier");
    assert_refused("t_s;a\n0,5;x", "feed.csv:2:", "not a plain number");
    assert_refused("t_us;a\n0;x\n1.500;x", "feed.csv:3:", "thousands");
    assert_refused("t_s\n0\n1e18", "feed.csv:3:", "centuries");
    assert_refused("t_s\nNaN", "feed.csv:2:", "not a plain number");
    assert_refused(
        "at\nUTC\n2025-03-14T09:30:00Z",
        "feed.csv:2:",
        "not a timestamp",
    );
    assert_refused("sent_ms,lag_us\n1,2", "feed.csv:", "--time-column");
}
