// All that the C++ written by cupyx.jit needs. CuPy's own headers for it take NVRTC over a second for each kernel.

#ifndef CHECK  // the tests' emulator defines this, and so checks every index
#define CHECK(condition)
#endif

// Python's tuples. They serve as indices, shapes and results.
namespace STD {
template <class... Items> struct tuple;
template <class A> struct tuple<A> { A first; };
template <class A, class B> struct tuple<A, B> { A first; B second; };
template <class A, class B, class C> struct tuple<A, B, C> { A first; B second; C third; };
template <class A, class B> using pair = tuple<A, B>;
template <class... Items> __device__ tuple<Items...> make_tuple(Items... items) { return {items...}; }
template <class A, class B> __device__ pair<A, B> make_pair(A a, B b) { return {a, b}; }
template <int i, class Tuple> __device__ auto get(Tuple items) {
  if constexpr (i == 0) return items.first;
  else if constexpr (i == 1) return items.second;
  else return items.third;
}
}

// Python's //, for operands that are not negative.
template <class Integer> __device__ Integer _floor_divide(Integer a, Integer b) { return a / b; }

// A row-major array. Offsets within a row are 32-bit, which takes fewer instructions.
template <class T, int ndim> struct Array {
  T* data;
  long long rows;
  int planes, width;  // both are 1 where the array lacks that axis

  __device__ T& at(long long row, int plane, int column) const {
    CHECK(0 <= row && row < rows && 0 <= plane && plane < planes && 0 <= column && column < width);
    CHECK((unsigned long long)data % alignof(T) == 0);
    return data[row * (planes * width) + (plane * width + column)];
  }
  __device__ T& operator[](long long row) const { return at(row, 0, 0); }
  template <class Index> __device__ T& _indexing(Index index) const {
    if constexpr (ndim == 2) return at(index.first, 0, index.second);
    else return at(index.first, index.second, index.third);
  }
  __device__ auto get_shape() const {
    if constexpr (ndim == 1) return STD::make_tuple(rows);
    else if constexpr (ndim == 2) return STD::make_tuple(rows, (long long)width);
    else return STD::make_tuple(rows, (long long)planes, (long long)width);
  }
};

// Neighbouring columns that one 16-byte instruction loads or stores. A number converts to a pack of copies of itself.
template <class T> struct alignas(16) Pack {
  static constexpr int LANES = 16 / sizeof(T);
  T lanes[LANES];

  Pack() = default;
  __device__ Pack(T value) { for (int i = 0; i < LANES; i++) lanes[i] = value; }
  __device__ Pack operator+(Pack b) const { for (int i = 0; i < LANES; i++) b.lanes[i] = lanes[i] + b.lanes[i]; return b; }
  __device__ Pack operator-(Pack b) const { for (int i = 0; i < LANES; i++) b.lanes[i] = lanes[i] - b.lanes[i]; return b; }
  __device__ Pack operator*(Pack b) const { for (int i = 0; i < LANES; i++) b.lanes[i] = lanes[i] * b.lanes[i]; return b; }
};
