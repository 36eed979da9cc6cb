// What the output of cupyx.jit needs from CUDA and from CuPy's headers, for fake_gpu.py.
#include <stddef.h>
#define __global__
#define __device__
#define NAN __builtin_nanf("")
#define isnan __builtin_isnan
#define powf __builtin_powf
#define pow __builtin_pow

static struct { unsigned x, y; } threadIdx, blockIdx, blockDim;
static int strays;

template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a > b ? a : b; }
static long long _floor_divide(long long x, long long y) { return y == 0 ? 0 : x / y - ((x < 0) != (y < 0) && x % y); }
static float exp(float x) { return __builtin_expf(x); }
static float log(float x) { return __builtin_logf(x); }
static double exp(double x) { return __builtin_exp(x); }
static double log(double x) { return __builtin_log(x); }

namespace STD {
template <class... T> struct tuple {};
template <class H, class... T> struct tuple<H, T...> { H head; tuple<T...> tail; };
template <class A, class B> using pair = tuple<A, B>;
inline tuple<> make_tuple() { return {}; }
template <class H, class... T> tuple<H, T...> make_tuple(H head, T... tail) { return {head, make_tuple(tail...)}; }
template <class A, class B> pair<A, B> make_pair(A a, B b) { return make_tuple(a, b); }
template <int i, class T> auto get(T t) {
  if constexpr (i == 0) return t.head; else return get<i - 1>(t.tail);
}
}

template <class T, int ndim, bool, bool> struct CArray {
  char* data;
  ptrdiff_t shape[ndim], strides[ndim];

  template <int axis = 0, class Index> T& _indexing(Index index, ptrdiff_t offset = 0) {
    static T nowhere;
    if constexpr (axis == ndim) return *(T*)(data + offset);
    else if (index.head < 0 || index.head >= shape[axis]) return strays = 1, nowhere;
    else return _indexing<axis + 1>(index.tail, offset + index.head * strides[axis]);
  }
  T& operator[](ptrdiff_t i) { return _indexing(STD::make_tuple(i)); }
  auto get_shape() {
    if constexpr (ndim == 1) return STD::make_tuple(shape[0]);
    else if constexpr (ndim == 2) return STD::make_tuple(shape[0], shape[1]);
    else return STD::make_tuple(shape[0], shape[1], shape[2]);
  }
};
