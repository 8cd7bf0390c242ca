//! A variable on the device is one piece of memory, however many modules include its declaration.

mod declared;
#[path = "declared.rs"]
#[allow(clippy::duplicate_mod)]
mod declared_again;

use crate::support::{in_child, streams};

#[test]
fn two_handles_of_one_variable_are_kept_in_order() {
    in_child(&[("CUDA_SIM_LAZY", "1")], || {
        let [writer, reader] = streams();
        for value in 1..=20 {
            declared::SETTING.write(&writer, &value).unwrap();
            assert_eq!(declared_again::SETTING.read(&reader).unwrap(), value);
        }
    });
}
