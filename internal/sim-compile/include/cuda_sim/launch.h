// Launches. The runtime knows a kernel by its address, and calls it through a function made here from its type.
#pragma once

namespace cuda_sim {

struct Parameter {
    size_t size, alignment;
};

// The runtime's `Signature`.
struct Signature {
    void (*invoke)(const void* kernel, void** arguments);
    const void* (*indices)();
    const Parameter* parameters;
    size_t count;
};

}  // namespace cuda_sim

extern "C" {
void cudaSimRegisterKernel(const void* kernel, const char* name, cuda_sim::Signature) noexcept;
void cudaSimRegisterKernelTable(const void* table) noexcept;
// Appended to this file's assembly: each kernel's static shared memory and launch bounds.
extern const char cuda_sim_kernel_table[] __attribute__((visibility("hidden")));
}
__attribute__((constructor(101))) static void cuda_sim_register_kernel_table() {
    cudaSimRegisterKernelTable(cuda_sim_kernel_table);
}

namespace cuda_sim {

inline const void* indices() { return &threadIdx; }

template <class Sequence, class... P>
struct Invoker;

template <size_t... I, class... P>
struct Invoker<std::index_sequence<I...>, P...> {
    static_assert(parameter_bytes<P...>() <= 32764, "a kernel's parameters may take at most 32764 bytes: pass a pointer to device memory");

    CUDA_SIM_UNCHECKED static void by_address(const void* kernel, void** arguments) {
        const auto function = reinterpret_cast<void (*)(Passed<P>...)>(const_cast<void*>(kernel));
        function(Copied<P>(*static_cast<Copied<P>*>(arguments[I]))...);
    }

    // `Call` only names an overloaded kernel, so it has no state.
    template <class Call>
    CUDA_SIM_UNCHECKED static void by_name(const void*, void** arguments) {
        (*reinterpret_cast<Call*>(arguments))(*static_cast<P*>(arguments[I])...);
    }

    static const void* enrol(const void* kernel, const char* name, void (*invoke)(const void*, void**)) {
        static constexpr Parameter parameters[] = {{sizeof(P), alignof(P)}..., {}};
        cudaSimRegisterKernel(kernel, name, {invoke, indices, parameters, sizeof...(P)});
        return kernel;
    }
};

template <class... P>
using InvokerOf = Invoker<std::index_sequence_for<P...>, P...>;

// Registers a kernel, and returns what the runtime's functions take for it.
template <class... P>
inline const void* kernel(void (*function)(P...), const char* name = "") {
    return InvokerOf<P...>::enrol(reinterpret_cast<const void*>(function), name, InvokerOf<P...>::by_address);
}
inline const void* kernel(const void* address, const char* = "") { return address; }

// `(void*)k` is rewritten as `Named{"k"} ->* k`.
struct Named {
    const char* name;
    template <class T>
    void* operator->*(T operand) const { return (void*)operand; }
    template <class... P>
    void* operator->*(void (*function)(P...)) const { return const_cast<void*>(kernel(function, name)); }
};

struct Shape {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;

    template <class... A>
    cudaError_t run(const void* kernel, A&... arguments) const {
        void* pointers[] = {(void*)__builtin_addressof(arguments)..., nullptr};
        return cudaLaunchKernel(kernel, grid, block, pointers, shared, stream);
    }
};

// Asks `exact` for the overload or instance of a kernel that has just these parameters.
template <class... P>
struct Taking { using Pointer = void (*)(P...); };

// Launches a kernel whose overload or template arguments depend on the arguments.
template <class Address, class Call>
struct ByName {
    const char* name;
    Address address;
    Shape shape;

    template <class... A>
    void operator()(A... arguments) const {
        // A call by name would construct and destroy such an argument in every thread.
        if constexpr (std::conjunction<std::bool_constant<(is_passed_by_address<A> || ...)>, std::is_invocable<Address, Taking<A...>>>::value) {
            shape.run(kernel(address(Taking<A...>()), name), arguments...);
        } else {
            static_assert((std::is_trivially_destructible<A>::value && ...),
                          "the simulator cannot pass an argument with a destructor to a kernel that it must pick by converting "
                          "arguments: name the template's arguments, or give every argument its parameter's own type");
            auto invoke = InvokerOf<A...>::template by_name<Call>;
            shape.run(InvokerOf<A...>::enrol(reinterpret_cast<const void*>(invoke), name, invoke), arguments...);
        }
    }
};

// The `N`th of `P`, or else `Otherwise`.
template <size_t N, class Otherwise, class... P>
struct Nth { using type = Otherwise; };
template <size_t N, class Otherwise, class First, class... P>
struct Nth<N, Otherwise, First, P...> {
    using type = std::conditional_t<N == 0, First, typename Nth<N - 1, Otherwise, P...>::type>;
};

// Launches the one function that a name stands for, converting the arguments as a call would.
template <class Fallback, class... P>
struct ByAddress {
    Fallback named;
    void (*function)(P...);

    void operator()(P... arguments) const { named.shape.run(kernel(function, named.name), arguments...); }

    // Default arguments, or a parameter pack.
    template <class... A, std::enable_if_t<sizeof...(A) != sizeof...(P), int> = 0>
    void operator()(A&&... arguments) const { convert(std::index_sequence_for<A...>(), std::forward<A>(arguments)...); }

    template <size_t... I, class... A>
    void convert(std::index_sequence<I...>, A&&... arguments) const {
        named((typename Nth<I, std::decay_t<A>, P...>::type)std::forward<A>(arguments)...);
    }
};

template <class... P>
auto exact(int, void (*)(P...)) -> void (*)(P...);
template <class Wanted>
auto exact(Wanted, typename Wanted::Pointer) -> typename Wanted::Pointer;

template <class Fallback, class... P>
inline ByAddress<Fallback, P...> by_address(Fallback named, void (*function)(P...)) { return {named, function}; }

// `k<<<shape>>>(arguments)` is rewritten as `launch("k", address, call, shape)(arguments)`.
// `address(0)` gives `k` and compiles only if `k` is one function; `call(arguments...)` calls `k`.
template <class Address, class Call>
inline auto launch(const char* name, Address address, Call, dim3 grid, dim3 block, size_t shared = 0,
                   cudaStream_t stream = nullptr) {
    ByName<Address, Call> named{name, address, {grid, block, shared, stream}};
    if constexpr (std::is_invocable<Address, int>::value) return by_address(named, address(0));
    else return named;
}

}  // namespace cuda_sim

// The runtime's C++ overloads, which take a kernel in place of its address.
#define CUDA_SIM_KERNEL_FIRST(name) \
    template <class... P, class... A> \
    inline cudaError_t name(void (*function)(P...), A... rest) { return name(cuda_sim::kernel(function), rest...); }
CUDA_SIM_KERNEL_FIRST(cudaFuncSetAttribute)
CUDA_SIM_KERNEL_FIRST(cudaFuncSetCacheConfig)

#define CUDA_SIM_LAUNCH(name) \
    template <class... P> \
    inline cudaError_t name(void (*function)(P...), dim3 grid, dim3 block, void** arguments, size_t shared = 0, \
                            cudaStream_t stream = nullptr) { \
        return name(cuda_sim::kernel(function), grid, block, arguments, shared, stream); \
    }
CUDA_SIM_LAUNCH(cudaLaunchKernel)
CUDA_SIM_LAUNCH(cudaLaunchCooperativeKernel)

template <class... P>
inline cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*function)(P...),
                                      std::common_type_t<P>... arguments) {
    void* pointers[] = {(void*)__builtin_addressof(arguments)..., nullptr};
    return cudaLaunchKernelExC(config, cuda_sim::kernel(function), pointers);
}

template <class... P>
inline cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, void (*function)(P...)) {
    return cudaFuncGetAttributes(attributes, cuda_sim::kernel(function));
}

template <class... P>
inline cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, void (*function)(P...), int threads,
                                                                 size_t shared) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, cuda_sim::kernel(function), threads, shared);
}

// The largest block size among those that keep the most threads resident.
template <class Kernel>
inline cudaError_t cudaOccupancyMaxPotentialBlockSize(int* grid, int* block, Kernel function, size_t shared = 0,
                                                      int limit = 0) {
    cudaFuncAttributes attributes;
    int device, processors, most = 0;
    if (!grid || !block) return cudaErrorInvalidValue;
    if (cudaError_t error = cudaFuncGetAttributes(&attributes, function)) return error;
    if (cudaError_t error = cudaGetDevice(&device)) return error;
    if (cudaError_t error = cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device)) return error;
    if (limit <= 0 || limit > attributes.maxThreadsPerBlock) limit = attributes.maxThreadsPerBlock;
    *grid = *block = 0;
    for (int threads = limit, blocks; threads > 0; threads = (threads - 1) / warpSize * warpSize) {
        if (cudaError_t error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, threads, shared))
            return error;
        if (blocks * threads > most) most = blocks * threads, *grid = blocks * processors, *block = threads;
    }
    return cudaSuccess;
}
