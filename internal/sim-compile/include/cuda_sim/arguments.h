// How a kernel's thread gets its arguments: as bytes, with no constructor and no destructor, as on a GPU.
#pragma once

namespace cuda_sim {

// Whether the C++ ABI passes a `P` as the address of a copy that the caller constructs and destroys.
template <class P>
constexpr bool is_passed_by_address =
    !std::is_trivially_copyable<P>::value &&
    (!std::is_trivially_destructible<P>::value ||
     std::is_copy_constructible<P>::value != std::is_trivially_copy_constructible<P>::value ||
     std::is_move_constructible<P>::value != std::is_trivially_move_constructible<P>::value);

template <class P>
struct alignas(P) Bytes {
    unsigned char bytes[sizeof(P)];
};

// A thread's copy of an argument, and the parameter type that hands it over just as a `P` would be.
template <class P>
using Copied = std::conditional_t<is_passed_by_address<P>, Bytes<P>, P>;
template <class P>
using Passed = std::conditional_t<is_passed_by_address<P>, Bytes<P>&&, P>;

template <class... P>
constexpr size_t parameter_bytes() {
    size_t end = 0;
    ((end = (end + alignof(P) - 1) / alignof(P) * alignof(P) + sizeof(P)), ...);
    return end;
}

}  // namespace cuda_sim
