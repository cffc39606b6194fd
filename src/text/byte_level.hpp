#pragma once

#include <cstdint>
#include <string>
#include <string_view>

/// A byte-level vocabulary spells each of the 256 bytes as one printable character.
namespace frit::tokenizer {

/// The spelling of `bytes`.
std::string spell_bytes(std::string_view bytes);

/// Appends the bytes that `spelling` stands for, or `spelling` itself if it has other characters.
void append_spelled_bytes(std::string_view spelling, std::string& bytes);

}  // namespace frit::tokenizer
