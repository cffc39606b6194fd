#include <algorithm>
#include <array>
#include <string>

#include "ops/support.hpp"

namespace frit {

using namespace ops;

namespace {

/// One character for each axis: its letter, or for the axes under an ellipsis 1, 2, ... from the last.
using Labels = std::string;

struct Term {
  Tensor tensor;
  Labels labels;
};

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }
bool is_letter(char label) { return (label >= 'a' && label <= 'z') || (label >= 'A' && label <= 'Z'); }

/// Those of `labels` that `others` has, or else lacks.
Labels filter(Labels labels, const Labels& others, bool present) {
  std::erase_if(labels, [&](char label) { return has(others, label) != present; });
  return labels;
}

class Einsum {
 public:
  Einsum(std::string_view equation, const std::vector<Tensor>& operands)
      : equation_(equation), dtype_(common_type("einsum", operands)) {
    sizes_.fill(1);
    std::string text(equation);
    std::erase(text, ' ');
    const std::size_t arrow = text.find("->");
    std::string_view inputs = std::string_view(text).substr(0, arrow);
    const auto count = static_cast<std::size_t>(std::count(inputs.begin(), inputs.end(), ',')) + 1;
    if (count != operands.size()) refuse("it names ", count, " operands, but there are ", operands.size());
    for (const Tensor& operand : operands) {
      const std::string_view subscript = inputs.substr(0, inputs.find(','));
      inputs.remove_prefix(std::min(subscript.size() + 1, inputs.size()));
      add_operand(subscript, operand);
    }
    output_ = arrow == std::string::npos ? implied_output() : parse(text.substr(arrow + 2), unnamed_axes_);
    check_output();
  }

  Tensor compute() {
    for (Term& term : terms_) term = without_repeats(without_broadcasts(term));
    while (terms_.size() > 1) contract_cheapest_pair();
    const Term result = summed(terms_[0], output_);
    return astype(arranged(result, output_), dtype_);
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... reason) const {
    fail(ErrorKind::value, "einsum: cannot compute '", equation_, "': ", reason...);
  }

  std::int64_t& size(char label) { return sizes_[static_cast<unsigned char>(label)]; }

  Shape shape_of(const Labels& labels) {
    Shape shape;
    for (const char label : labels) shape.push_back(size(label));
    return shape;
  }

  Labels parse(std::string_view subscript, int unnamed_axes) const {
    Labels labels;
    const std::size_t dots = subscript.find("...");
    for (std::size_t i = 0; i < subscript.size(); ++i) {
      if (i == dots) {
        for (int axis = unnamed_axes; axis > 0; --axis) labels += static_cast<char>(axis);
        i += 2;
      } else if (is_letter(subscript[i])) {
        labels += subscript[i];
      } else {
        refuse("'", subscript[i], "' is not a letter");
      }
    }
    return labels;
  }

  void add_operand(std::string_view subscript, const Tensor& operand) {
    const int unnamed =
        operand.ndim() - static_cast<int>(std::count_if(subscript.begin(), subscript.end(), is_letter));
    const Labels labels = parse(subscript, unnamed);
    if (labels.size() != operand.shape().size())
      refuse("'", subscript, "' does not match the shape ", operand.shape());
    unnamed_axes_ = std::max(unnamed_axes_, unnamed);
    for (int axis = 0; axis < operand.ndim(); ++axis) {
      const char label = labels[axis];
      const std::int64_t given = operand.shape(axis);
      if (size(label) == 1) size(label) = given;
      if ((given != 1 && given != size(label)) || given != operand.shape()[labels.find(label)]) {
        refuse("the sizes along '", is_letter(label) ? Labels(1, label) : "...", "' differ, at ",
               operand.shape());
      }
    }
    terms_.push_back({astype(operand, dtype_), labels});
    all_labels_ += labels;
  }

  /// The ellipsis, and then the letters that occur once, in order.
  Labels implied_output() const {
    Labels once;
    for (const char label : all_labels_) {
      if (is_letter(label) && all_labels_.find(label) == all_labels_.rfind(label)) once += label;
    }
    std::sort(once.begin(), once.end());
    return parse("...", unnamed_axes_) + once;
  }

  void check_output() const {
    for (const char label : output_) {
      if (!has(all_labels_, label)) refuse("no operand has '", label, "'");
      if (output_.find(label) != output_.rfind(label)) refuse("the output has '", label, "' twice");
    }
    if (unnamed_axes_ > 0 && !has(output_, 1)) refuse("the output lacks the operands' ellipsis");
  }

  /// `term` without its axes of size 1 that another operand has longer.
  Term without_broadcasts(const Term& term) {
    Labels labels;
    for (int axis = 0; axis < term.tensor.ndim(); ++axis) {
      if (term.tensor.shape(axis) == size(term.labels[axis])) labels += term.labels[axis];
    }
    return {reshape(term.tensor, shape_of(labels)), labels};
  }

  /// `term` with the diagonal of each repeated label.
  Term without_repeats(Term term) {
    for (const char label : Labels(term.labels)) {
      while (term.labels.find(label) != term.labels.rfind(label)) {
        const int first = static_cast<int>(term.labels.find(label));
        const int last = static_cast<int>(term.labels.rfind(label));
        term.labels.erase(last, 1).erase(first, 1) += label;
        Shape shape = shape_of(term.labels);
        shape.back() *= size(label);
        const Tensor squares = reshape(moveaxis(term.tensor, {first, last}, {-2, -1}), shape);
        term.tensor = slice(squares, -1, {.step = size(label) + 1});
      }
    }
    return term;
  }

  static std::vector<int> axes_of(const Term& term, const Labels& labels) {
    std::vector<int> axes;
    for (const char label : labels) axes.push_back(static_cast<int>(term.labels.find(label)));
    return axes;
  }

  static Tensor arranged(const Term& term, const Labels& labels) {
    return permute_dims(term.tensor, axes_of(term, labels));
  }

  /// Half types stay wide from their first sum to the end, so that they round once.
  DType wide_type() const { return dtype_.is_float() ? dtype_.accumulator() : dtype_; }

  /// `term` summed over the labels that are not `needed`.
  Term summed(const Term& term, const Labels& needed) const {
    const std::vector<int> axes = axes_of(term, filter(term.labels, needed, false));
    if (axes.empty()) return term;
    return {sum(term.tensor, axes, false, wide_type()), filter(term.labels, needed, true)};
  }

  /// The labels that the output, or a term other than these two, has.
  Labels needed_beyond(std::size_t first, std::size_t second) const {
    Labels needed = output_;
    for (std::size_t i = 0; i < terms_.size(); ++i) {
      if (i != first && i != second) needed += terms_[i].labels;
    }
    return needed;
  }

  Term contract(const Term& first, const Term& second, const Labels& needed) {
    const Term a = summed(first, needed + second.labels);
    const Term b = summed(second, needed + first.labels);
    const Labels shared = filter(a.labels, b.labels, true);
    const Labels batch = filter(shared, needed, true);
    const Labels inner = filter(shared, needed, false);
    const Labels rows = filter(a.labels, shared, false);
    const Labels columns = filter(b.labels, shared, false);
    const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
      return reshape(
          arranged(term, batch + down + across),
          {element_count(shape_of(batch)), element_count(shape_of(down)), element_count(shape_of(across))});
    };
    const Tensor left = matrices(a, rows, inner);
    const Tensor right = matrices(b, inner, columns);
    const Tensor product =
        inner.empty() ? astype(left, wide_type()) * right : matmul(left, right, wide_type());
    const Labels labels = batch + rows + columns;
    return {reshape(product, shape_of(labels)), labels};
  }

  /// Replaces the two terms whose product is smallest.
  void contract_cheapest_pair() {
    std::pair<std::size_t, std::size_t> best{0, 1};
    double least = std::numeric_limits<double>::infinity();
    for (std::size_t second = 1; second < terms_.size(); ++second) {
      for (std::size_t first = 0; first < second; ++first) {
        const Labels both = terms_[first].labels + filter(terms_[second].labels, terms_[first].labels, false);
        double elements = 1;
        for (const char label : filter(both, needed_beyond(first, second), true))
          elements *= static_cast<double>(size(label));
        if (elements < least) best = {first, second};
        least = std::min(least, elements);
      }
    }
    const auto [first, second] = best;
    terms_[first] = contract(terms_[first], terms_[second], needed_beyond(first, second));
    terms_.erase(terms_.begin() + static_cast<std::ptrdiff_t>(second));
  }

  std::string_view equation_;
  DType dtype_;
  std::vector<Term> terms_;
  Labels all_labels_;
  Labels output_;
  std::array<std::int64_t, 128> sizes_{};
  int unnamed_axes_ = 0;
};

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  return Einsum(equation, operands).compute();
}

}  // namespace frit
