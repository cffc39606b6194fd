// cuBLASLt's matrices are column-major, so it is asked for the transposed product: b's transpose by a's.

#include "backends/cuda/blas.hpp"

#include <map>
#include <mutex>

#include "backends/cuda/memory.hpp"
#include "device/library_product.hpp"

namespace frit::cuda {
namespace {

namespace product = device::library_product;

// Of the attributes of a product, a layout and a preference; and `CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE`.
constexpr int transposes_first = 3, transposes_second = 4;
constexpr int batch_count = 5, batch_offset = 6;
constexpr int most_workspace = 1, reduction_schemes = 3, first_alignment = 5;
constexpr std::uint32_t sums_stay_wide = 2;

// A `cudaDataType` for the elements and for the factors, and a `cublasComputeType_t`.
struct Codes {
  int element, scale, compute;
};

Codes codes_of(DType dtype) {
  if (dtype == float64) return {1, 1, 70};
  return {dtype == float16 ? 2 : dtype == bfloat16 ? 14 : 0, 0, dtype == DType::flex32 ? 77 : 68};
}

/// `cublasLtMatmulHeuristicResult_t`.
struct Suggestion {
  std::array<std::uint64_t, 8> algorithm;
  std::size_t workspace_bytes;
  int status;
  float waves;
  std::array<int, 4> reserved;
};

// Each function gives 0 for success.
struct Blas {
  using SetAttribute = int (*)(void*, int, const void*, std::size_t);

  void* library;
  device::Symbol find(const char* name) const { return {library, name, oldest_release}; }

  // clang-format off
  int (*create)(void**) = find("cublasLtCreate");
  int (*create_product)(void**, int, int) = find("cublasLtMatmulDescCreate");
  SetAttribute set_product = find("cublasLtMatmulDescSetAttribute");
  int (*destroy_product)(void*) = find("cublasLtMatmulDescDestroy");
  int (*create_layout)(void**, int, std::uint64_t, std::uint64_t, std::int64_t) = find("cublasLtMatrixLayoutCreate");
  SetAttribute set_layout = find("cublasLtMatrixLayoutSetAttribute");
  int (*destroy_layout)(void*) = find("cublasLtMatrixLayoutDestroy");
  int (*create_preference)(void**) = find("cublasLtMatmulPreferenceCreate");
  SetAttribute set_preference = find("cublasLtMatmulPreferenceSetAttribute");
  int (*destroy_preference)(void*) = find("cublasLtMatmulPreferenceDestroy");
  int (*suggest)(void*, void*, void*, void*, void*, void*, void*, int, Suggestion*, int*) =
      find("cublasLtMatmulAlgoGetHeuristic");
  int (*multiply)(void*, void*, const void*, Address, void*, Address, void*, const void*, Address, void*, Address,
                  void*, const void*, Address, std::size_t, Stream) = find("cublasLtMatmul");
  // clang-format on
};

void* blas_library() {
  static void* const library = open_toolkit_library("libcublasLt");
  return library;
}

const Blas& blas() {
  static const Blas instance{blas_library()};
  return instance;
}

void check_blas(int status, std::string_view action) {
  if (status != 0) detail::fail(ErrorKind::device, "cuda: cuBLASLt cannot ", action, " (", status, ')');
}

template <class Number>
void set(Blas::SetAttribute function, void* descriptor, int attribute, Number number) {
  check_blas(function(descriptor, attribute, &number, sizeof number), "describe a matmul");
}

// A handle belongs to the context that was current when it was made, and lives as long.
void* handle_of(const Context& context) {
  static std::mutex mutex;
  static auto* const handles = new std::map<ContextHandle, void*>;
  const std::lock_guard lock(mutex);
  void*& handle = (*handles)[context.handle];
  if (handle == nullptr) check_blas(blas().create(&handle), "start");
  return handle;
}

}  // namespace

bool has_blas() { return blas_library() != nullptr; }

BlasProduct::BlasProduct(const Context& context, const device::Launch& launch)
    : context_(context),
      handle_(handle_of(context)),
      dtype_(static_cast<const BlasCode&>(*launch.kernel).dtype),
      arguments_(launch.arguments),
      product_(describe_product()),
      a_(describe_operand(product::a, number(product::rows), number(product::depth))),
      b_(describe_operand(product::b, number(product::depth), number(product::columns))),
      result_(describe_matrix(number(product::columns), number(product::rows), number(product::columns),
                              number(product::rows) * number(product::columns))) {
  choose_algorithm();
}

BlasProduct::Descriptor BlasProduct::describe_product() const {
  void* made = nullptr;
  check_blas(blas().create_product(&made, codes_of(dtype_).compute, codes_of(dtype_).scale),
             "describe a matmul");
  Descriptor descriptor(made, blas().destroy_product);
  set(blas().set_product, made, transposes_first,
      static_cast<std::int32_t>(number(product::b_is_column_major)));
  set(blas().set_product, made, transposes_second,
      static_cast<std::int32_t>(number(product::a_is_column_major)));
  return descriptor;
}

BlasProduct::Descriptor BlasProduct::describe_matrix(std::int64_t line, std::int64_t lines,
                                                     std::int64_t stride, std::int64_t batch_stride) const {
  void* made = nullptr;
  check_blas(blas().create_layout(&made, codes_of(dtype_).element, line, lines, stride), "describe a matrix");
  Descriptor descriptor(made, blas().destroy_layout);
  set(blas().set_layout, made, batch_count, static_cast<std::int32_t>(number(product::batches)));
  set(blas().set_layout, made, batch_offset, batch_stride);
  return descriptor;
}

BlasProduct::Descriptor BlasProduct::describe_operand(int operand, std::int64_t rows,
                                                      std::int64_t columns) const {
  if (number(operand + product::a_is_column_major) != 0) std::swap(rows, columns);
  return describe_matrix(columns, rows, number(operand + product::a_line_stride),
                         number(operand + product::a_batch_stride));
}

void BlasProduct::choose_algorithm() {
  void* made = nullptr;
  check_blas(blas().create_preference(&made), "describe a matmul");
  const Descriptor preference(made, blas().destroy_preference);
  set(blas().set_preference, made, most_workspace, std::uint64_t{product::workspace_bytes});
  set(blas().set_preference, made, reduction_schemes, sums_stay_wide);
  for (int matrix = 0; matrix < 4; ++matrix)
    set(blas().set_preference, made, first_alignment + matrix, std::uint32_t{product::alignment});
  Suggestion best{};
  int count = 0;
  check_blas(blas().suggest(handle_, product_.get(), b_.get(), a_.get(), result_.get(), result_.get(), made,
                            1, &best, &count),
             "choose an algorithm");
  if (count == 0)
    detail::fail(ErrorKind::device, "cuda: cuBLASLt has no algorithm for a matmul that tuning gave it");
  algorithm_ = best.algorithm;
}

void BlasProduct::run(const device::Bindings& bindings) const {
  const auto start = [&](int buffer) { return address_of(bindings.buffers[number(buffer)]); };
  const auto matrix = [&](int buffer) {
    return start(buffer) + number(buffer + product::a_offset) * dtype_.size_in_bytes();
  };
  static constexpr std::array singles = {0.0F, 1.0F};
  static constexpr std::array doubles = {0.0, 1.0};
  const auto factor = [&](int which) -> const void* {
    if (dtype_ == float64) return &doubles[which];
    return &singles[which];
  };
  const Address result = matrix(product::result);
  check_blas(
      blas().multiply(handle_, product_.get(), factor(1), matrix(product::b), b_.get(), matrix(product::a),
                      a_.get(), factor(0), result, result_.get(), result, result_.get(), algorithm_.data(),
                      start(product::workspace), product::workspace_bytes, context_.stream),
      "multiply");
}

}  // namespace frit::cuda
