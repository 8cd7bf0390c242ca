//! Marks for mutation testing. `.ci/jobs/75-mutations` turns each marked expression off in turn, and expects a test to
//! fail. That is the model test, unless the mark ends with another test's name. In any other build a mark is only its
//! first expression.

/// Marks a wait for a stream, an event or a device. Its mutant succeeds without waiting.
macro_rules! wait {
    ($wait:expr $(, $test:literal)?) => {
        mutant!($wait, $crate::base::Attempt::Ok(()) $(, $test)?)
    };
}

/// Marks an expression that the order of work depends on. Its mutant is the second expression.
#[cfg(not(feature = "__mutants"))]
macro_rules! mutant {
    ($right:expr, $wrong:expr $(, $test:literal)?) => {
        $right
    };
}

#[cfg(feature = "__mutants")]
macro_rules! mutant {
    ($right:expr, $wrong:expr $(, $test:literal)?) => {
        // The job finds these labels in the test program's bytes.
        match $crate::base::is_chosen_mutant(concat!("<mutant ", file!(), ":", line!(), ":", column!(), $(" ", $test,)? ">")) {
            true => $wrong,
            false => $right,
        }
    };
}

#[cfg(feature = "__mutants")]
pub(crate) fn is_chosen_mutant(label: &str) -> bool {
    static CHOSEN: std::sync::LazyLock<Option<String>> = std::sync::LazyLock::new(|| std::env::var("MUTANT").ok());
    cuda_sys::SIMULATED && CHOSEN.as_deref() == Some(label)
}
