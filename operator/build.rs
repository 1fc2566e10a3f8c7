//! Lists the built console's files for `gateway::console` to embed.

use std::{env, fmt::Write, fs, io, path::Path};

fn main() -> io::Result<()> {
    let dist =
        Path::new(&env::var("CARGO_MANIFEST_DIR").expect("set by cargo")).join("console/dist");
    println!("cargo::rerun-if-changed=console/dist");
    let mut table = String::new();
    if dist.join("index.html").exists() {
        list(&dist, "", &mut table)?;
    } else {
        // `cargo test` and rust-analyzer should not need Node.js; the gateway refuses to start instead.
        println!(
            "cargo::warning=the console is not built: run `npm ci && npm run build` in operator/console"
        );
    }
    let out = Path::new(&env::var("OUT_DIR").expect("set by cargo")).join("console.rs");
    fs::write(out, format!("&[{table}]"))
}

fn list(directory: &Path, route: &str, table: &mut String) -> io::Result<()> {
    let mut entries = fs::read_dir(directory)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let (path, route) = (
            entry.path(),
            format!("{route}/{}", entry.file_name().display()),
        );
        if path.is_dir() {
            list(&path, &route, table)?;
        } else {
            writeln!(table, "({route:?}, include_bytes!({path:?})),")
                .expect("a String takes any write");
        }
    }
    Ok(())
}
