//! A set of files that always packs to the same bytes.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use flate2::{Compression, write::GzEncoder};
use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};

/// Each path, with its mode and contents.
#[derive(Clone, Default)]
pub(crate) struct Files(BTreeMap<String, (u32, Vec<u8>)>);

impl Files {
    pub(crate) fn add(&mut self, path: impl Into<String>, contents: impl Into<Vec<u8>>) {
        self.0.insert(path.into(), (0o644, contents.into()));
    }

    pub(crate) fn add_program(&mut self, path: &str, from: &Path) -> io::Result<()> {
        self.0.insert(path.into(), (0o755, fs::read(from)?));
        Ok(())
    }

    /// Sorted, owned by root, and dated 1970.
    pub(crate) fn tar(&self) -> io::Result<Vec<u8>> {
        let mut archive = Builder::new(Vec::new());
        let mut append = |path: &Path, kind, mode, contents: &[u8]| {
            let mut header = Header::new_ustar();
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_size(contents.len() as u64);
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(0);
            archive.append_data(&mut header, path, contents)
        };
        let above = self
            .0
            .keys()
            .flat_map(|path| Path::new(path).ancestors().skip(1));
        let folders: BTreeSet<&Path> = above.filter(|folder| *folder != "").collect();
        for folder in folders {
            append(folder, EntryType::Directory, 0o755, &[])?;
        }
        for (path, (mode, contents)) in &self.0 {
            append(Path::new(path), EntryType::Regular, *mode, contents)?;
        }
        archive.into_inner()
    }

    /// Replaces the folder with one that holds only these files.
    pub(crate) fn write_to(&self, folder: &Path) -> io::Result<()> {
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
        for (path, (mode, contents)) in &self.0 {
            let path = folder.join(path);
            fs::create_dir_all(path.with_file_name(""))?;
            fs::write(&path, contents)?;
            fs::set_permissions(path, fs::Permissions::from_mode(*mode))?;
        }
        Ok(())
    }
}

pub(super) fn gzip(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    encoder.finish()
}

pub(super) fn sha256(bytes: &[u8]) -> String {
    let digest = Sha256::digest(bytes);
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(super) fn mebibytes(bytes: usize) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}
