// What the generated checks are written with. It comes before the user's file, out of reach of that file's macros.
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace cuda_safe_bridge {

template <class T, std::size_t Length> using Array = T[Length];
template <std::size_t Value> struct Number {};
struct Absent {};

// The compiler names the arguments of a failed instance, which tells the build step the check's line and what it found.
template <int Line, class Found> struct Mismatch {
    static_assert(Line < 0, "a declaration in kernels! does not match the C++");
};
template <int Line, bool Passes, class Found>
constexpr bool check = sizeof(std::conditional_t<Passes, Absent, Mismatch<Line, Found>>) != 0;
template <int Line, std::size_t Rust, std::size_t Cpp> constexpr bool equal = check<Line, Rust == Cpp, Number<Cpp>>;

// Whether Rust's type can stand for C++'s. Integers go by size and sign, since `long` and `long long` are one to Rust.
template <class Rust, class Cpp> struct Fits {
    static constexpr bool get() {
        if constexpr (std::is_integral_v<Rust> && (std::is_integral_v<Cpp> || std::is_enum_v<Cpp>)) {
            constexpr bool any_sign = std::is_enum_v<Cpp> || std::is_same_v<Cpp, char>;
            return sizeof(Rust) == sizeof(Cpp) && std::is_same_v<Rust, bool> == std::is_same_v<Cpp, bool> &&
                   (any_sign || std::is_signed_v<Rust> == std::is_signed_v<Cpp>);
        } else {
            return std::is_same_v<Rust, Cpp>;
        }
    }
};
template <class Rust, class Cpp> constexpr bool fits = Fits<std::remove_cv_t<Rust>, std::remove_cv_t<Cpp>>::get();

template <class Rust, class Cpp, std::size_t Length> struct Fits<Rust[Length], Cpp[Length]> {
    static constexpr bool get() { return fits<Rust, Cpp>; }
};

template <class Rust, class Cpp>
constexpr bool pointee_fits = fits<Rust, Cpp> || (std::is_void_v<Cpp> && fits<Rust, std::uint8_t>);

template <class Rust, class Cpp> struct Fits<Rust*, Cpp*> {
    static constexpr bool get() { return pointee_fits<Rust, Cpp> && std::is_const_v<Rust> == std::is_const_v<Cpp>; }
};

// Whether a missing or extra `const` is all that is wrong, which has a message of its own.
template <class Rust, class Cpp> constexpr bool only_const_differs = false;
template <class Rust, class Cpp>
constexpr bool only_const_differs<Rust*, Cpp*> = pointee_fits<Rust, Cpp> && !fits<Rust*, Cpp*>;

template <int Line, class Rust, class Cpp> constexpr bool same_const = check<Line, !only_const_differs<Rust, Cpp>, Cpp>;
template <int Line, class Rust, class Cpp>
constexpr bool same_type = check<Line, std::is_same_v<Cpp, Absent> || fits<Rust, Cpp> || only_const_differs<Rust, Cpp>, Cpp>;
template <int Line, class Rust, class Cpp> constexpr bool same_value = check<Line, fits<Rust, Cpp>, Cpp>;
template <int Line, class Cpp> constexpr bool writable = check<Line, !std::is_const_v<Cpp>, Cpp>;
template <class Address> using Target = std::remove_pointer_t<Address>;

// Picks the overload whose parameters are as declared, in either spelling of 64-bit integers. Failing that it takes a
// lone function as it is, so that the checks can say what differs.
template <int Preference> struct Rank : Rank<Preference - 1> {};
template <> struct Rank<0> {};
template <class Declared, class Respelled> struct Overload {
    static Declared pick(Declared, Rank<2>);
    static Respelled pick(Respelled, Rank<1>);
    template <class... Parameters> static auto pick(void (*)(Parameters...), Rank<0>) -> void (*)(Parameters...);
};

template <std::size_t Index, class... Types> struct Nth {
    using Type = Absent;
};
template <class First, class... Rest> struct Nth<0, First, Rest...> {
    using Type = First;
};
template <std::size_t Index, class First, class... Rest> struct Nth<Index, First, Rest...> : Nth<Index - 1, Rest...> {};

// With the wrong number of parameters each one is `Absent`, so that only the count is reported.
template <class Kernel, std::size_t Declared> struct Signature;
template <class... Parameters, std::size_t Declared> struct Signature<void (*)(Parameters...), Declared> {
    static constexpr std::size_t count = sizeof...(Parameters);
    template <std::size_t Index> using At = typename Nth<count == Declared ? Index : count, Parameters...>::Type;
};
template <class Kernel, std::size_t Declared> constexpr std::size_t count_of = Signature<Kernel, Declared>::count;
template <class Kernel, std::size_t Declared, std::size_t Index>
using Parameter = typename Signature<Kernel, Declared>::template At<Index>;

template <class T> T value_of();

} // namespace cuda_safe_bridge
