// What the generated checks are written with. It comes before the user's file, out of reach of that file's macros.
#ifdef __CUDACC_RTC__
// NVRTC has no standard library.
namespace std {
using ::ptrdiff_t;
using ::size_t;
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
} // namespace std
#define CUDA_SAFE_OFFSET(type, field) __INTADDR__(&((type*)0)->field)
#else
#include <cstddef>
#include <cstdint>
#define CUDA_SAFE_OFFSET(type, field) offsetof(type, field)
#endif

namespace cuda_safe_bridge {

template <class T> struct Is {
    using Type = T;
};
template <class T, class Other> constexpr bool same = false;
template <class T> constexpr bool same<T, T> = true;
template <class T, class... List> constexpr bool among = (same<T, List> || ...);
template <class T> constexpr bool is_const = same<T, const T>;
template <class T>
constexpr bool is_integer = among<T, bool, char, signed char, unsigned char, short, unsigned short, int, unsigned, long,
                                  unsigned long, long long, unsigned long long, wchar_t, char16_t, char32_t>;

template <class T> struct Unqualified : Is<T> {};
template <class T> struct Unqualified<const volatile T> : Is<T> {};
template <class T> using Plain = typename Unqualified<const volatile T>::Type;
// A host launcher may take a value by `const` reference. This does not share `Is`, since nvcc's messages spell a type as
// a template first saw it, which would turn the user's `int` into our `int32_t`.
template <class T> struct ByValue {
    using Type = T;
};
template <class T> struct ByValue<const T&> : ByValue<T> {};
template <class T> struct Pointee;
template <class T> struct Pointee<T*> : Is<T> {};
template <class Address> using Target = typename Pointee<Address>::Type;

template <class T, std::size_t Length> using Array = T[Length];
// A pointer that may or may not be to `const`, and the two types that it can be.
template <class T> struct ToEither {};
template <class T> using ToConst = const T*;
template <class T> using ToMutable = T*;
template <long long Value> struct Number {};
struct Absent {};

// The compiler names the arguments of a failed instance, which tells the build step the check's line and what it found.
template <int Line, class Found> struct Mismatch {
    static_assert(Line < 0, "a declaration in kernels! does not match the C++");
};
template <bool Passes, class Failure> struct Outcome : Is<Absent> {};
template <class Failure> struct Outcome<false, Failure> : Is<Failure> {};
template <int Line, bool Passes, class Found>
constexpr bool check = sizeof(typename Outcome<Passes, Mismatch<Line, Found>>::Type) != 0;
template <int Line, long long Rust, long long Cpp> constexpr bool equal = check<Line, Rust == Cpp, Number<Cpp>>;

// Whether `T` is like `std::complex<Part>`.
template <class T, class Part, class = Part> constexpr bool is_complex = false;
template <class T, class Part>
constexpr bool is_complex<T, Part, Plain<decltype(static_cast<const T*>(nullptr)->imag())>> =
    sizeof(T) == 2 * sizeof(Part);

// Whether Rust's type can stand for C++'s. Integers go by size and sign, since `long` and `long long` are one to Rust.
template <class Rust, class Cpp> struct Fits {
    static constexpr bool get() {
        if constexpr (is_integer<Rust> && (__is_enum(Cpp) || same<Cpp, char>)) {
            return sizeof(Rust) == sizeof(Cpp) && !same<Rust, bool>;
        } else if constexpr (is_integer<Rust> && is_integer<Cpp>) {
            return sizeof(Rust) == sizeof(Cpp) && same<Rust, bool> == same<Cpp, bool> &&
                   (Rust(-1) > Rust(0)) == (Cpp(-1) > Cpp(0));
        } else if constexpr (among<Rust, ::float2, ::double2>) {
            return same<Rust, Cpp> || is_complex<Cpp, decltype(Rust::x)>;
        } else {
            return same<Rust, Cpp>;
        }
    }
};
template <class Rust, class Cpp> constexpr bool fits = Fits<Plain<Rust>, Plain<Cpp>>::get();

template <class Rust, class Cpp, std::size_t Length> struct Fits<Rust[Length], Cpp[Length]> {
    static constexpr bool get() { return fits<Rust, Cpp>; }
};

template <class Rust, class Cpp>
constexpr bool pointee_fits = fits<Rust, Cpp> || (same<Plain<Cpp>, void> && fits<Rust, std::uint8_t>);

template <class Rust, class Cpp> struct Fits<Rust*, Cpp*> {
    static constexpr bool get() { return pointee_fits<Rust, Cpp> && is_const<Rust> == is_const<Cpp>; }
};

template <class Rust, class Cpp> struct Fits<ToEither<Rust>, Cpp*> {
    static constexpr bool get() { return fits<Rust, Cpp>; }
};

// Whether a missing or extra `const` is all that is wrong, which has a message of its own.
template <class Rust, class Cpp> constexpr bool only_const_differs = false;
template <class Rust, class Cpp>
constexpr bool only_const_differs<Rust*, Cpp*> = pointee_fits<Rust, Cpp> && !fits<Rust*, Cpp*>;

template <int Line, class Rust, class Cpp> constexpr bool same_const = check<Line, !only_const_differs<Rust, Cpp>, Cpp>;
template <int Line, class Rust, class Cpp>
constexpr bool same_type = check<Line, same<Cpp, Absent> || fits<Rust, Cpp> || only_const_differs<Rust, Cpp>, Cpp>;
template <int Line, class Rust, class Cpp> constexpr bool same_value = check<Line, fits<Rust, Cpp>, Cpp>;
template <int Line, class Cpp> constexpr bool writable = check<Line, !is_const<Cpp>, Cpp>;

// Picks the first of the candidates that an overload has as its type. Failing that it takes a lone function as it is, so
// that the checks can say what differs.
template <int Preference> struct Rank : Rank<Preference - 1> {};
template <> struct Rank<0> {};
template <class... Candidates> struct Overload {
    template <class T, class... Parameters> static auto pick(T (*)(Parameters...), Rank<0>) -> T (*)(Parameters...);
};
template <class First, class... Rest> struct Overload<First, Rest...> : Overload<Rest...> {
    using Overload<Rest...>::pick;
    static First pick(First, Rank<sizeof...(Rest) + 1>);
};

template <std::size_t Index, class... Types> struct Nth : Is<Absent> {};
template <class First, class... Rest> struct Nth<0, First, Rest...> : ByValue<First> {};
template <std::size_t Index, class First, class... Rest> struct Nth<Index, First, Rest...> : Nth<Index - 1, Rest...> {};

// With the wrong number of parameters each one is `Absent`, so that only the count is reported.
template <class Kernel, std::size_t Declared> struct Signature;
template <class T, class... Parameters, std::size_t Declared> struct Signature<T (*)(Parameters...), Declared> {
    static constexpr std::size_t count = sizeof...(Parameters);
    template <std::size_t Index> using At = typename Nth<count == Declared ? Index : count, Parameters...>::Type;
};
template <class Kernel, std::size_t Declared> constexpr std::size_t count_of = Signature<Kernel, Declared>::count;
template <class Kernel, std::size_t Declared, std::size_t Index>
using Parameter = typename Signature<Kernel, Declared>::template At<Index>;

template <class T> T value_of();

} // namespace cuda_safe_bridge
