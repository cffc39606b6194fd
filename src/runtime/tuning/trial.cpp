#include "runtime/tuning/trial.hpp"

#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "frit/detail/message.hpp"
#include "frit/scalar.hpp"
#include "frit/settings.hpp"
#include "lower/lower.hpp"
#include "runtime/commands.hpp"

namespace frit::runtime::tuning {
namespace {

using lower::Access;
using lower::Fusion;
using lower::Step;
using lower::Term;

constexpr double shortest_sample_seconds = 1e-3;

// Adds an access that writes the result to buffer 0, in row-major order.
void add_result(Fusion& fusion, DType dtype) {
  const int rank = fusion.form.rank();
  Access access{0, dtype, {}, static_cast<int>(fusion.sizes.size())};
  fusion.sizes.push_back(0);
  for (int axis = 0; axis < rank; ++axis) {
    access.steps.push_back(axis == rank - 1 ? Step::one : Step::any);
    fusion.sizes.push_back(fusion.points(axis + 1, rank));
  }
  fusion.sizes.push_back(0);
  fusion.form.accesses.push_back(access);
}

// Adds an operand of `source`, in a buffer of its own that starts at its lowest element.
int add_operand(Fusion& fusion, const Fusion& source, const Access& original) {
  Access access = original;
  access.buffer = static_cast<int>(fusion.form.accesses.size());
  access.first_size = static_cast<int>(fusion.sizes.size());
  fusion.sizes.insert(fusion.sizes.end(), source.sizes.begin() + original.first_size,
                      source.sizes.begin() + original.extent(original.rank()));
  std::int64_t& offset = fusion.sizes[access.offset()];
  offset = 0;
  for (int axis = 0; axis < access.rank(); ++axis) {
    offset += std::max<std::int64_t>(-fusion.sizes[access.stride(axis)], 0) *
              (fusion.sizes[access.extent(axis)] - 1);
  }
  fusion.form.accesses.push_back(access);
  return access.buffer;
}

std::int64_t elements_spanned(const Fusion& fusion, const Access& operand) {
  std::int64_t count = 1;
  for (int axis = 0; axis < operand.rank(); ++axis) {
    count += std::abs(fusion.sizes[operand.stride(axis)]) * (fusion.sizes[operand.extent(axis)] - 1);
  }
  return count;
}

// Without its epilogue a fusion reads no indices, so any data is safe for it.
Fusion without_epilogue(const Fusion& source) {
  Fusion fusion = source;
  lower::Form& form = fusion.form;
  lower::Heavy& heavy = form.heavy.value();
  form.accesses.clear();
  form.terms.clear();
  fusion.sizes.resize(form.rank());
  add_result(fusion, heavy.dtype);
  for (int& operand : heavy.operands) {
    if (operand >= 0) operand = add_operand(fusion, source, source.form.accesses[operand]);
  }
  for (int& term : heavy.terms) {
    const auto number = static_cast<int>(form.terms.size());
    form.terms.push_back({Term::Kind::scalar, {}, source.form.terms[term].dtype, {}, -1, number});
    term = number;
  }
  form.stores = {{static_cast<int>(form.terms.size()), 0}};
  form.terms.push_back({Term::Kind::heavy, {}, heavy.dtype});
  form.buffer_count = static_cast<int>(form.accesses.size());
  if (!fusion.alignments.empty())
    fusion.alignments.assign(form.buffer_count, graph::ProgramInput::best_alignment);
  return fusion;
}

// Only attention has 0-d inputs: its scale, and how many keys are in use.
std::uint64_t made_up_scalar(const Fusion& fusion, DType dtype) {
  const Access& keys = fusion.form.accesses[fusion.form.heavy.value().operands[1]];
  const Scalar value = dtype.is_float() ? Scalar(0.125) : Scalar(fusion.sizes[keys.extent(keys.rank() - 2)]);
  std::uint64_t bits = 0;
  value.store(&bits, dtype);
  return bits;
}

// A run of random elements, repeated. Its length is prime, so no two rows of a usual matrix are alike.
std::vector<std::byte> made_up_elements(DType dtype, std::int64_t count, std::minstd_rand& random) {
  constexpr std::int64_t period = 65521;
  const std::int64_t size = dtype.size_in_bytes();
  std::vector<std::byte> bytes(count * size);
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (std::int64_t i = 0; i < std::min(count, period); ++i) {
    const Scalar value = dtype.is_float() ? Scalar(uniform(random)) : Scalar(random() % 256);
    value.store(&bytes[i * size], dtype);
  }
  for (std::int64_t i = period; i < count; i += period) {
    std::memcpy(&bytes[i * size], bytes.data(), std::min(period, count - i) * size);
  }
  return bytes;
}

// Bytes from 0x20 to 0x3F make scales that are finite, small and normal, wherever a format has them.
void tame_scales(std::span<std::byte> blocks) {
  for (std::byte& byte : blocks) byte = (byte & std::byte{0x1F}) | std::byte{0x20};
}

// Another order of summing, or Winograd's transforms, lose some of the last bits of a sum. A result that is
// narrower than its sums may only be rounded the other way.
bool agrees(DType dtype, std::span<const std::byte> result, std::span<const std::byte> expected) {
  if (std::ranges::equal(result, expected)) return true;
  if (!dtype.is_float()) return false;
  const double tolerance = std::max(std::ldexp(1.0, 9 - dtype.accumulator().facts().digits),
                                    std::ldexp(1.0, 2 - dtype.matmul_precision().facts().digits));
  double largest = 0, worst = 0;
  for (std::size_t at = 0; at < expected.size(); at += dtype.size_in_bytes()) {
    const auto value = Scalar::load(&expected[at], dtype).to<double>();
    const double error = std::abs(Scalar::load(&result[at], dtype).to<double>() - value);
    if (std::isnan(error)) return false;
    largest = std::max(largest, std::abs(value));
    worst = std::max(worst, error);
  }
  return worst <= tolerance * largest;
}

/// One candidate, compiled and bound.
struct Runner {
  device::KernelBackend& backend;
  device::CommandList commands;
  std::vector<std::shared_ptr<graph::Buffer>> buffers;
  std::vector<std::uint64_t> scalars;

  double seconds_for(int runs) const {
    std::vector<device::BoundBuffer> bound;
    for (const auto& buffer : buffers) bound.push_back({buffer.get(), 0});
    const Clock::time_point start = Clock::now();
    for (int run = 0; run < runs; ++run) backend.run(commands, {bound, scalars});
    backend.synchronize();
    return std::chrono::duration<double>(Clock::now() - start).count();
  }
};

}  // namespace

Trial::Trial(device::KernelBackend& backend, const Fusion& fusion)
    : backend_(backend), fusion_(without_epilogue(fusion)) {
  const lower::Form& form = fusion_.form;
  buffers_.push_back(backend.allocate(fusion_.parallel_points() * form.accesses[0].dtype.size_in_bytes()));
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): each trial is to see the same data.
  for (const Access& operand : std::span(form.accesses).subspan(1)) {
    std::vector<std::byte> bytes =
        made_up_elements(operand.dtype, elements_spanned(fusion_, operand), random);
    if (form.heavy.value().primitive == graph::Primitive::quantized_matmul && operand.dtype == uint8)
      tame_scales(bytes);
    buffers_.push_back(backend.allocate(bytes.size()));
    backend.upload(*buffers_.back(), bytes);
  }
  for (const Term& term : form.terms) {
    if (term.kind == Term::Kind::scalar) scalars_.push_back(made_up_scalar(fusion_, term.dtype));
  }
}

Subject::Outline Trial::outline(const Answers& answers) {
  Answerer answerer(answers);
  Fusion fusion = fusion_;
  fusion.choices = &answerer;
  std::string launches;
  for (const lower::KernelLaunch& launch : lower::lower(fusion, backend_.target(), thread_count()).launches) {
    launches += detail::text('\n', launch.variant, ' ', launch.tasks);
    for (const std::int64_t size : launch.sizes) launches += detail::text(' ', size);
  }
  return {launches, answerer.questions()};
}

Subject::Timer Trial::prepare(const Answers& answers) {
  Answerer answerer(answers);
  schedule::Stage stage{fusion_, std::vector<int>(buffers_.size()), std::vector<int>(scalars_.size())};
  stage.fusion.choices = &answerer;
  std::iota(stage.buffers.begin(), stage.buffers.end(), 0);
  std::iota(stage.scalars.begin(), stage.scalars.end(), 0);
  schedule::Schedule schedule{{std::move(stage)}, std::vector<std::int64_t>(buffers_.size())};
  const auto runner = std::make_shared<Runner>(
      Runner{backend_, std::move(make_commands(backend_, schedule, thread_count())[0]), buffers_, scalars_});
  for (const std::int64_t bytes : std::span(schedule.slot_bytes).subspan(buffers_.size())) {
    runner->buffers.push_back(backend_.allocate(bytes));
  }

  // These bits are a NaN, so an element that is never written cannot pass for the last candidate's.
  std::vector<std::byte> result(fusion_.parallel_points() * fusion_.form.accesses[0].dtype.size_in_bytes(),
                                std::byte{0xFF});
  backend_.upload(*buffers_[0], result);
  runner->seconds_for(1);
  backend_.download(*buffers_[0], 0, result);
  if (!agrees_with_first(std::move(result))) return nullptr;

  int runs = 1;
  while (runner->seconds_for(runs) < shortest_sample_seconds) runs *= 2;
  return [runner, runs] { return runner->seconds_for(runs) / runs; };
}

bool Trial::agrees_with_first(std::vector<std::byte> result) {
  if (!first_result_.empty()) return agrees(fusion_.form.accesses[0].dtype, result, first_result_);
  first_result_ = std::move(result);
  return true;
}

}  // namespace frit::runtime::tuning
