//! How much host memory this process can still fill, by the machine's count and by its cgroups'.

use std::fs;
use std::path::{Path, PathBuf};

/// The least that the machine and each enclosing cgroup have left, by the files under `root`.
pub(crate) fn available(root: &Path) -> Option<usize> {
    let machine = field(&read(&root.join("proc/meminfo")), "MemAvailable:").map(|kib| kib.saturating_mul(1024));
    let groups = read(&root.join("proc/self/cgroup"));
    let mounts = read(&root.join("proc/self/mountinfo"));
    let left_in_groups = mounts.lines().filter_map(Mount::parse).filter_map(|mount| {
        let group = groups.lines().find_map(|line| mount.version.group_in(line))?;
        let top = root.join(mount.point.strip_prefix("/").ok()?);
        let own = Path::new(group).strip_prefix(&mount.group).ok().filter(|own| !own.starts_with(".."))?;
        own.ancestors().filter_map(|group| mount.version.left_in(&top.join(group), group == own)).min()
    });
    left_in_groups.chain(machine).min()
}

/// Where a hierarchy of cgroups that can limit memory is mounted.
struct Mount {
    version: Version,
    point: PathBuf,
    /// The group that is at `point`. In a container it is often the container's own.
    group: PathBuf,
}

impl Mount {
    /// Reads a line of `mountinfo`, whose fields proc(5) describes.
    fn parse(line: &str) -> Option<Self> {
        let (place, filesystem) = line.split_once(" - ")?;
        let version = match filesystem.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => Version::Two,
            ["cgroup", _, options] if lists_memory(options) => Version::One,
            _ => return None,
        };
        let unescape = |path: &str| path.replace(r"\040", " ").replace(r"\011", "\t").replace(r"\134", r"\").into();
        let mut paths = place.split(' ').skip(3).map(unescape);
        Some(Self { version, group: paths.next()?, point: paths.next()? })
    }
}

#[derive(Clone, Copy)]
enum Version {
    One,
    Two,
}

impl Version {
    /// This process's group, if this line of `/proc/self/cgroup` is of this version's hierarchy for memory.
    fn group_in(self, line: &str) -> Option<&str> {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        match self {
            Self::One => lists_memory(controllers),
            Self::Two => controllers.is_empty(),
        }
        .then_some(group)
    }

    /// What a group with a limit has left. Before it kills, the kernel drops cached files and its own caches of them.
    fn left_in(self, folder: &Path, is_own: bool) -> Option<usize> {
        let number = |file| read(&folder.join(file)).trim().parse::<usize>().ok();
        let stat = read(&folder.join("memory.stat"));
        let sum = |keys: &[&str]| keys.iter().filter_map(|key| field(&stat, key)).sum::<usize>();
        let (limit, used, reclaimable) = match self {
            Self::Two => (
                number("memory.max")?,
                number("memory.current")?,
                sum(&["inactive_file", "active_file", "slab_reclaimable"]),
            ),
            Self::One if !is_own && number("memory.use_hierarchy") == Some(0) => return None,
            Self::One => (
                // The second covers the enclosing groups that a container cannot see.
                number("memory.limit_in_bytes").into_iter().chain(field(&stat, "hierarchical_memory_limit")).min()?,
                number("memory.usage_in_bytes")?,
                // This version gives one figure for the kernel's memory. When that is large, it is mostly caches.
                sum(&["total_inactive_file", "total_active_file"]) + number("memory.kmem.usage_in_bytes").unwrap_or(0),
            ),
        };
        Some(limit.saturating_sub(used.saturating_sub(reclaimable)))
    }
}

fn lists_memory(controllers: &str) -> bool {
    controllers.split(',').any(|name| name == "memory")
}

/// A missing file is empty. One mount with a name that is not UTF-8 must not hide the others.
fn read(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}

/// The number after `key` in lines of `key value`.
fn field(text: &str, key: &str) -> Option<usize> {
    text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' ')?.split_whitespace().next()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn available_with(files: &[(&str, &str)]) -> Option<usize> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [("proc/meminfo", "MemTotal: 900 kB\nMemAvailable: 800 kB\n")].iter().chain(files) {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        available(root.path())
    }

    #[test]
    fn without_a_cgroup_the_machine_is_the_limit() {
        assert_eq!(available_with(&[]), Some(800 * 1024));
    }

    #[test]
    fn the_limit_of_an_enclosing_cgroup_counts_and_what_can_be_reclaimed_does_not() {
        let stat = "anon 1000\ninactive_file 1000\nactive_file 200\nslab_reclaimable 700\nslab_unreclaimable 100\n";
        let files = [
            ("proc/self/mountinfo", "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"),
            ("proc/self/cgroup", "0::/job/step\n"),
            ("sys/fs/cgroup/job/step/memory.max", "max\n"),
            ("sys/fs/cgroup/job/step/memory.current", "100\n"),
            ("sys/fs/cgroup/job/memory.max", "5000\n"),
            ("sys/fs/cgroup/job/memory.current", "3000\n"),
            ("sys/fs/cgroup/job/memory.stat", stat),
        ];
        assert_eq!(available_with(&files), Some(3900));
    }

    #[test]
    fn a_version_1_cgroup_counts_wherever_and_with_whatever_it_is_mounted() {
        for (controllers, escaped) in [("memory", "/sys/fs/cgroup/memory"), ("cpu,memory", r"/my\040groups/cpu,memory")]
        {
            let job = escaped[1..].replace(r"\040", " ") + "/job";
            let mounts = format!(
                "1 0 0:1 / /pids rw - cgroup cgroup rw,pids\n2 0 0:2 / {escaped} rw - cgroup cgroup rw,{controllers}\n"
            );
            let files = [
                ("proc/self/mountinfo", &*mounts),
                ("proc/self/cgroup", &format!("5:pids:/other\n4:{controllers}:/job\n0::/\n")),
                (&format!("{job}/memory.limit_in_bytes"), "5000\n"),
                (&format!("{job}/memory.usage_in_bytes"), "3000\n"),
                (&format!("{job}/memory.kmem.usage_in_bytes"), "300\n"),
                (&format!("{job}/memory.stat"), "inactive_file 1\ntotal_inactive_file 500\n"),
                (&format!("{job}/../memory.use_hierarchy"), "0\n"),
                (&format!("{job}/../memory.limit_in_bytes"), "10\n"),
                (&format!("{job}/../memory.usage_in_bytes"), "0\n"),
            ];
            assert_eq!(available_with(&files), Some(2800), "{controllers}");
        }
    }

    #[test]
    fn a_container_that_sees_only_its_own_groups_keeps_to_the_limit_above_them() {
        let files = [
            ("proc/self/mountinfo", "2 0 0:2 /pod/box /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"),
            ("proc/self/cgroup", "4:memory:/pod/box/task\n"),
            ("sys/fs/cgroup/memory/task/memory.limit_in_bytes", "9223372036854771712\n"),
            ("sys/fs/cgroup/memory/task/memory.usage_in_bytes", "3000\n"),
            ("sys/fs/cgroup/memory/task/memory.stat", "hierarchical_memory_limit 4000\n"),
        ];
        assert_eq!(available_with(&files), Some(1000));
    }
}
