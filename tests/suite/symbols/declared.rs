cuda_safe::kernels! {
    #[source = "tests/suite/symbols/setting.cu"]
    unsafe extern "CUDA" {
        #[name = "setting"]
        pub static SETTING: u32;
    }
}
