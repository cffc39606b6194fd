#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frit/gguf.hpp"
#include "io/stored_tensor.hpp"

/// A GGUF file is its magic, a u32 version, u64 counts of tensors and of metadata, the metadata, a header for
/// each tensor, and their data, each at a multiple of the alignment. A string is a u64 length and its bytes.
/// A tensor's sizes are listed from its last axis to its first.
namespace frit::io {

inline constexpr std::string_view gguf_magic = "GGUF";
inline constexpr int max_gguf_nesting = 16;

/// One of ggml's tensor types that frit has.
struct GgufType {
  std::uint32_t number;
  std::string_view name;
  DType dtype;
  std::optional<std::uint32_t> file_type = {};  ///< The `general.file_type` of a model that is mostly this.
};

// clang-format off
inline constexpr auto gguf_types = std::to_array<GgufType>({
    {0, "F32", float32, 0}, {1, "F16", float16, 1}, {30, "BF16", bfloat16, 32}, {28, "F64", float64},
    {24, "I8", int8}, {25, "I16", int16}, {26, "I32", int32}, {27, "I64", int64},
    {2, "Q4_0", q4_0, 2}, {3, "Q4_1", q4_1, 3}, {6, "Q5_0", q5_0, 8}, {7, "Q5_1", q5_1, 9}, {8, "Q8_0", q8_0, 7},
    {12, "Q4_K", q4_k, 14}, {13, "Q5_K", q5_k, 16}, {14, "Q6_K", q6_k, 18}, {39, "MXFP4", mxfp4, 38},
    {0, "F32", DType::flex32},  // For writing alone: reading finds the first row.
});
// clang-format on

/// Null if GGUF cannot hold `dtype`.
const GgufType* find_gguf_type(DType dtype);
/// What `general.alignment` says, or else the default. Errors name `path`.
std::uint64_t gguf_alignment(const gguf::Metadata& metadata, const std::string& path);

/// What `content` holds, with every size and offset checked. It reads the header alone.
FileContent read_gguf(std::string_view content, const std::string& path);
/// The same without the tensors.
gguf::Metadata read_gguf_metadata(std::string_view content, const std::string& path);

void write_gguf(const std::string& path, std::vector<PendingTensor> tensors, const gguf::Metadata& metadata);

}  // namespace frit::io
