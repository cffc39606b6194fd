#include "device/digest.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace frit::device {
namespace {

static_assert(std::endian::native == std::endian::little);

using State = std::array<std::uint64_t, 8>;
constexpr std::size_t block_bytes = 128;

constexpr State initial_state = {0x6A09E667F3BCC908, 0xBB67AE8584CAA73B, 0x3C6EF372FE94F82B,
                                 0xA54FF53A5F1D36F1, 0x510E527FADE682D1, 0x9B05688C2B3E6C1F,
                                 0x1F83D9ABFB41BD6B, 0x5BE0CD19137E2179};

// The order in which each round takes the message's words, a hexadecimal digit each.
constexpr std::array<std::uint64_t, 10> word_orders = {
    0x0123456789ABCDEF, 0xEA489FD61C02B753, 0xB8C052FDAE367194, 0x7931DCBE265A40F8, 0x905724AFE1BC683D,
    0x2C6A0B834D75FE19, 0xC51FED4A0763928B, 0xDB7EC13950F4862A, 0x6FE9B308C2D714A5, 0xA2847615FB9E3CD0};

constexpr std::array<std::array<int, 2>, 2> rotations = {{{32, 24}, {16, 63}}};

void compress(State& state, std::string_view block, std::uint64_t bytes_so_far, bool is_last) {
  std::array<std::uint64_t, 16> words{};
  std::ranges::copy(block, reinterpret_cast<char*>(words.data()));
  std::array<std::uint64_t, 16> work{};
  std::ranges::copy(initial_state, std::ranges::copy(state, work.begin()).out);
  work[12] ^= bytes_so_far;
  if (is_last) work[14] = ~work[14];

  for (std::size_t round = 0; round < 12; ++round) {
    std::uint64_t order = word_orders[round % word_orders.size()];
    // Mixes the four columns of `work`, then its four diagonals.
#pragma GCC unroll 8
    for (std::size_t line = 0; line < 8; ++line) {
      const auto at = [&](std::size_t row) -> std::uint64_t& {
        return work[4 * row + (line + line / 4 * row) % 4];
      };
#pragma GCC unroll 2
      for (const auto& [first, second] : rotations) {
        order = std::rotl(order, 4);
        at(0) += at(1) + words[order % 16];
        at(3) = std::rotr(at(3) ^ at(0), first);
        at(2) += at(3);
        at(1) = std::rotr(at(1) ^ at(2), second);
      }
    }
  }
  for (std::size_t i = 0; i < state.size(); ++i) state[i] ^= work[i] ^ work[i + state.size()];
}

}  // namespace

Digest digest(std::string_view bytes) {
  Digest result{};
  State state = initial_state;
  state[0] ^= 0x01010000 | result.size();  // Sequential hashing, with no key.
  std::size_t done = 0;
  do {
    const std::string_view block = bytes.substr(done, block_bytes);
    done += block.size();
    compress(state, block, done, done == bytes.size());
  } while (done < bytes.size());
  std::memcpy(result.data(), state.data(), result.size());
  return result;
}

std::string to_hex(const Digest& digest) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string result;
  for (const std::uint8_t byte : digest) result += {digits[byte / 16], digits[byte % 16]};
  return result;
}

}  // namespace frit::device
