// Calls a host launcher for Rust.
#include <exception>
#include <utility>

namespace cuda_safe_bridge {

template <class Function> struct Result;
template <class R, class... P> struct Result<R (*)(P...)> {
    using Type = R;
    using Indices = std::index_sequence_for<P...>;
};

// A `cudaError_t` always becomes Rust's error, so it is never declared as a value.
template <int Line, class Rust, class Function, class Cpp = typename Result<Function>::Type>
constexpr bool returns = check<Line, same<Cpp, cudaError_t> ? same<Rust, void> : fits<Rust, Cpp>, Cpp>;

// The place for a returned value follows the arguments.
template <class R, class... P, std::size_t... I>
cudaError_t call(R (*function)(P...), void** arguments, std::index_sequence<I...>) {
    const auto run = [&] { return function(*static_cast<std::decay_t<P>*>(arguments[I])...); };
    if constexpr (same<R, cudaError_t>) return run();
    else if constexpr (same<R, void>) run();
    else *static_cast<std::decay_t<R>*>(arguments[sizeof...(P)]) = run();
    return cudaSuccess;
}

// Returns the launcher's error, or else the one that it left behind. An exception's text goes to `thrown`.
template <class Function, Function function>
cudaError_t launcher(void** arguments, void (*thrown)(void*, const char*), void* context) noexcept {
    // An error from before the call is not the launcher's.
    (void)cudaGetLastError();
    cudaError_t status = cudaSuccess;
#ifdef __cpp_exceptions
    try {
#endif
#ifdef CUDA_SAFE_AROUND_LAUNCHER
        CUDA_SAFE_AROUND_LAUNCHER;
#endif
        status = call(function, arguments, typename Result<Function>::Indices());
#ifdef __cpp_exceptions
    } catch (const std::exception& error) {
        thrown(context, error.what());
    } catch (const char* text) {
        thrown(context, text);
    } catch (...) {
        thrown(context, nullptr);
    }
#endif
    const cudaError_t left = cudaGetLastError();
    return status != cudaSuccess ? status : left;
}

} // namespace cuda_safe_bridge
