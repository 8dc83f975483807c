//! The offload flags of Makefiles that were written for NVIDIA's nvc and for GCC.

use anyhow::{Result, bail};

/// Berth's flags for one of theirs. `None` for any other flag.
pub fn translate(flag: &str) -> Result<Option<Vec<String>>> {
    let only = |flag: &str| vec![flag.to_owned()];
    let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
    Ok(Some(match (name, value) {
        ("-acc" | "-ta", "host" | "multicore") | ("-foffload", "disable") => {
            bail!(
                "Berth has no {flag}; leave it out, and run the program with OMP_TARGET_OFFLOAD=disabled"
            )
        }
        ("-mp", _) => only("-fopenmp"),
        ("-acc", _) => only("-fopenacc"),
        ("-noacc", _) => only("-fno-openacc"),
        ("-ta", _) => {
            [only("-fopenacc"), for_gpu(value.split_once(':').unwrap_or_default().1)?].concat()
        }
        ("-gpu", _) => for_gpu(value)?,
        ("-Minfo", _) => only("-Rpass=berth"),
        ("-fast", "") => only("-O3"),
        ("-foffload" | "-foffload-options", _) => {
            let named = value.split([' ', '=']).filter(|part| part.starts_with("sm_"));
            architectures(named.map(str::to_owned))
        }
        _ => return Ok(None),
    }))
}

/// Of the list after `-gpu=`. The others only tune what nvc does.
fn for_gpu(list: &str) -> Result<Vec<String>> {
    let mut flags = Vec::new();
    for item in list.split(',') {
        match (item, item.strip_prefix("cc")) {
            ("managed" | "mem:managed", _) => flags.push("--berth-memory=managed".to_owned()),
            ("unified" | "mem:unified", _) => bail!(
                "Berth has no -gpu={item}; use -gpu=managed, or put 'requires unified_shared_memory' in the source"
            ),
            ("nofma", _) => flags.push("-ffp-contract=off".to_owned()),
            (_, Some("native")) => flags.push("--offload-arch=native".to_owned()),
            (_, Some(number)) => flags.extend(architectures([format!("sm_{number}")])),
            _ => {}
        }
    }
    Ok(flags)
}

/// Their code for an older GPU runs on newer ones, so such a name leaves the choice to Berth.
fn architectures(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let supported = names.into_iter().filter(|name| crate::toolchain::is_supported(name));
    supported.map(|name| format!("--offload-arch={name}")).collect()
}
