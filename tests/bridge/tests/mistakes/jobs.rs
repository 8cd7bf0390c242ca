//! Files are compiled at once only as far as Cargo has jobs to spare.

use std::fs;

use crate::{Package, fails};

/// Builds four files with a compiler that waits for `company` others to start. Returns the most that ran at once.
fn most_at_once(tokens: usize, company: usize) -> usize {
    let package = Package::new("", "safe fn k();");
    let body = format!(
        "case \"$*\" in *.bridge.cu*) ;; *) exec c++ \"$@\";; esac
        echo start >>log
        for try in $(seq 600); do [ $(grep -c start log) -gt {company} ] && break; sleep 0.1; done
        sleep 0.1; echo end >>log; exit 1"
    );
    let mut script = package.script();
    script.envs([("DEP_CUDA_SAFE_BACKEND", "sim"), ("NUM_JOBS", "4"), ("CXX", &package.program("slow", &body))]);
    for file in ["a.cu", "b.cu", "c.cu"] {
        package.write(file, "");
        script.arg(format!("file={file}"));
    }
    let server = jobserver::Client::new(tokens).unwrap();
    server.configure(&mut script);
    fails(&mut script, &["cannot compile c.cu"]);
    assert_eq!(server.available().unwrap(), tokens, "every token is given back");

    let log = fs::read_to_string(package.path("log")).unwrap();
    let running = log.lines().scan(0, |running, event| {
        *running = if event == "start" { *running + 1 } else { *running - 1 };
        Some(*running)
    });
    running.max().unwrap()
}

#[test]
fn each_compiler_beyond_the_first_holds_a_token() {
    assert_eq!(most_at_once(0, 0), 1);
    assert_eq!(most_at_once(2, 2), 3);
}
