//! Puts rustls's errors into an operator's words.

use rustls::{AlertDescription as Alert, CertificateError as Certificate, Error, InvalidMessage};

use crate::config::without_controls;

/// Of a text that repeats what a peer's certificate says.
const TEXT_BYTES_MAX: usize = 400;

pub const OLD_CERTIFICATE: &str =
    "is of X.509 version 1; issue it again with an extension, such as `subjectAltName`";

/// Why TLS has failed. The other end is "it".
#[derive(Debug, thiserror::Error)]
#[error("{text}")]
pub struct Failure {
    /// One of a few, by which the log tells repeats.
    pub cause: &'static str,
    text: String,
}

impl Failure {
    pub fn of(error: &Error) -> Self {
        let (cause, detail) = match error {
            Error::InvalidCertificate(why) => certificate(why),
            Error::NoCertificatesPresented => (
                "it has shown no certificate, and this listener requires one",
                None,
            ),
            Error::AlertReceived(alert) => match alert {
                Alert::CertificateRequired => ("it requires a client certificate", None),
                Alert::CertificateExpired => ("it finds our certificate expired", None),
                Alert::CertificateRevoked => ("it finds our certificate revoked", None),
                Alert::UnknownCA => ("it does not trust the issuer of our certificate", None),
                Alert::BadCertificate
                | Alert::CertificateUnknown
                | Alert::UnsupportedCertificate => (
                    "it refuses our certificate, most likely for its issuer or its host names",
                    None,
                ),
                _ => ("it has broken off TLS", Some(format!("{alert:?}"))),
            },
            Error::PeerIncompatible(why) => (
                "it has no TLS version, cipher or signature in common with us",
                Some(format!("{why:?}")),
            ),
            Error::InvalidMessage(InvalidMessage::InvalidContentType) => {
                ("it does not speak TLS", None)
            }
            _ => ("its TLS is faulty", Some(error.to_string())),
        };
        let text = detail.map_or(cause.to_owned(), |detail| {
            let detail = &detail[..detail.floor_char_boundary(TEXT_BYTES_MAX)];
            format!("{cause}: {}", without_controls(detail))
        });
        Self { cause, text }
    }
}

fn certificate(why: &Certificate) -> (&'static str, Option<String>) {
    // rustls passes some of webpki's errors on without a type.
    let is = |name| format!("{why:?}").contains(name);
    let cause = match why {
        Certificate::NotValidForNameContext {
            expected,
            presented,
        } => {
            let names = match presented.is_empty() {
                true => "no `subjectAltName`".to_owned(),
                false => presented.join(", "),
            };
            let detail = format!("{} was wanted, and it has {names}", expected.to_str());
            return ("its certificate is for another host", Some(detail));
        }
        // A trusted CA may have its issuer's name and another key, perhaps of another type.
        Certificate::UnknownIssuer
        | Certificate::BadSignature
        | Certificate::UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
            "its certificate is not from a CA that is trusted here"
        }
        Certificate::UnsupportedSignatureAlgorithmContext { .. } => {
            "its certificate is signed by an algorithm that is not supported here, such as SHA-1"
        }
        Certificate::Expired | Certificate::ExpiredContext { .. } => "its certificate has expired",
        Certificate::NotValidYet | Certificate::NotValidYetContext { .. } => {
            "its certificate is not valid yet; check both clocks"
        }
        Certificate::Revoked => "its certificate is revoked",
        Certificate::UnknownRevocationStatus => {
            "`tls-crl` has no list from its certificate's issuer"
        }
        _ if is("CaUsedAsEndEntity") => {
            "its certificate is a CA's; issue it again with `basicConstraints=CA:FALSE`"
        }
        _ if is("UnsupportedCertVersion") => {
            return (
                "its certificate is too old",
                Some(format!("it {OLD_CERTIFICATE}")),
            );
        }
        _ => return ("its certificate is refused", Some(why.to_string())),
    };
    (cause, None)
}
