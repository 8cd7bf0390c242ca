// The wrappers that host code from nvcc calls in place of some of the runtime's functions and the sanitizer's hooks.
#pragma once

namespace ptx {
extern "C" {
void cudaSimCalledFrom(Line) noexcept;
void cudaSimPerThread(bool) noexcept;
void cudaSimHostAccess(u64 address, Class, Line) noexcept;
}
}  // namespace ptx

// The runtime looks up the line of this address if a report needs it.
#define PTX_CALLER ptx::Line{(const char*)__builtin_return_address(0), ~0u}

#define PTX_HOST_ACCESS(name, how) \
    extern "C" void name(ptx::u64 address) { ptx::cudaSimHostAccess(address, ptx::Class::how, PTX_CALLER); }

// No function that is wrapped takes a float, or more words than these.
#define PTX_WORDS(type) type a, type b, type c, type d, type e, type f, type g, type h, type i, type j, type k, type l, type m, type n

#define PTX_HOST_CALL(name, function, is_reported, is_per_thread) \
    extern "C" int function(PTX_WORDS(ptx::u64)); \
    extern "C" int name(PTX_WORDS(ptx::u64)) { \
        if (is_reported) ptx::cudaSimCalledFrom(PTX_CALLER); \
        if (is_per_thread) ptx::cudaSimPerThread(true); \
        const int status = function(PTX_WORDS()); \
        if (is_per_thread) ptx::cudaSimPerThread(false); \
        return status; \
    }
