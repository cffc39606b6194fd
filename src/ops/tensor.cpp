#include "frit/tensor.hpp"

#include "ops/support.hpp"

namespace frit {

using namespace ops;

void Tensor::fail_empty() {
  fail(ErrorKind::value, "the tensor is an empty handle: it was never given a value, or has been moved from");
}

DType Tensor::dtype() const { return detail::node_of(*this)->dtype(); }
Device Tensor::device() const { return detail::node_of(*this)->device; }
const Shape& Tensor::shape() const { return detail::node_of(*this)->shape(); }
std::int64_t Tensor::shape(int axis) const { return shape()[check_axis("shape", axis, ndim())]; }
int Tensor::ndim() const { return static_cast<int>(shape().size()); }
std::int64_t Tensor::size() const { return element_count(shape()); }
Tensor Tensor::mT() const { return matrix_transpose(*this); }

Tensor Tensor::T() const {
  if (ndim() != 2) fail(ErrorKind::value, "T: ", shape(), " is not a matrix; use mT or permute_dims");
  return mT();
}

Tensor Tensor::operator[](const Index& index) const& { return get({&index, 1}); }
Tensor Tensor::operator[](std::initializer_list<Index> indices) const& { return get(indices); }
Selection Tensor::operator[](const Index& index) & { return {*this, {&index, 1}}; }
Selection Tensor::operator[](std::initializer_list<Index> indices) & { return {*this, indices}; }

void Tensor::set(std::initializer_list<Index> indices, const Operand& value) & {
  set(std::span<const Index>(indices), value);
}

Selection::Selection(Tensor& whole, std::span<const Index> indices)
    : Tensor(whole.get(indices)), whole_(&whole), indices_(indices.begin(), indices.end()) {}

void Selection::operator=(const Operand& value) && { whole_->set(indices_, value); }
void Selection::operator+=(const Operand& value) && { whole_->set(indices_, *this + value); }
void Selection::operator-=(const Operand& value) && { whole_->set(indices_, *this - value); }
void Selection::operator*=(const Operand& value) && { whole_->set(indices_, *this * value); }
void Selection::operator/=(const Operand& value) && { whole_->set(indices_, *this / value); }

Selection& Selection::operator=(const Tensor& value) & {
  Tensor::operator=(value);
  return *this;
}

}  // namespace frit
