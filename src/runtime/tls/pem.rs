//! Reads PEM files, and says how to make one of a file that is something else.

use std::fmt::Display;
use std::fs;
use std::path::Path;

use rustls::pki_types::pem::{Error, PemObject};

use crate::config::{decode, without_controls};
use crate::runtime::TlsError;

/// Several times a system's bundle of roots, and a CA's long list of revocations.
const FILE_BYTES_MAX: u64 = 16 << 20;

/// What a file is read for.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Certificate,
    Key,
    Authorities,
    Revocations,
}

#[derive(Clone, Copy)]
enum Foreign {
    /// Or JCEKS.
    Jks,
    Pkcs12,
    Der,
}

/// Never empty. Other sections, and any text between them, are passed over.
pub fn read<T: PemObject>(path: &Path, wanted: Wanted) -> Result<Vec<T>, TlsError> {
    let bytes = read_bytes(path).map_err(|cause| match Foreign::by_name(path) {
        Some(form) => {
            let advice = form.advice(path, wanted);
            fault(
                path,
                format!("cannot be read: {cause}. By its name it {advice}"),
            )
        }
        None => fault(path, format!("cannot be read: {cause}")),
    })?;
    let text = decode(&bytes);
    let is_pem = text.as_ref().is_ok_and(|own| own.contains("-----BEGIN"));
    if let Some(form) = Foreign::by_content(&bytes).filter(|_| !is_pem) {
        return Err(fault(path, form.advice(path, wanted)));
    }
    let text = text.map_err(|cause| fault(path, format!("at line {}: {cause}", cause.line)))?;
    // A certificate that is pasted keeps its indentation.
    let lines: Vec<_> = text.split(['\r', '\n']).map(str::trim).collect();
    let text = lines
        .join("\n")
        .replace("----------BEGIN", "-----\n-----BEGIN");
    if wanted == Wanted::Key && (text.contains("ENCRYPTED PRIVATE") || text.contains("4,ENCRYPTED"))
    {
        let (from, to) = (word(path), word(&path.with_extension("plain.pem")));
        let command = format!("openssl pkey -in {from} -out {to}");
        let text = format!("has a key under a password; decrypt it with `{command}`");
        return Err(fault(path, text));
    }
    let sections: Result<Vec<_>, _> = T::pem_slice_iter(text.as_bytes()).collect();
    // rustls's own words may repeat a line of a key.
    match sections {
        Ok(sections) if !sections.is_empty() => Ok(sections),
        Ok(_) => Err(fault(path, format!("has no {}", wanted.section()))),
        Err(Error::MissingSectionEnd { .. }) => Err(fault(
            path,
            "is cut short: a `-----BEGIN` has no `-----END`",
        )),
        Err(_) => Err(fault(
            path,
            "is damaged: a section is not base64 between two whole marks",
        )),
    }
}

pub fn fault(path: &Path, predicate: impl Display) -> TlsError {
    TlsError(without_controls(&format!("{} {predicate}", path.display())).into())
}

fn read_bytes(path: &Path) -> std::io::Result<Vec<u8>> {
    match fs::metadata(path)? {
        // Opening a pipe would wait for ever.
        file if !file.is_file() => Err(std::io::Error::other("it is not a regular file")),
        file if file.len() > FILE_BYTES_MAX => Err(std::io::Error::other("it is over 16 MiB")),
        _ => fs::read(path),
    }
}

impl Wanted {
    fn section(self) -> &'static str {
        match self {
            Self::Certificate | Self::Authorities => "`-----BEGIN CERTIFICATE-----`",
            Self::Key => "`-----BEGIN PRIVATE KEY-----`; name the file that has the key too",
            Self::Revocations => "`-----BEGIN X509 CRL-----`",
        }
    }
}

impl Foreign {
    fn by_name(path: &Path) -> Option<Self> {
        match &*path.extension()?.to_str()?.to_ascii_lowercase() {
            "jks" | "jceks" | "ks" | "ts" | "keystore" | "truststore" => Some(Self::Jks),
            "p12" | "pfx" | "pkcs12" => Some(Self::Pkcs12),
            _ => None,
        }
    }

    fn by_content(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0xfe, 0xed, 0xfe, 0xed, ..] | [0xce, 0xce, 0xce, 0xce, ..] => Some(Self::Jks),
            // A sequence, the rest of its length, and for PKCS #12 version 3 (RFC 7292, 4).
            [0x30, length @ 0x80..=0x84, rest @ ..] => {
                match rest.get(usize::from(length - 0x80)..)? {
                    [2, 1, 3, ..] => Some(Self::Pkcs12),
                    _ => Some(Self::Der),
                }
            }
            _ => None,
        }
    }

    fn advice(self, path: &Path, wanted: Wanted) -> String {
        let beside = |end: &str| word(&path.with_added_extension(end));
        let (from, between, to) = (word(path), beside("p12"), beside("pem"));
        let unpack = |store| format!("openssl pkcs12 -in {store} -nodes -out {to}");
        let command = match (self, wanted) {
            (Self::Der, Wanted::Key) => format!("openssl pkey -inform der -in {from} -out {to}"),
            (_, Wanted::Revocations) => format!("openssl crl -inform der -in {from} -out {to}"),
            (Self::Der, _) => format!("openssl x509 -inform der -in {from} -out {to}"),
            (Self::Jks, Wanted::Authorities) => {
                format!("keytool -list -rfc -keystore {from} > {to}")
            }
            (Self::Pkcs12, Wanted::Authorities) => {
                format!("openssl pkcs12 -in {from} -nokeys -out {to}")
            }
            (Self::Pkcs12, _) => unpack(&from),
            (Self::Jks, _) => format!(
                "keytool -importkeystore -srckeystore {from} -destkeystore {between} \
                 -deststoretype PKCS12 && {}",
                unpack(&between)
            ),
        };
        let form = match self {
            Self::Jks => "a Java keystore",
            Self::Pkcs12 => "a PKCS #12 keystore",
            Self::Der => "in DER",
        };
        format!(
            "is {form}, and freshmq reads PEM; convert it with `{command}`, and name {to} instead"
        )
    }
}

/// As one word for a shell, and no option to a command.
fn word(path: &Path) -> String {
    let text = path.to_string_lossy();
    let start = if text.starts_with('-') { "./" } else { "" };
    match (text.chars()).all(|own| own.is_ascii_alphanumeric() || "/._-".contains(own)) {
        true => format!("{start}{text}"),
        false => format!("'{start}{}'", text.replace('\'', r"'\''")),
    }
}
