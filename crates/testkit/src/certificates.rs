//! Client certificates, for an API server that is started with `--client-ca-file`.

use base64::{Engine, engine::general_purpose::STANDARD};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, Issuer, KeyPair,
    PKCS_ECDSA_P256_SHA256, PublicKeyData, SigningKey,
};

const AUTHORITY: &str = "throwaway";

/// A certificate authority.
pub struct Authority {
    /// Its certificate, in PEM.
    pub pem: String,
    issuer: Issuer<'static, KeyPair>,
}

/// A certificate and its key, both in PEM.
pub struct Identity {
    /// The certificate.
    pub certificate: String,
    /// The key.
    pub key: String,
}

fn named(name: &str) -> (CertificateParams, KeyPair) {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    (
        params,
        KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).expect("make a key"),
    )
}

impl Default for Authority {
    fn default() -> Self {
        let (mut params, key) = named(AUTHORITY);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self {
            pem: params.self_signed(&key).expect("sign a certificate").pem(),
            issuer: Issuer::new(params, key),
        }
    }
}

impl Authority {
    /// An ordinary certificate for this user.
    pub fn issue(&self, user: &str) -> Identity {
        let (params, key) = named(user);
        let certificate = params.signed_by(&key, &self.issuer);
        Identity {
            certificate: certificate.expect("sign a certificate").pem(),
            key: key.serialize_pem(),
        }
    }

    /// One of X.509 version 1, which has no version field and no extensions. rcgen makes none.
    pub fn issue_version_1(&self, user: &str) -> Identity {
        const SEQUENCE: u8 = 0x30;
        let ecdsa_with_sha256 = der(SEQUENCE, &[&der(6, &[b"\x2a\x86\x48\xce\x3d\x04\x03\x02"])]);
        let name = |text: &str| {
            let common_name = [der(6, &[b"\x55\x04\x03"]), der(12, &[text.as_bytes()])];
            der(
                SEQUENCE,
                &[&der(0x31, &[&der(SEQUENCE, &[&common_name.concat()])])],
            )
        };
        let validity = [der(23, &[b"200101000000Z"]), der(23, &[b"491231235959Z"])];
        let (_, key) = named(user);
        let fields = [
            der(2, &[&[1]]),
            ecdsa_with_sha256.clone(),
            name(AUTHORITY),
            der(SEQUENCE, &[&validity.concat()]),
            name(user),
            key.subject_public_key_info(),
        ];
        let signed = der(SEQUENCE, &[&fields.concat()]);
        let signature = self.issuer.key().sign(&signed).expect("sign a certificate");
        let whole = der(
            SEQUENCE,
            &[&signed, &ecdsa_with_sha256, &der(3, &[&[0], &signature])],
        );
        let body = STANDARD.encode(whole);
        Identity {
            certificate: format!(
                "-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n"
            ),
            key: key.serialize_pem(),
        }
    }
}

/// A DER value with this tag, whose contents are the parts.
fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let contents = parts.concat();
    let head = match (contents.len() as u16).to_be_bytes() {
        [0, short @ ..128] => vec![tag, short],
        [0, low] => vec![tag, 0x81, low],
        [high, low] => vec![tag, 0x82, high, low],
    };
    [head, contents].concat()
}
