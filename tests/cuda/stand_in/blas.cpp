// A stand-in for cuBLASLt's matmul. It is built against the real header, so the constants and structures that
// frit declares for itself are held to it. It refuses what the documentation rules out.

#include <cublasLt.h>

#include <cstring>
#include <map>

#include "driver.hpp"

namespace {

using stand_in::Gpu;

struct Attributes {
  std::int64_t get(int attribute, std::int64_t otherwise = 0) const {
    return values.contains(attribute) ? values.at(attribute) : otherwise;
  }
  std::map<int, std::int64_t> values;
  int type = 0, compute = 0;
  std::int64_t rows = 0, columns = 0, leading = 0;
};

constexpr std::uint64_t the_algorithm = 0xA160;

const Attributes& of(const void* descriptor) { return *static_cast<const Attributes*>(descriptor); }

template <class Handle>
cublasStatus_t create(Handle* handle, const Attributes& attributes) {
  *handle = reinterpret_cast<Handle>(new Attributes(attributes));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t destroy(const void* descriptor) {
  delete &of(descriptor);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set(void* descriptor, int attribute, const void* value, std::size_t bytes,
                   const std::map<int, std::size_t>& sizes) {
  if (!sizes.contains(attribute) || sizes.at(attribute) != bytes) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(&(static_cast<Attributes*>(descriptor)->values[attribute] = 0), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

struct Matrix {
  Attributes layout;
  const void* first;
  bool transposed;

  std::int64_t rows() const { return transposed ? layout.columns : layout.rows; }
  std::int64_t columns() const { return transposed ? layout.rows : layout.columns; }
  std::int64_t batches() const { return layout.get(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1); }
  int bytes() const { return layout.type == CUDA_R_64F ? 8 : layout.type == CUDA_R_32F ? 4 : 2; }

  std::byte* at(std::int64_t batch, std::int64_t row, std::int64_t column) const {
    if (transposed) std::swap(row, column);
    const std::int64_t index =
        batch * layout.get(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET) + column * layout.leading + row;
    return static_cast<std::byte*>(const_cast<void*>(first)) + index * bytes();
  }

  bool is_valid(const Gpu& gpu) const {
    const std::byte* last = at(batches() - 1, rows() - 1, columns() - 1);
    return layout.leading >= layout.rows && reinterpret_cast<std::uintptr_t>(first) % 16 == 0 &&
           gpu.memory.contains(first, last + bytes() - at(0, 0, 0));
  }

  template <class Visit>
  void visit(std::byte* place, const Visit& visit) const {
    switch (layout.type) {
      case CUDA_R_64F: return visit(*reinterpret_cast<double*>(place));
      case CUDA_R_32F: return visit(*reinterpret_cast<float*>(place));
      case CUDA_R_16F: return visit(*reinterpret_cast<__half*>(place));
      default: return visit(*reinterpret_cast<__nv_bfloat16*>(place));
    }
  }

  double read(std::int64_t batch, std::int64_t row, std::int64_t column) const {
    double value = 0;
    visit(at(batch, row, column), [&](const auto& element) { value = static_cast<double>(element); });
    return value;
  }
};

void multiply(const Matrix& a, const Matrix& b, const Matrix& d, double alpha) {
  for (std::int64_t cell = 0; cell < d.batches() * d.rows() * d.columns(); ++cell) {
    const std::int64_t row = cell % d.rows(), column = cell / d.rows() % d.columns(),
                       batch = cell / d.rows() / d.columns();
    double sum = 0;
    for (std::int64_t k = 0; k < a.columns(); ++k) sum += a.read(batch, row, k) * b.read(batch, k, column);
    d.visit(d.at(batch, row, column),
            [&]<class Element>(Element& element) { element = static_cast<Element>(alpha * sum); });
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): the
// library's.
cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  const auto status = stand_in::in_context(__func__, [&](Gpu& gpu) {
    *handle = reinterpret_cast<cublasLtHandle_t>(&gpu);
    return stand_in::success;
  });
  return status == stand_in::success ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* made, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  const bool is_single = compute == CUBLAS_COMPUTE_32F || compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  if (is_single ? scale != CUDA_R_32F : compute != CUBLAS_COMPUTE_64F || scale != CUDA_R_64F)
    return CUBLAS_STATUS_NOT_SUPPORTED;
  return create(made, {.type = scale, .compute = compute});
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* made, cudaDataType type, std::uint64_t rows,
                                          std::uint64_t columns, std::int64_t leading) {
  if (type != CUDA_R_64F && type != CUDA_R_32F && type != CUDA_R_16F && type != CUDA_R_16BF)
    return CUBLAS_STATUS_NOT_SUPPORTED;
  return create(made, {.type = type,
                       .rows = static_cast<std::int64_t>(rows),
                       .columns = static_cast<std::int64_t>(columns),
                       .leading = leading});
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* made) { return create(made, {}); }
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t product) { return destroy(product); }
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return destroy(layout); }
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return destroy(preference);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t product,
                                              cublasLtMatmulDescAttributes_t attribute, const void* value,
                                              std::size_t bytes) {
  return set(product, attribute, value, bytes,
             {{CUBLASLT_MATMUL_DESC_TRANSA, 4}, {CUBLASLT_MATMUL_DESC_TRANSB, 4}});
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void* value,
                                                std::size_t bytes) {
  return set(layout, attribute, value, bytes,
             {{CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 4}, {CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 8}});
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, std::size_t bytes) {
  return set(preference, attribute, value, bytes,
             {{CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 8},
              {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 4},
              {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 4},
              {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 4},
              {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 4},
              {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 4}});
}

// Its one algorithm keeps wide sums and takes 16-byte lines, and is offered only to a caller who asks for
// that.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t /*product*/,
                                              cublasLtMatrixLayout_t /*a*/, cublasLtMatrixLayout_t /*b*/,
                                              cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t /*d*/,
                                              cublasLtMatmulPreference_t preference, int /*wanted*/,
                                              cublasLtMatmulHeuristicResult_t* results, int* count) {
  const bool fits = of(preference).get(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) ==
                        CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE &&
                    of(preference).get(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES) == 16;
  *results = {.algo = {{the_algorithm}}};
  *count = fits ? 1 : 0;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t product, const void* alpha,
                              const void* first, cublasLtMatrixLayout_t first_layout, const void* second,
                              cublasLtMatrixLayout_t second_layout, const void* beta, const void* /*c*/,
                              cublasLtMatrixLayout_t /*c_layout*/, void* result,
                              cublasLtMatrixLayout_t result_layout, const cublasLtMatmulAlgo_t* algorithm,
                              void* workspace, std::size_t workspace_bytes, cudaStream_t stream) {
  const Matrix a{of(first_layout), first, of(product).get(CUBLASLT_MATMUL_DESC_TRANSA) == CUBLAS_OP_T};
  const Matrix b{of(second_layout), second, of(product).get(CUBLASLT_MATMUL_DESC_TRANSB) == CUBLAS_OP_T};
  const Matrix d{of(result_layout), result, false};
  const auto factor = [&](const void* number) {
    return of(product).type == CUDA_R_64F ? *static_cast<const double*>(number)
                                          : *static_cast<const float*>(number);
  };
  const auto status = stand_in::in_stream(__func__, reinterpret_cast<Gpu*>(stream), [&](Gpu& gpu) {
    if (static_cast<void*>(handle) != &gpu || algorithm->data[0] != the_algorithm || factor(beta) != 0 ||
        a.columns() != b.rows() || a.rows() != d.rows() || b.columns() != d.columns() ||
        a.batches() != d.batches() || b.batches() != d.batches() || !a.is_valid(gpu) || !b.is_valid(gpu) ||
        !d.is_valid(gpu) || !gpu.memory.contains(workspace, workspace_bytes)) {
      return stand_in::refuse(stand_in::invalid_value, "a matmul's arguments do not fit together");
    }
    gpu.queue.emplace_back([=, scale = factor(alpha)] {
      multiply(a, b, d, scale);
      return stand_in::success;
    });
    return stand_in::success;
  });
  return status == stand_in::success ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
