#pragma once

#include <array>

#include "lower/gpu/templates/attention.hpp"

/// The gradient of attention, whose contract is in lower/cpu/attention_backward.cpp. Nothing is kept from the
/// forward pass and nothing is added atomically, so each launch computes the scores again. A workgroup *owns*
/// a block of queries or of keys, which are the rows of its scores, and steps through the *other* side.
namespace frit::lower::gpu::templates {

/// What a launch computes. The first leaves for each query what the rest need of its softmax.
enum class Phase : std::uint8_t { statistics, queries, keys, values, keys_and_values };

/// The result's three stretches of rows.
enum class Gradient : std::uint8_t { queries, keys, values };

struct BackwardVariant {
  /// `step` is how many of the other side a workgroup takes at a time.
  BackwardVariant(const Attention& attention, LaunchPlan& plan, Phase launched, int buffer, int rows,
                  int step, std::int64_t parts);

  Phase phase;
  int statistics_buffer;
  int columns;
  HeadVariant block;
};

/// Adds the buffer that `Phase::statistics` fills, and gives its number.
int add_statistics(Attention& attention);

/// Rows of one of the inputs.
struct InputRows {
  int input;  ///< Its place among the node's.
  OperandView array;
  Value first;
  Value count;  ///< i32.
};

/// One thread's share of a step, in row-major order.
struct ScoreCells {
  std::vector<Value> rows, columns;  ///< i32 places in the block.
  /// The products of queries and keys, and of cotangents and values. They become the weights, and the scores'
  /// gradients.
  std::vector<Value> weights, slopes;
};

class BackwardTemplate : protected HeadTemplate {
 protected:
  using Exponential = Value (*)(Value);

  BackwardTemplate(const Form& form, const Target& target, const BackwardVariant& variant, int threads,
                   int resident, Exponential exponential);

  /// What this launch sums, which is nothing for the statistics.
  std::vector<Gradient> gradients() const;
  /// The side of the product that gives the scores, and then of the one that gives the slopes.
  std::array<InputRows, 2> own_rows();
  std::array<InputRows, 2> other_rows(Value first);
  /// Which of `other_rows` a gradient is a sum of.
  static int summed_side(Gradient gradient) { return gradient == Gradient::values ? 1 : 0; }

  /// Comes before the steps. `rows` are the thread's.
  void start(const std::vector<Value>& rows);
  /// Turns the products of the step from `first` on into weights and slopes, or adds them to the statistics.
  void pull(ScoreCells& cells, Value first);
  /// Ends `Phase::statistics`. `span` threads share each row. For `room`, see `combine_neighbours`.
  void store_statistics(const std::vector<Value>& rows, int span, Value room);
  /// Runs the epilogue on `width` columns of a gradient. `room` must be idle, and is so again afterwards.
  void finish_gradient(Gradient gradient, std::vector<Run> runs, int width, Value first_column, Value room);

  Value begin_, end_;  ///< i64: what this block meets of the other side.

 private:
  struct Running {
    Variable maximum, total, slopes;
  };

  bool owns_queries() const { return variant_.phase <= Phase::queries; }
  std::array<InputRows, 2> rows_of(bool of_queries, Value first, Value count);
  Value other_count(Value first) const { return clamp_count(end_ - first, variant_.columns); }
  Value statistics_at(Value first_query, Value query);
  void mask_scores(ScoreCells& cells, Value first);
  void add_to_statistics(const ScoreCells& cells);

  const BackwardVariant& variant_;
  Exponential exponential_;
  Value first_own_;
  Value own_count_;  // Of the rows that are in use, and at least 1 if there is any step.
  std::vector<Running> running_;
  std::vector<Value> own_statistics_;
};

/// Gives false, and adds nothing, where it does not apply.
bool plan_core_attention_backward(Attention& attention);
void plan_thread_attention_backward(Attention& attention);

}  // namespace frit::lower::gpu::templates
