//! libpq's `sslmode` and `sslrootcert`, of which the driver knows only a part.

use std::path::PathBuf;

use openssl::error::ErrorStack;
use openssl::ssl::{SslConnector, SslMethod, SslVerifyMode};
use openssl::x509::X509;
use openssl::x509::store::X509StoreBuilder;
use postgres_openssl::MakeTlsConnector;
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;

use crate::StoreError;
use crate::error::with_causes;
use crate::tls::{read_ca_file, system_ca_file, take_parameter};

pub fn configure(url: &str) -> Result<(Config, MakeTlsConnector), StoreError> {
    let (url, mode) = take_parameter(url, "sslmode");
    let (url, ca_file) = take_parameter(&url, "sslrootcert");
    let mut config: Config = url.parse().map_err(|error| unusable(&error))?;
    let needed = match (mode.as_deref(), &ca_file) {
        (Some("require" | "verify-ca" | "verify-full"), _) | (None, Some(_)) => SslMode::Require,
        (Some("prefer"), None) => SslMode::Prefer,
        (Some("disable"), None) => SslMode::Disable,
        (None, None) => config.get_ssl_mode(),
        (Some(_), _) => {
            return Err(StoreError::Unfit(
                "the PostgreSQL URL's sslmode must be require, verify-ca or verify-full, or else disable or \
                 prefer with no sslrootcert"
                    .into(),
            ));
        }
    };
    config.ssl_mode(needed);

    // The certificate is checked only if TLS is required: otherwise an attacker could simply refuse TLS.
    let ca_file = ca_file.filter(|path| path != "system").map(PathBuf::from).or_else(system_ca_file);
    let trusted = || ca_file.map_or(Ok(Vec::new()), |path| read_ca_file(&path));
    let trusted = (needed == SslMode::Require).then(trusted).transpose()?;
    let mut connector = connector(trusted).map_err(|error| unusable(&error))?;
    if mode.as_deref() == Some("verify-ca") {
        connector.set_callback(|connection, _| {
            connection.set_verify_hostname(false);
            Ok(())
        });
    }
    Ok((config, connector))
}

pub fn unusable(cause: &dyn std::error::Error) -> StoreError {
    StoreError::Unfit(format!("the PostgreSQL URL cannot be used: {}", with_causes(cause)))
}

/// Checks the server's certificate if given CAs in PEM.
fn connector(trusted: Option<Vec<u8>>) -> Result<MakeTlsConnector, ErrorStack> {
    let mut builder = SslConnector::builder(SslMethod::tls_client())?;
    match trusted {
        Some(pem) => {
            let mut store = X509StoreBuilder::new()?;
            X509::stack_from_pem(&pem)?.into_iter().try_for_each(|ca| store.add_cert(ca))?;
            builder.set_cert_store(store.build());
        }
        None => builder.set_verify(SslVerifyMode::NONE),
    }
    postgres_openssl::set_postgresql_alpn(&mut builder)?;
    Ok(MakeTlsConnector::new(builder.build()))
}
