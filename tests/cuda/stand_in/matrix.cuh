// The matrix instructions and asynchronous copies of PTX, for the host. Whatever is asynchronous happens as
// late as PTX allows, and what it touches in between is poisoned or watched, so a missing wait shows.

#pragma once

template <class T, int Count>
struct Pack;

namespace ptx {

enum class Of { f16, bf16, i8, flex32 };

namespace model {

using Byte = unsigned char;
using Descriptor = unsigned long long;
using stand_in::lane;

inline constexpr int most_threads = 512;

inline void require(bool holds, const char* rule) {
  if (!holds) stand_in::machine->fail(rule);
}

inline unsigned shared_address(const Byte* pointer) {
  require(pointer >= shared_memory && pointer < shared_memory + stand_in::most_shared_bytes,
          "an address is outside shared memory");
  require((pointer - shared_memory) % 16 == 0, "a shared address is not a multiple of 16");
  return pointer - shared_memory;
}

/// One thread's unfinished work, in the groups that it has committed.
template <class Work>
struct Queue {
  static constexpr unsigned room = 64;

  Work& add() {
    require(added - done < room, "too much is in flight for the model");
    groups[added % room] = committed;
    return items[added++ % room];
  }

  void await(unsigned pending) {
    while (done != added && committed - groups[done % room] > pending) items[done++ % room].finish();
  }

  Work items[room];
  unsigned groups[room];
  unsigned added, done, committed;
};

struct Copy {
  void finish() const {
    __builtin_memset(to, 0, 16);
    __builtin_memcpy(to, from, bytes);
  }

  Byte* to;
  const Byte* from;
  int bytes;
};

/// The 32 bytes of depth of one row of a, or one column of b.
struct Line {
  unsigned words[8];
};

constexpr int bits_of(Of element) { return element == Of::i8 ? 8 : element == Of::flex32 ? 32 : 16; }

// Kernels are compiled without optimisation, and this is where their time goes.
#pragma GCC push_options
#pragma GCC optimize("O1")

/// A line's elements as floats, which hold each exactly.
struct Numbers {
  Numbers(Of element, const Line& line) : count(256 / bits_of(element)) {
    const int bits = 256 / count;
    for (int i = 0; i < count; ++i) {
      const unsigned high = line.words[i * bits / 32] >> i * bits % 32 << (32 - bits);
      values[i] = element == Of::f16  ? from_f16(high >> 16)
                  : element == Of::i8 ? float(int(high) >> 24)
                                      : __uint_as_float(high & 0xFFFFE000);
    }
  }

  int count;
  float values[32];
};

/// Adds two rows times one column to the first and the third of `sums`.
inline void add_products(Of element, void* sums, const Numbers* rows, const Numbers& column) {
  for (int row = 0; row < 2; ++row) {
    double total = 0;
    for (int i = 0; i < column.count; ++i) total += double(rows[row].values[i]) * column.values[i];
    if (element == Of::i8) {
      static_cast<unsigned*>(sums)[2 * row] += unsigned(int(total));
    } else {
      static_cast<float*>(sums)[2 * row] += total;
    }
  }
}

/// Row or column number `place` of a tile with the 128-byte swizzle, which acts on the bits of the address.
inline Line tile_line(Descriptor tile, bool by_depth, int place) {
  const unsigned start = (tile & 0x3FFF) << 4;
  const unsigned leading = (tile >> 16 & 0x3FFF) << 4;
  const unsigned stride = (tile >> 32 & 0x3FFF) << 4;
  Line line = {};
  for (unsigned half = 0; half < 16; ++half) {
    unsigned address = by_depth ? place / 64 * leading + place % 64 * 2 + half / 8 * stride + half % 8 * 128
                                : place / 8 * stride + place % 8 * 128 + half * 2;
    address += start;
    address ^= (address >> 7 & 7) << 4;
    line.words[half / 2] |= (shared_memory[address] | unsigned(shared_memory[address + 1]) << 8)
                            << half % 2 * 16;
  }
  return line;
}

#pragma GCC pop_options

/// The thread's two rows of the warp's fragment of a.
inline void gather_rows(Line* rows, unsigned a0, unsigned a1, unsigned a2, unsigned a3) {
  const auto all = stand_in::exchange(Line{{a0, a1, a2, a3}});
  for (int word = 0; word < 16; ++word) {
    rows[word / 8].words[word % 8] = all[lane() / 4 * 4 + word % 4].words[word % 8 / 4 * 2 + word / 8];
  }
}

struct Product {
  static int own_row(int which) { return threadIdx.x % 128 / 32 * 16 + lane() / 4 + 8 * which; }

  /// Of this thread's share of the tiles. The four warps' shares cover them.
  unsigned fingerprint() const {
    unsigned hash = 0;
    const auto mix = [&](const Line& line) {
      for (const unsigned word : line.words) hash = hash * 31 + word;
    };
    if (a != 0) mix(tile_line(a, a_by_depth, own_row(lane() % 2)));
    for (int column = threadIdx.x % 128; column < columns; column += 128)
      mix(tile_line(b, b_by_depth, column));
    return hash;
  }

  void finish() const {
    require(fingerprint() == at_start, "a tile changes while it is being multiplied");
    const Numbers left[2] = {{element, rows[0]}, {element, rows[1]}};
    if (!keep) __builtin_memset(sums, 0, 2 * columns);
    for (int j = 0; j < columns / 4; ++j) {
      const Line column = tile_line(b, b_by_depth, j / 2 * 8 + lane() % 4 * 2 + j % 2);
      add_products(element, static_cast<unsigned*>(sums) + j / 2 * 4 + j % 2, left, {element, column});
    }
  }

  Of element;
  int columns;
  bool a_by_depth, b_by_depth, keep;
  void* sums;
  Descriptor a, b;  // `a` is 0 for a fragment.
  Line rows[2];
  unsigned at_start;
};

static Queue<Copy> copies[most_threads];
static Queue<Product> products[most_threads];

inline void start(Product product) {
  require(__CUDA_ARCH__ == 900, "only sm_90a has wgmma");
  product.at_start = product.fingerprint();
  products[threadIdx.x].add() = product;
}

}  // namespace model

inline void copy_async(model::Byte* to, const model::Byte* from, int bytes) {
  model::shared_address(to);
  model::require(bytes >= 0 && bytes <= 16, "a copy is of more than 16 bytes, or fewer than none");
  model::require(reinterpret_cast<unsigned long>(from) % 16 == 0, "a copy's source is not aligned");
  __builtin_memset(to, 0xFF, 16);
  model::copies[threadIdx.x].add() = {to, from, bytes};
}

inline void commit_copies() { ++model::copies[threadIdx.x].committed; }

template <int Pending>
void await_copies() {
  model::copies[threadIdx.x].await(Pending);
}

template <bool Transposed, class Word = unsigned>
Pack<Word, 4> load_fragments(const model::Byte* line) {
  const auto addresses = stand_in::exchange(model::shared_address(line));
  Pack<Word, 4> result = {};
  for (int matrix = 0; matrix < 4; ++matrix) {
    for (int half = 0; half < 2; ++half) {
      const int own = model::lane() / 4;
      const int paired = model::lane() % 4 * 2 + half;
      const auto* row = reinterpret_cast<const unsigned short*>(
          shared_memory + addresses[8 * matrix + (Transposed ? paired : own)]);
      result.lane[matrix] |= Word(row[Transposed ? own : paired]) << 16 * half;
    }
  }
  return result;
}

template <Of Element, class Sum>
void multiply_fragments(Sum* sums, unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0,
                        unsigned b1) {
  model::Line rows[2];
  model::gather_rows(rows, a0, a1, a2, a3);
  const model::Numbers left[2] = {{Element, rows[0]}, {Element, rows[1]}};
  const auto all = stand_in::exchange(model::Line{{b0, b1}});
  for (int j = 0; j < 2; ++j) {
    model::Line column;
    for (int word = 0; word < 8; ++word) {
      column.words[word] = all[(model::lane() % 4 * 2 + j) * 4 + word % 4].words[word / 4];
    }
    model::add_products(Element, sums + j, left, {Element, column});
  }
}

template <model::Descriptor PanelBytes>
model::Descriptor describe_tile(const model::Byte* start) {
  return model::shared_address(start) >> 4 | PanelBytes >> 4 << 16 | 1024ULL >> 4 << 32;
}

inline void publish_tiles() {}
inline void begin_products(void* /*sums*/) {}

template <Of Element, int Columns, bool AByDepth, bool BByDepth>
void multiply_tiles(void* sums, model::Descriptor a, model::Descriptor b, bool keep) {
  model::Product product = {Element, Columns, AByDepth, BByDepth, keep, sums, a, b};
  for (int i = 0; i < 2; ++i) product.rows[i] = model::tile_line(a, AByDepth, product.own_row(i));
  model::start(product);
}

template <Of Element, int Columns, bool AByDepth, bool BByDepth>
void multiply_tiles(void* sums, unsigned a0, unsigned a1, unsigned a2, unsigned a3, model::Descriptor b,
                    bool keep) {
  model::Product product = {Element, Columns, AByDepth, BByDepth, keep, sums, 0, b};
  model::gather_rows(product.rows, a0, a1, a2, a3);
  model::start(product);
}

inline void commit_products() { ++model::products[threadIdx.x].committed; }

template <int Pending>
void await_products(void* /*sums*/) {
  model::products[threadIdx.x].await(Pending);
}

template <Of Element>
unsigned pack_halves(float low, float high) {
  return Element == Of::f16 ? to_f16_pair(low, high) : to_bf16_pair(low, high);
}

inline float quick_exp2(float a) { return a < -126 ? 0 : __builtin_exp2f(a); }
inline float larger_number(float a, float b) { return __builtin_fmaxf(a, b); }

}  // namespace ptx
