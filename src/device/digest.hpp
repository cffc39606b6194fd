#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace frit::device {

/// A cryptographic hash: equal digests mean equal contents.
using Digest = std::array<std::uint8_t, 20>;

/// BLAKE2b (RFC 7693) with a 160-bit result.
Digest digest(std::string_view bytes);

std::string to_hex(const Digest& digest);

}  // namespace frit::device
