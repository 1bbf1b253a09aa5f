//! Single-file .NET applications, as a source of a runtime. Such a file is a host with the runtime
//! linked in, then the embedded files, then a manifest, whose offset stands in the host just before
//! a signature.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

const SIGNATURE: [u8; 32] = [
    0x8b, 0x12, 0x02, 0xb9, 0x6a, 0x61, 0x20, 0x38, 0x72, 0x7b, 0x93, 0x02, 0x14, 0xd7, 0xa0, 0x32,
    0x13, 0xf5, 0xb9, 0xe6, 0xef, 0xae, 0x33, 0x18, 0xee, 0x3b, 0x2d, 0xce, 0x24, 0xb3, 0x6a, 0xae,
];
const MAJOR_VERSION: u32 = 6;
const ASSEMBLY: u8 = 1;
const RUNTIME_CONFIG: u8 = 4;

/// The host and the framework of an application, without the application.
pub struct Bundle {
    host: Vec<u8>,
    /// Where the host keeps the manifest's offset.
    manifest_field: usize,
    /// The name by which the host looks for its application, without the extension.
    name: String,
    framework: Vec<(String, Vec<u8>)>,
}

struct Manifest<'a>(&'a [u8]);

impl<'a> Manifest<'a> {
    fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0
            .split_off(..count)
            .context("the manifest ends too soon")
    }

    fn number(&mut self, size: usize) -> Result<usize> {
        Ok(self
            .bytes(size)?
            .iter()
            .rev()
            .fold(0, |sum, &byte| sum << 8 | usize::from(byte)))
    }

    fn text(&mut self) -> Result<&'a str> {
        let length = match self.number(1)? {
            short @ ..0x80 => short,
            low => low & 0x7F | self.number(1)? << 7,
        };
        Ok(str::from_utf8(self.bytes(length)?)?)
    }
}

impl Bundle {
    pub fn read(path: &Path) -> Result<Bundle> {
        let file = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let signature = file
            .windows(SIGNATURE.len())
            .position(|window| window == SIGNATURE);
        let manifest_field = signature
            .and_then(|at| at.checked_sub(8))
            .context("not a single-file .NET application")?;
        let start = Manifest(&file[manifest_field..]).number(8)?;
        let mut manifest = Manifest(
            file.get(start..)
                .context("the manifest is outside the file")?,
        );
        ensure!(
            manifest.number(4)? == MAJOR_VERSION as usize,
            "an unknown version of the bundle format"
        );
        let _minor = manifest.number(4)?;
        let count = manifest.number(4)?;
        let _id = manifest.text()?;
        let _locations = manifest.bytes(40)?;
        let mut host_size = start;
        let mut name = None;
        let mut framework = Vec::new();
        for _ in 0..count {
            let offset = manifest.number(8)?;
            let size = manifest.number(8)?;
            let compressed = manifest.number(8)?;
            let kind = manifest.number(1)? as u8;
            let file_name = manifest.text()?;
            ensure!(compressed == 0, "{file_name} is compressed");
            host_size = host_size.min(offset);
            name = name.or(file_name.strip_suffix(".runtimeconfig.json"));
            if kind == ASSEMBLY && file_name.starts_with("System.") {
                framework.push((
                    file_name.to_owned(),
                    file.get(offset..offset + size)
                        .context("a file is cut off")?
                        .to_vec(),
                ));
            }
        }
        let name = name.context("no runtimeconfig.json")?.to_owned();
        Ok(Bundle {
            host: file[..host_size].to_vec(),
            manifest_field,
            name,
            framework,
        })
    }

    /// Writes an executable that runs `program`.
    pub fn write(&self, path: &Path, program: Vec<u8>) -> Result<()> {
        let config = br#"{ "runtimeOptions": { "tfm": "net10.0", "includedFrameworks": [{ "name": "Microsoft.NETCore.App", "version": "10.0.0" }] } }"#;
        let own = [
            (format!("{}.runtimeconfig.json", self.name), config.to_vec()),
            (format!("{}.dll", self.name), program),
        ];
        let mut out = self.host.clone();
        let mut entries = Vec::new();
        let files: Vec<_> = own.iter().chain(&self.framework).collect();
        let word = |value: usize| (value as u64).to_le_bytes();
        for (index, (name, bytes)) in files.iter().enumerate() {
            // Assemblies are mapped in place.
            out.resize(out.len().next_multiple_of(4096), 0);
            entries.extend([word(out.len()), word(bytes.len()), word(0)].concat());
            ensure!(name.len() < 0x80, "{name} is too long a name");
            entries.extend([
                if index == 0 { RUNTIME_CONFIG } else { ASSEMBLY },
                name.len() as u8,
            ]);
            entries.extend(name.bytes());
            out.extend(bytes);
        }
        let start = word(out.len());
        out[self.manifest_field..][..8].copy_from_slice(&start);
        out.extend(
            [MAJOR_VERSION, 0, files.len() as u32]
                .map(u32::to_le_bytes)
                .concat(),
        );
        out.extend(b"\x05check");
        // No deps.json; the runtimeconfig; no flags.
        out.extend([&[0; 16], &entries[..16], &[0; 8], &entries].concat());
        fs::write(path, out)?;
        Ok(fs::set_permissions(
            path,
            fs::Permissions::from_mode(0o755),
        )?)
    }
}
