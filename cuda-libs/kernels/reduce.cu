// Reductions of a whole array, or of its segments. The operation is chosen at run time, which costs nothing beside the
// loads, and spares the compiler two instances in three.
#include <iterator>
#include <limits>

#include "algorithms.cuh"

#ifndef PLAIN_LOOPS
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <thrust/iterator/transform_iterator.h>
#endif

enum class Reduction { Sum, Min, Max };

namespace {

// Whether `a` wins over `b`. A NaN wins over any number.
template <class T> __host__ __device__ bool beats(Reduction how, T a, T b) {
  return (a != a && b == b) || (how == Reduction::Min ? a < b : a > b);
}

template <class T> struct Combine {
  Reduction how;
  __host__ __device__ T operator()(T a, T b) const {
    return how == Reduction::Sum ? T(Wrapping<T>(a) + Wrapping<T>(b)) : beats(how, b, a) ? b : a;
  }
};

constexpr uint32_t NOWHERE = UINT32_MAX;

template <class T> struct Candidate {
  T value;
  uint32_t index;
};

template <class T> struct CandidateAt {
  const T* input;
  __host__ __device__ Candidate<T> operator()(int index) const { return {input[index], uint32_t(index)}; }
};

// An output iterator that takes candidates and stores their indices. CUB reads the type of its sums from `value_type`.
template <class T> struct IndexSink {
  using value_type = Candidate<T>;
  using reference = IndexSink;
  using pointer = void;
  using difference_type = ptrdiff_t;
  using iterator_category = std::random_access_iterator_tag;
  uint32_t* at;
  __host__ __device__ void operator=(Candidate<T> best) const { *at = best.index; }
  __host__ __device__ IndexSink operator*() const { return *this; }
  __host__ __device__ IndexSink operator[](ptrdiff_t offset) const { return {at + offset}; }
  __host__ __device__ IndexSink operator+(ptrdiff_t offset) const { return {at + offset}; }
  __host__ __device__ IndexSink& operator+=(ptrdiff_t offset) { return at += offset, *this; }
};

// Of equal values the first wins.
template <class T> struct Choose {
  Reduction how;
  __host__ __device__ Candidate<T> operator()(Candidate<T> a, Candidate<T> b) const {
    const Candidate<T> early = a.index < b.index ? a : b, late = a.index < b.index ? b : a;
    return late.index != NOWHERE && beats(how, late.value, early.value) ? late : early;
  }
};

// A segment's start or end. Whatever the offsets hold, a segment runs forwards within the input.
struct Bound {
  const uint32_t* offsets;
  uint32_t n;
  bool is_end;
  __host__ __device__ int operator()(int segment) const {
    const uint32_t start = offsets[segment], end = offsets[segment + is_end], bound = start > end ? start : end;
    return bound < n ? bound : n;
  }
};

#ifdef PLAIN_LOOPS
// Pairwise, so that a float sum loses as little as in a GPU's tree.
template <class Get, class Operation> auto fold(int start, int end, Get get, Operation operation) -> decltype(get(0)) {
  const int middle = start + (end - start) / 2;
  return end - start == 1 ? get(start) : operation(fold(start, middle, get, operation), fold(middle, end, get, operation));
}

template <class Function> auto tabulate(Function function) { return function; }

template <class Input, class Output, class Operation, class Value>
cudaError_t reduce_with(Input input, int n, const uint32_t* offsets, Output output, int segments, Operation operation, Value identity,
                        Scratch, cudaStream_t stream) {
  const auto get = [=](int i) {
    if constexpr (std::is_pointer_v<Input>) return input[i];
    else return input(i);
  };
  return serially(stream, [=] {
    for (int i = 0; i < segments; i++) {
      const int start = offsets ? Bound{offsets, uint32_t(n), false}(i) : 0, end = offsets ? Bound{offsets, uint32_t(n), true}(i) : n;
      output[i] = start == end ? identity : operation(identity, fold(start, end, get, operation));
    }
  });
}
#else
template <class Function> auto tabulate(Function function) {
  return thrust::make_transform_iterator(thrust::counting_iterator<int>(0), function);
}

template <class Input, class Output, class Operation, class Value>
cudaError_t reduce_with(Input input, int n, const uint32_t* offsets, Output output, int segments, Operation operation, Value identity,
                        Scratch scratch, cudaStream_t stream) {
  const auto starts = tabulate(Bound{offsets, uint32_t(n), false}), ends = tabulate(Bound{offsets, uint32_t(n), true});
  return scratch.run([=](void* memory, size_t& bytes) {
    return offsets ? cub::DeviceSegmentedReduce::Reduce(memory, bytes, input, output, segments, starts, ends, operation, identity, stream)
                   : cub::DeviceReduce::Reduce(memory, bytes, input, output, n, operation, identity, stream);
  });
}
#endif

}  // namespace

// Without `offsets` there is one segment, which is the whole input.
template <class T>
cudaError_t reduce(Reduction how, const T* input, int n, const uint32_t* offsets, T* output, int segments, Scratch scratch, cudaStream_t stream) {
  using Limits = std::numeric_limits<T>;
  const T most = Limits::has_infinity ? Limits::infinity() : Limits::max(), least = Limits::has_infinity ? 0 - most : Limits::min();
  const T identity = how == Reduction::Sum ? 0 : how == Reduction::Min ? most : least;
  return reduce_with(input, n, offsets, output, segments, Combine<T>{how}, identity, scratch, stream);
}

// The index of each segment's least or greatest element.
template <class T>
cudaError_t locate(Reduction how, const T* input, int n, const uint32_t* offsets, uint32_t* output, int segments, Scratch scratch, cudaStream_t stream) {
  const Candidate<T> none{0, NOWHERE};
  return reduce_with(tabulate(CandidateAt<T>{input}), n, offsets, IndexSink<T>{output}, segments, Choose<T>{how}, none, scratch, stream);
}
