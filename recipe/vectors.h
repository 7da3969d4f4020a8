// Vectors of 16 floats where the CPU has AVX-512 VNNI, and of 8 for AVX2.
#include <immintrin.h>

#include <cstdint>
#include <cstring>

#ifdef __AVX512VNNI__
constexpr long LANES = 16, BLOCK = 4;  // Six rows of BLOCK vectors fill three quarters of the registers.
constexpr float ZERO = 128;  // The code that stands for an input of 0.
#else
constexpr long LANES = 8, BLOCK = 2;
constexpr float ZERO = 64;  // AVX2 adds two products in 16 bits, so inputs get only seven.
#endif

using Vec = float __attribute__((vector_size(4 * LANES)));
using Ints = int32_t __attribute__((vector_size(4 * LANES)));

static Vec load(const float* from) {
  Vec value;
  std::memcpy(&value, from, sizeof value);
  return value;
}
static void store(float* to, Vec value) { std::memcpy(to, &value, sizeof value); }
static Vec all(float value) { return value - Vec{}; }
static Vec larger(Vec a, Vec b) { return a > b ? a : b; }
static Vec magnitude(Vec x) { return Vec(Ints(x) & INT32_MAX); }

static Ints lane_numbers() {
  Ints numbers;
  for (int i = 0; i < LANES; i++) numbers[i] = i;
  return numbers;
}

// Each lane changes places with the one `apart` lanes away, which is a power of two.
static Vec swapped(Vec x, int apart) { return __builtin_shuffle(x, lane_numbers() ^ apart); }

static float largest_of(Vec x) {
  for (int apart = 1; apart < LANES; apart *= 2) x = larger(x, swapped(x, apart));
  return x[0];
}

static float sum_of(Vec x) {
  for (int apart = 1; apart < LANES; apart *= 2) x += swapped(x, apart);
  return x[0];
}

// The Hadamard transform of one vector, not normalised.
static Vec hadamard(Vec x) {
  for (int apart = 1; apart < LANES; apart *= 2) x = swapped(x, apart) + ((lane_numbers() & apart) ? -x : x);
  return x;
}

// For x <= 0.
static Vec exponential(Vec x) {
  x = larger(x, all(-60.f));
  Ints whole = __builtin_convertvector(x * 1.44269504f - 0.5f, Ints);
  Vec r = x - __builtin_convertvector(whole, Vec) * 0.693147181f;
  Vec series = 1.f + r * (1.f + r * (0.5f + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120)))));
  return series * Vec((whole + 127) << 23);
}

// Adds to each sum the products of four unsigned bytes with four signed ones.
// GCC's intrinsics would copy each sum at each step.
static void add_products(Ints& sums, Ints codes, Ints weights) {
#ifdef __AVX512VNNI__
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(codes), "v"(weights));
#else
  static const Ints ones = Ints{} + 0x10001;
  Ints pairs;
  asm("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
      : "+x"(sums), "=&x"(pairs)
      : "x"(codes), "x"(weights), "m"(ones));
#endif
}
