//! The plugins for logins and rights, and the files that they name.

use std::path::Path;

use super::{assert_refused, loaded};
use crate::config::Right::{Consume, Create, Manage, Send};
use crate::config::access::tests::{allows, assert_noted, read_among};
use crate::config::{Loaded, Migration, Verdict};

const PROPERTIES: &str = "org.apache.activemq.jaas.PropertiesLoginModule";

fn plugins(inside: &str) -> String {
    format!("<broker><plugins>\n{inside}</plugins></broker>")
}

fn with_jaas(login_config: &str, users: &[u8]) -> Loaded {
    let xml = plugins("<jaasAuthenticationPlugin configuration='desk'/>");
    read_among(&[
        ("activemq.xml", xml.as_bytes()),
        ("login.config", login_config.as_bytes()),
        ("users.properties", users),
        ("groups.properties", b"admins=admin, ann\nusers : ann,bob,"),
        ("other.properties", b"bob=hunter2"),
    ])
}

#[test]
fn the_simple_plugins_users_log_in_and_migrate_as_hashes() {
    let loaded = loaded(&plugins(
        "<simpleAuthenticationPlugin anonymousAccessAllowed='true' anonymousGroup='guests'><users>
           <authenticationUser username='ann' password='hunter2' groups='desk, admins'/>
           <authenticationUser username='system' password='manager' groups='admins'/>
           <authenticationUser username='bob' password='ENC(c2VjcmV0)'/>
           <authenticationUser username='eve' password='${not.set}'/>
           <authenticationUser username='joe'/>
         </users></simpleAuthenticationPlugin>",
    ));
    for cause in ["stock one", "is encrypted", "has a placeholder", "is empty"] {
        assert_noted(&loaded, Verdict::Unsupported, cause);
    }
    let migration = Migration::new(&loaded, Path::new("activemq.xml"));
    assert!(!migration.toml.contains("hunter2"));
    for access in [migration.verify().unwrap().access, loaded.config.access] {
        assert_eq!(Vec::from_iter(access.users.keys()), ["ann"]);
        assert_eq!(
            access.verify("ann", "hunter2").unwrap().roles,
            ["desk", "admins"]
        );
        assert_eq!(access.verify("", "").unwrap().roles, ["guests"]);
        assert!(allows(&access, "guests", Send, "queue://A"));
    }
}

#[test]
fn authorization_entries_add_up() {
    let loaded = loaded(&plugins(
        "<authorizationPlugin><map><authorizationMap><authorizationEntries>
           <authorizationEntry queue='>' read='ops' admin='ops'/>
           <authorizationEntry queue='A.>, B' read='desk' write='desk,feed'/>
           <authorizationEntry topic='P.*' read='*'/>
         </authorizationEntries>
         <defaultEntry><authorizationEntry write='root'/></defaultEntry>
         <tempDestinationAuthorizationEntry><tempDestinationAuthorizationEntry admin='desk'/></tempDestinationAuthorizationEntry>
         </authorizationMap></map></authorizationPlugin>",
    ));
    assert_eq!(loaded.warnings().count(), 1, "{:#?}", loaded.notes);
    for (role, right, address, expected) in [
        ("ops", Consume, "queue://A.1", true),
        ("ops", Create, "queue://A.1", true),
        ("ops", Send, "queue://A.1", false),
        ("ops", Manage, "queue://A.1", false),
        ("feed", Send, "queue://B", true),
        ("feed", Send, "topic://B", false),
        ("any", Consume, "topic://P.1", true),
        ("root", Send, "topic://P.1", true),
        ("admins", Manage, "topic://>", true),
        ("desk", Create, "queue://$temp.1", true),
        ("ops", Create, "queue://$temp.1", false),
    ] {
        let found = allows(&loaded.config.access, role, right, address);
        assert_eq!(found, expected, "{role} {right} {address}");
    }
    let ldap =
        "<authorizationPlugin><map><cachedLDAPAuthorizationMap/></map></authorizationPlugin>";
    assert_refused(&plugins(ldap), 2, "cannot enforce");
}

#[test]
fn a_realms_properties_files_are_read_however_they_are_saved() {
    let realms = format!(
        "/* one {{ */ other {{ {PROPERTIES} required org.apache.activemq.jaas.properties.user=\"other.properties\"; }};
         desk {{ // ours\r\n {PROPERTIES} REQUIRED reload=true; }};"
    );
    let text = "# users\nadmin=admin\nann = caf\u{e9}\nbob=${ANN}\n";
    let utf16 = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for users in [
        text.into(),
        format!("\u{feff}{text}").replace('\n', "\r\n").into_bytes(),
        utf16,
    ] {
        let loaded = with_jaas(&realms, &users);
        assert_noted(&loaded, Verdict::Unsupported, "`admin` cannot log in");
        let access = loaded.config.access;
        assert_eq!(access.users.len(), 2);
        assert_eq!(
            access.verify("ann", "café").unwrap().roles,
            ["admins", "users"]
        );
        assert!(access.verify("bob", "from outside").is_some());
    }
    let latin: Vec<_> = text.chars().map(|own| own as u8).collect();
    let refusal = with_jaas(&realms, &latin).refusals().next().cloned();
    let refusal = refusal.unwrap().to_string();
    assert!(
        refusal.ends_with("users.properties:3: this is not UTF-8 text; save the file as UTF-8"),
        "{refusal}"
    );
}

#[test]
fn a_realm_that_cannot_be_honoured_never_opens_the_broker() {
    let guest = "x.GuestLoginModule sufficient org.apache.activemq.jaas.guest.group=g";
    for (realm, verdict, words, lets_guests_in) in [
        (
            "desk { x.LDAPLoginModule required password=hunter2; };".into(),
            Verdict::Security,
            "LDAP",
            false,
        ),
        (
            "desk { x.LDAPLoginModule sufficient; };".into(),
            Verdict::Unsupported,
            "LDAP",
            false,
        ),
        (
            "other { x.A required; };".into(),
            Verdict::Security,
            "no realm `desk`",
            false,
        ),
        (
            "desk { x.A required a=\"hunter2 };".into(),
            Verdict::Refused,
            "closing",
            false,
        ),
        (
            "desk { x.A required".into(),
            Verdict::Refused,
            "an option",
            false,
        ),
        (
            format!("desk {{ {PROPERTIES} required; {guest}; }};"),
            Verdict::Unsupported,
            "nobody",
            false,
        ),
        (
            format!("desk {{ {PROPERTIES} sufficient; {guest}; }};"),
            Verdict::Adjusted,
            "give no user",
            true,
        ),
    ] {
        let loaded = with_jaas(&realm, b"admin=admin");
        assert_noted(&loaded, verdict, words);
        if lets_guests_in {
            assert_noted(&loaded, Verdict::Adjusted, "`users` lists `bob`");
        }
        assert_eq!(
            loaded.config.access.anonymous().is_some(),
            lets_guests_in,
            "{realm}"
        );
    }
}

#[test]
fn maximum_connections_is_for_its_own_connector() {
    let connectors = |max| {
        format!(
            "<broker><transportConnectors>\n<transportConnector uri='tcp://a:1?maximumConnections={max}'/>
             <transportConnector uri='tcp://a:2'/></transportConnectors></broker>"
        )
    };
    let listeners = loaded(&connectors("7")).config.listeners;
    let limits: Vec<_> = listeners.iter().map(|own| own.connections_max).collect();
    assert_eq!(limits, [Some(7), None]);
    assert_refused(&connectors("many"), 2, "1 or more");
}
