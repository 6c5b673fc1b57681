//! Compiles `rules/*.toml` into static data, so that nothing is parsed at start-up.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use databake::Bake;
use sha2::{Digest, Sha256};

#[allow(dead_code, reason = "the library uses the rest")]
#[path = "src/format/mod.rs"]
mod format;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=rules");
    println!("cargo::rustc-cfg=baked");
    let mut paths = fs::read_dir("rules")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    paths.sort();
    let (mut all, mut digest) = (format::PolicyFile::default(), Sha256::new());
    for path in paths {
        let text = fs::read_to_string(&path)?;
        all.extend(toml::from_str(&text).map_err(|error| format!("{}: {error}", path.display()))?);
        digest.update(text);
    }
    let digest: String = digest.finalize().iter().take(8).map(|byte| format!("{byte:02x}")).collect();
    let code = format!(
        "pub static BUILT_IN: PolicyFile = {};\nconst BUILT_IN_DIGEST: &str = {digest:?};\n",
        all.bake(&databake::CrateEnv::default())
    );
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("built_in.rs"), code)?)
}
