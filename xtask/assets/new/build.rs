fn main() {
    cuda_build::Build::new().bridge("src").compile();
}
