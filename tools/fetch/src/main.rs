//! Installs one pinned conda-forge package: `taintgate-fetch SUBDIR FILE SHA256 DESTINATION`.
//!
//! The destination appears whole or not at all, so its existence means "installed".

use std::{fs, io, path::Path, thread, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use rattler_conda_types::{Channel, ChannelConfig};
use rattler_digest::{Sha256, compute_file_digest, parse_digest_from_hex};

const ATTEMPTS: u32 = 4;

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [subdir, file, sha256, destination] = args.as_slice() else {
        bail!("usage: taintgate-fetch SUBDIR FILE SHA256 DESTINATION");
    };
    let pin = parse_digest_from_hex::<Sha256>(sha256).context("SHA256 must be 64 hex digits")?;
    let destination = Path::new(destination);
    let cache = destination.parent().context("DESTINATION has no parent")?;

    // Beside the destination, so that the last step is a rename within one file system.
    let scratch = tempfile::tempdir_in(cache)
        .with_context(|| format!("cannot write to {}", cache.display()))?;
    let archive = scratch.path().join(file);
    let channel = Channel::from_name(
        "conda-forge",
        &ChannelConfig::default_with_root_dir(cache.to_owned()),
    );
    let url = channel.platform_url(subdir.parse()?).join(file)?;
    download(url.as_str(), file, &archive)
        .with_context(|| format!("cannot download {file} from conda-forge"))?;
    ensure!(
        compute_file_digest::<Sha256>(&archive)? == pin,
        "{file} does not have the pinned checksum {sha256}; nothing was installed"
    );

    let unpacked = scratch.path().join("unpacked");
    rattler_package_streaming::fs::extract(&archive, &unpacked)
        .with_context(|| format!("cannot unpack {file}"))?;
    fs::rename(unpacked, destination)
        .with_context(|| format!("cannot create {}", destination.display()))
}

fn download(url: &str, label: &str, to: &Path) -> Result<()> {
    // The alternative, aws-lc, is a large C build.
    #[expect(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = reqwest::blocking::Client::builder()
        .timeout(Duration::from_secs(120))
        .build()?;
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}")?;

    let attempt = || -> Result<()> {
        let response = client.get(url).send()?.error_for_status()?;
        let bar = ProgressBar::new(response.content_length().unwrap_or(0))
            .with_style(style.clone())
            .with_message(label.to_owned());
        io::copy(&mut bar.wrap_read(response), &mut fs::File::create(to)?)?;
        bar.finish_and_clear();
        Ok(())
    };
    for failures in 1..ATTEMPTS {
        let Err(error) = attempt() else { return Ok(()) };
        let status = error.downcast_ref().and_then(reqwest::Error::status);
        if status.is_some_and(|status| matches!(status.as_u16(), 401 | 403 | 404)) {
            return Err(error);
        }
        eprintln!("{label}: {error:#}; trying again");
        thread::sleep(Duration::from_secs(2_u64.pow(failures)));
    }
    attempt()
}
