// The int8 products of a training step and all that lies between them. fused.py calls it.
// Every array is fp32 and in row order, unless its type says otherwise.
#include <algorithm>
#include <cmath>
#include <vector>

#include "vectors.h"

constexpr long RANK = 16, HEAD = 64, TILE = 24;

static long padded(long count) { return (count + 15) / 16 * 16; }

// A matrix with a step for each axis, so that it can stand for a transpose.
struct Left {
  const float* at;
  long row, column;
};

template <int ROWS, int VECS>
static void block(Left a, const float* b, long b_row, float* c, long c_row, long depth, bool adds) {
  Vec sums[ROWS][VECS];
#pragma GCC unroll 12
  for (int i = 0; i < ROWS; i++)
#pragma GCC unroll 4
    for (int j = 0; j < VECS; j++) sums[i][j] = adds ? load(c + i * c_row + LANES * j) : all(0);
  for (long k = 0; k < depth; k++)
#pragma GCC unroll 12
    for (int i = 0; i < ROWS; i++)
#pragma GCC unroll 4
      for (int j = 0; j < VECS; j++) sums[i][j] += a.at[i * a.row + k * a.column] * load(b + k * b_row + LANES * j);
#pragma GCC unroll 12
  for (int i = 0; i < ROWS; i++)
#pragma GCC unroll 4
    for (int j = 0; j < VECS; j++) store(c + i * c_row + LANES * j, sums[i][j]);
}

template <int ROWS, int VECS>
static void strip(long rows, Left a, const float* b, long b_row, float* c, long c_row, long depth, bool adds) {
  for (; rows >= ROWS; rows -= ROWS, a.at += ROWS * a.row, c += ROWS * c_row)
    block<ROWS, VECS>(a, b, b_row, c, c_row, depth, adds);
  if constexpr (ROWS > 1)
    if (rows) strip<ROWS - 1, VECS>(rows, a, b, b_row, c, c_row, depth, adds);
}

// c = a @ b, or c += a @ b. The number of columns is a multiple of 16.
static void product(long rows, long columns, long depth, Left a, const float* b, long b_row, float* c, long c_row,
                    bool adds) {
  long j = 0;
  for (; j + BLOCK * LANES <= columns; j += BLOCK * LANES)
    strip<6, BLOCK>(rows, a, b + j, b_row, c + j, c_row, depth, adds);
  for (; j + 2 * LANES <= columns; j += 2 * LANES) strip<8, 2>(rows, a, b + j, b_row, c + j, c_row, depth, adds);
  if (j < columns) strip<8, 1>(rows, a, b + j, b_row, c + j, c_row, depth, adds);
}

// The Hadamard transform of 64 values, not normalised. It returns the largest magnitude in each lane.
static Vec turn(const float* from, float* to) {
  constexpr int COUNT = 64 / LANES;
  Vec parts[COUNT], largest = all(0);
#pragma GCC unroll 8
  for (int i = 0; i < COUNT; i++) parts[i] = hadamard(load(from + LANES * i));
#pragma GCC unroll 3
  for (int apart = 1; apart < COUNT; apart *= 2)
#pragma GCC unroll 8
    for (int i = 0; i < COUNT; i++)
      if (!(i & apart)) {
        Vec a = parts[i], b = parts[i + apart];
        parts[i] = a + b;
        parts[i + apart] = a - b;
      }
#pragma GCC unroll 8
  for (int i = 0; i < COUNT; i++) {
    store(to + LANES * i, parts[i]);
    largest = larger(largest, magnitude(parts[i]));
  }
  return largest;
}

// Quantises x (tokens, width) as the package's compiled kernels do.
// With `factor` (width, RANK), also low = x @ factor. With `partner` (tokens, RANK), also grad += partner.T @ x.
extern "C" void quantise(long tokens, long width, const float* x, uint8_t* codes, float* scales, const float* factor,
                         float* low, const float* partner, float* grad) {
  std::vector<float> turned(width);
  for (long first = 0; first < tokens; first += TILE) {
    long rows = std::min(TILE, tokens - first);
    for (long t = first; t < first + rows; t++) {
      Vec largest = all(1e-20f);
      for (long j = 0; j < width; j += 64) largest = larger(largest, turn(x + t * width + j, &turned[j]));
      scales[t] = largest_of(largest) / (ZERO - 1);
      const float gain = 1 / scales[t], *from = turned.data();
      for (long j = 0; j < width; j++) codes[t * width + j] = int32_t(from[j] * gain + (ZERO + 0.5f));
    }
    const float* tile = x + first * width;
    if (factor) product(rows, RANK, width, {tile, width, 1}, factor, RANK, low + first * RANK, RANK, false);
    if (partner) product(RANK, width, rows, {partner + first * RANK, 1, RANK}, tile, width, grad, width, true);
  }
}

// Six tokens' codes times BLOCK vectors of a panel's 64 outputs.
__attribute__((noinline)) static void sum_block(const int32_t* codes, long steps, const Ints* panel, Vec* out) {
  Ints sums[6 * BLOCK] = {};
  for (long k = 0; k < steps; k++) {
    Ints line[BLOCK];
#pragma GCC unroll 4
    for (int j = 0; j < BLOCK; j++) line[j] = panel[64 / LANES * k + j];
#pragma GCC unroll 6
    for (int i = 0; i < 6; i++) {
      Ints word = Ints{} + codes[i * steps + k];
#pragma GCC unroll 4
      for (int j = 0; j < BLOCK; j++) add_products(sums[BLOCK * i + j], word, line[j]);
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < 6 * BLOCK; i++) out[i] = __builtin_convertvector(sums[i], Vec);
}

// y (tokens, width) = the codes times the packed weights. The codes have room for whole blocks of six tokens.
// With `factor` (RANK, width), also y += low @ factor.
extern "C" void multiply(long tokens, long width, long steps, const int32_t* codes, const float* scales,
                         const int32_t* lines, const float* gains, const float* offsets, float* y, const float* low,
                         const float* factor) {
  const long blocks = (tokens + 5) / 6;
  Vec sums[6 * BLOCK];
  for (long column = 0; column < width; column += 64) {
    const int32_t* panel = lines + column * steps;
    for (long block = 0; block < blocks; block++) {
      long first = 6 * block, rows = std::min(6L, tokens - first);
      for (long ahead = 4 * steps * block / blocks; ahead < 4 * steps * (block + 1) / blocks; ahead++)
        _mm_prefetch(panel + 64 * steps + 16 * ahead, _MM_HINT_T1);
      for (long i = 0; i < 4 * rows; i++) __builtin_prefetch(y + (first + i / 4) * width + column + 16 * (i % 4), 1);
      for (long part = 0; part < 64; part += BLOCK * LANES) {
        sum_block(codes + first * steps, steps, (const Ints*)(panel + part), sums);
        for (long i = 0; i < rows; i++)
          for (long j = 0, at = column + part; j < BLOCK; j++, at += LANES)
            store(y + (first + i) * width + at,
                  (sums[BLOCK * i + j] * load(gains + at) + load(offsets + at) * (ZERO / 128)) * scales[first + i]);
      }
      if (factor)
        product(rows, 64, RANK, {low + first * RANK, RANK, 1}, factor + column, width, y + first * width + column,
                width, true);
    }
  }
}

// grad (RANK, width) += low.T @ x.
extern "C" void accumulate(long tokens, long width, const float* low, const float* x, float* grad) {
  for (long first = 0; first < tokens; first += TILE)
    product(RANK, width, std::min(TILE, tokens - first), {low + first * RANK, 1, RANK}, x + first * width, width, grad,
            width, true);
}

// out = gelu(value) * gate for x = (value, gate). With the output's `grad`, out is x's gradient instead.
extern "C" void geglu(long tokens, long width, const float* x, const float* grad, float* out) {
  for (long t = 0; t < tokens; t++)
    for (long j = 0; j < width; j += LANES) {
      Vec value = load(x + 2 * t * width + j), gate = load(x + (2 * t + 1) * width + j);
      // Abramowitz and Stegun's formula 7.1.26 for erf.
      Vec bell = exponential(value * value * -0.5f), s = 1.f / (1.f + 0.231641888f * magnitude(value));
      Vec series = 0.254829592f + s * (-0.284496736f + s * (1.421413741f + s * (-1.453152027f + s * 1.061405429f)));
      Vec tail = 0.5f * s * series * bell;
      Vec below = value > 0 ? 1.f - tail : tail;
      if (!grad) {
        store(out + t * width + j, value * below * gate);
        continue;
      }
      Vec flowing = load(grad + t * width + j);
      store(out + 2 * t * width + j, flowing * gate * (below + value * bell * 0.398942280f));
      store(out + (2 * t + 1) * width + j, flowing * value * below);
    }
}

// A part of a tree: where its tokens lie, its first position, and its parent's index or -1.
struct Node {
  long offset, length, start, parent;
};

// The keys of one part that some queries see, and their first column among the scores.
struct Keys {
  long offset, count, start, column;
};

static void rotate(const float* from, const float* cos, const float* sin, float sign, float scale, float* to) {
  for (long j = 0; j < HEAD / 2; j += LANES) {
    Vec a = load(from + j), b = load(from + HEAD / 2 + j), c = load(cos + j) * scale, s = load(sin + j) * (sign * scale);
    store(to + j, a * c - b * s);
    store(to + HEAD / 2 + j, b * c + a * s);
  }
}

// One query's softmax over the keys in its reach. All other columns become 0.
static void softmax(float* scores, long columns, const std::vector<Keys>& seen, long position, long reach) {
  for (const Keys& keys : seen) {
    long first = std::clamp(position - reach - keys.start, 0L, keys.count);
    long stop = std::clamp(position + reach + 1 - keys.start, first, keys.count);
    std::fill(scores + keys.column, scores + keys.column + first, -INFINITY);
    std::fill(scores + keys.column + stop, scores + keys.column + padded(keys.count), -INFINITY);
  }
  Vec largest = all(-INFINITY), sum = all(0);
  for (long j = 0; j < columns; j += LANES) largest = larger(largest, load(scores + j));
  float top = largest_of(largest);
  for (long j = 0; j < columns; j += LANES) {
    Vec below = load(scores + j) - top;
    Vec weight = below > -30.f ? exponential(below) : all(0);
    store(scores + j, weight);
    sum += weight;
  }
  float share = 1 / sum_of(sum);
  for (long j = 0; j < columns; j += LANES) store(scores + j, load(scores + j) * share);
}

// Turns the gradient of one query's weights into that of its scores.
static void softmax_backward(const float* weights, float* grad, long columns) {
  Vec sum = all(0);
  for (long j = 0; j < columns; j += LANES) sum += load(weights + j) * load(grad + j);
  float mean = sum_of(sum);
  for (long j = 0; j < columns; j += LANES) store(grad + j, load(weights + j) * (load(grad + j) - mean));
}

// Rotary attention over trees, from qkv (tokens, 3, heads, HEAD) to out (tokens, heads, HEAD).
// With the output's `grad`, out is qkv's gradient instead. cos and sin are (tokens, HEAD).
extern "C" void attend(long tokens, long heads, const float* qkv, const float* cos, const float* sin, long node_count,
                       const Node* nodes, long reach, const float* grad, float* out) {
  const long hidden = heads * HEAD, size = tokens * HEAD, wide = (padded(tokens) + 64) | 16;
  const float scale = 1 / std::sqrt(float(HEAD));
  std::vector<float> space(6 * size + (2 * HEAD + 2 * TILE) * wide + 16);
  float* q = (float*)((uintptr_t(space.data()) + 63) / 64 * 64);
  float *k = q + size, *v = k + size, *dq = v + size, *dk = dq + size, *dv = dk + size;
  float *k_t = dv + size, *v_t = k_t + HEAD * wide, *weights = v_t + HEAD * wide, *flow = weights + TILE * wide;
  std::vector<Keys> seen;
  for (long head = 0; head < heads; head++) {
    for (long t = 0; t < tokens; t++) {
      const float* token = qkv + 3 * t * hidden + head * HEAD;
      rotate(token, cos + t * HEAD, sin + t * HEAD, 1, scale, q + t * HEAD);
      rotate(token + hidden, cos + t * HEAD, sin + t * HEAD, 1, 1, k + t * HEAD);
      std::memcpy(v + t * HEAD, token + 2 * hidden, HEAD * sizeof(float));
      for (long d = 0; d < HEAD; d++) k_t[d * wide + t] = k[t * HEAD + d];
      if (grad)
        for (long d = 0; d < HEAD; d++) v_t[d * wide + t] = v[t * HEAD + d];
    }
    if (grad) std::fill(dq, dq + 3 * size, 0.f);
    for (long n = 0; n < node_count; n++)
      for (long first = 0; first < nodes[n].length; first += TILE) {
        long rows = std::min(TILE, nodes[n].length - first), at = nodes[n].offset + first;
        long position = nodes[n].start + first, columns = 0;
        seen.clear();
        for (long part = n; part >= 0; part = nodes[part].parent) {
          long start = std::max(nodes[part].start, position - reach);
          long count = std::min(nodes[part].start + nodes[part].length, position + rows + reach) - start;
          if (count <= 0) continue;
          seen.push_back({nodes[part].offset + start - nodes[part].start, count, start, columns});
          columns += padded(count);
        }
        for (const Keys& keys : seen)
          product(rows, padded(keys.count), HEAD, {q + at * HEAD, HEAD, 1}, k_t + keys.offset, wide,
                  weights + keys.column, wide, false);
        for (long i = 0; i < rows; i++) softmax(weights + i * wide, columns, seen, position + i, reach);
        if (!grad) {
          for (const Keys& keys : seen)
            product(rows, HEAD, keys.count, {weights + keys.column, wide, 1}, v + keys.offset * HEAD, HEAD,
                    out + at * hidden + head * HEAD, hidden, keys.column > 0);
          continue;
        }
        const float* d_out = grad + at * hidden + head * HEAD;
        for (const Keys& keys : seen)
          product(rows, padded(keys.count), HEAD, {d_out, hidden, 1}, v_t + keys.offset, wide, flow + keys.column, wide,
                  false);
        for (long i = 0; i < rows; i++) softmax_backward(weights + i * wide, flow + i * wide, columns);
        for (const Keys& keys : seen) {
          long to = keys.offset * HEAD;
          product(rows, HEAD, keys.count, {flow + keys.column, wide, 1}, k + to, HEAD, dq + at * HEAD, HEAD, true);
          product(keys.count, HEAD, rows, {flow + keys.column, 1, wide}, q + at * HEAD, HEAD, dk + to, HEAD, true);
          product(keys.count, HEAD, rows, {weights + keys.column, 1, wide}, d_out, hidden, dv + to, HEAD, true);
        }
      }
    if (grad)
      for (long t = 0; t < tokens; t++) {
        float* token = out + 3 * t * hidden + head * HEAD;
        rotate(dq + t * HEAD, cos + t * HEAD, sin + t * HEAD, -1, scale, token);
        rotate(dk + t * HEAD, cos + t * HEAD, sin + t * HEAD, -1, 1, token + hidden);
        std::memcpy(token + 2 * hidden, dv + t * HEAD, HEAD * sizeof(float));
      }
  }
}
