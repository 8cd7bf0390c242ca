//! Which of a program's compiled forms a GPU runs.

use super::Version;

/// The capabilities of the GPUs in Jetson boards.
const TEGRA: [(u32, u32); 6] = [(5, 3), (6, 2), (7, 2), (8, 7), (10, 1), (11, 0)];

#[derive(Clone, Copy)]
pub(super) struct Facts {
    pub(super) capability: (u32, u32),
    pub(super) toolkit: Version,
    pub(super) driver: Version,
}

/// The target that the driver will pick, or else the rest of a sentence about the device, with the fix.
pub(super) fn choose(targets: &[String], Facts { capability, toolkit, driver }: Facts) -> Result<&str, String> {
    let best = |prefix: &str| {
        let fitting = targets.iter().filter_map(|target| Some((fit(target, prefix, capability)?, target.as_str())));
        fitting.max().map(|(_, target)| target)
    };
    let (major, minor) = capability;
    let rebuild = format!("CUDAARCHS={major}{minor}");
    match (best("sm_"), best("compute_")) {
        (Some(machine_code), _) => Ok(machine_code),
        (None, Some(ptx)) if driver >= toolkit => Ok(ptx),
        (None, Some(ptx)) => Err(format!(
            "needs the program's PTX ({ptx}), which is from CUDA {toolkit}, and the driver compiles only up to CUDA \
             {driver}. Rebuild with {rebuild}, or update the driver"
        )),
        (None, None) => Err(format!(
            "has compute capability {major}.{minor}, and the program has code only for {}. Rebuild with {}{rebuild}",
            targets.join(", "),
            if toolkit.major >= 13 && capability < (7, 5) { "a CUDA 12 toolkit and " } else { "" }
        )),
    }
}

/// The capability of `target`, if it has `prefix` and runs on a GPU of `capability`.
///
/// Machine code runs on later GPUs of its major version, and PTX on all later ones. The suffix `f` keeps either to its
/// major version, and `a` to its very capability. A Tegra GPU shares machine code with no other.
fn fit(target: &str, prefix: &str, capability: (u32, u32)) -> Option<(u32, u32)> {
    let name = target.strip_prefix(prefix)?;
    let number: u32 = name.trim_end_matches(['a', 'f']).parse().ok()?;
    let own = (number / 10, number % 10);
    let fits = match name.chars().last()? {
        'a' => own == capability,
        _ if prefix == "sm_" && (TEGRA.contains(&own) || TEGRA.contains(&capability)) => own == capability,
        last => own <= capability && (own.0 == capability.0 || (prefix == "compute_" && last != 'f')),
    };
    fits.then_some(own)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choice(
        targets: &str,
        capability: (u32, u32),
        toolkit: (u32, u32),
        driver: (u32, u32),
    ) -> Result<String, String> {
        let targets: Vec<_> = targets.split(',').map(String::from).collect();
        let [toolkit, driver] = [toolkit, driver].map(|(major, minor)| Version { major, minor });
        choose(&targets, Facts { capability, toolkit, driver }).map(String::from)
    }

    #[test]
    fn the_nearest_machine_code_comes_before_ptx() {
        for (targets, capability, chosen) in [
            ("sm_80,sm_86,sm_90,compute_90", (8, 9), "sm_86"),
            ("sm_80,sm_86,sm_90,compute_90", (8, 0), "sm_80"),
            ("sm_80,sm_90,compute_90", (12, 0), "compute_90"),
            ("sm_90a,compute_80", (9, 0), "sm_90a"),
            ("sm_100a,compute_100a,compute_80", (10, 3), "compute_80"),
            ("sm_100f", (10, 3), "sm_100f"),
            ("compute_75,compute_100f", (12, 0), "compute_75"),
        ] {
            assert_eq!(choice(targets, capability, (13, 0), (13, 0)).as_deref(), Ok(chosen));
        }
    }

    #[test]
    fn a_jetson_shares_machine_code_with_no_other_gpu() {
        for (targets, capability, chosen) in [
            ("sm_80,sm_86,compute_75", (8, 7), "compute_75"),
            ("sm_86,sm_87", (8, 7), "sm_87"),
            ("sm_80,sm_87", (8, 9), "sm_80"),
            ("sm_100,compute_75,compute_120", (11, 0), "compute_75"),
        ] {
            assert_eq!(choice(targets, capability, (13, 0), (13, 0)).as_deref(), Ok(chosen));
        }
        assert!(choice("sm_86,compute_90", (8, 7), (13, 0), (13, 0)).unwrap_err().ends_with("with CUDAARCHS=87"));
    }

    #[test]
    fn an_older_driver_runs_machine_code_but_not_ptx() {
        assert_eq!(choice("sm_80,compute_80", (8, 6), (12, 9), (12, 2)).as_deref(), Ok("sm_80"));
        let problem = choice("sm_80,compute_80", (9, 0), (12, 9), (12, 2)).unwrap_err();
        assert!(problem.contains("from CUDA 12.9") && problem.contains("Rebuild with CUDAARCHS=90"), "{problem}");
    }

    #[test]
    fn a_gpu_with_no_code_is_told_how_to_rebuild() {
        assert!(choice("sm_90,compute_90", (8, 6), (13, 0), (13, 0)).unwrap_err().ends_with("with CUDAARCHS=86"));
        assert!(choice("sm_80", (9, 0), (13, 0), (13, 0)).unwrap_err().ends_with("with CUDAARCHS=90"));
        assert!(choice("sm_75", (7, 0), (13, 0), (13, 0)).unwrap_err().ends_with("CUDA 12 toolkit and CUDAARCHS=70"));
    }
}
