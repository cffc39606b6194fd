#pragma once

#include <array>

#include "shader/c_like.hpp"

/// What the dialects with C's pointers share: CUDA, HIP, OpenCL C and Metal.
namespace frit::shader {

/// The types that their preludes define. A 16-bit float is held as its bits. f64 is the last.
inline constexpr auto c_types = std::to_array<TypeName>({
    {bool_, "bool", "$0"},
    {int8, "i8", "i8($0)"},
    {int16, "i16", "i16($0)"},
    {int32, "i32", "$0"},
    {int64, "i64", "i64($0)"},
    {uint8, "u8", "u8($0)"},
    {uint16, "u16", "u16($0)"},
    {uint32, "u32", "$0U"},
    {uint64, "u64", "u64($0U)"},
    {float16, "u16", "u16($0)"},
    {bfloat16, "u16", "u16($0)"},
    {float32, "f32", "$0f"},
    {float64, "f64", "$0"},
});

/// As "buffer0" or "size3".
std::string parameter_name(const kernel::Parameter& parameter);

/// The instruction that names each of a kernel's parameters.
std::vector<kernel::Id> parameter_instructions(const kernel::Kernel& kernel);

/// What stands before a type to say which memory it lies in, each with a space after it.
struct AddressSpaces {
  std::string_view buffer;
  std::string_view shared;
  std::string_view array;
  std::string_view table;

  /// That of a pointer. One that is chosen at run time must stay in one kind of memory.
  std::string_view of(const Printer& printer, kernel::Id pointer) const;
};

/// Whether a buffer parameter may be a restricted pointer. Accesses through one may be moved across a
/// barrier, so only what holds still is one.
inline bool can_restrict(const Printer& printer, kernel::Id parameter) {
  return !printer.is_written(parameter);
}

/// The pointer to the first element of a load, a store or an atomic, as a sum without parentheses.
std::string access_address(const Printer& printer, const kernel::Instruction& access);

/// The elements of a `table`, in braces.
std::string table_initializer(const Printer& printer, const kernel::Instruction& table);

/// Prints an `atomic` as a call of `function` with its address and its value.
void print_atomic_call(Printer& printer, kernel::Id id, std::string_view function);

/// Declares and binds all `shared` arrays, private arrays and tables, for a language that wants them in a
/// kernel's outermost block.
void declare_arrays(Printer& printer, const AddressSpaces& spaces);

/// Prints an instruction that makes a pointer from another, and says whether it was one. The arrays and
/// tables themselves count as printed.
bool print_derived_pointer(Printer& printer, kernel::Id id, const AddressSpaces& spaces);

/// The definition that `print_packed_access` needs, in C++.
inline constexpr std::string_view pack_template =
    "template <class T, int Count> struct alignas(sizeof(T) * Count) Pack { T lane[Count]; };\n";

/// Prints an aligned load or store of a vector, and says whether the instruction was one.
bool print_packed_access(Printer& printer, kernel::Id id, const AddressSpaces& spaces);

/// Defines the struct `name` with a member for each parameter, in order and each in a 64-bit word of its
/// own. A buffer has one only `with_offsets`, for the byte where it starts. Gives the number of members, and
/// prints nothing if that is 0.
int define_words(Printer& printer, std::string_view name, bool with_offsets);

}  // namespace frit::shader
