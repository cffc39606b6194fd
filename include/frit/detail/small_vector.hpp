#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <span>
#include <type_traits>
#include <vector>

namespace frit::detail {

/// A vector of plain values that allocates only past `Inline` of them.
template <class T, std::size_t Inline>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() = default;
  SmallVector(std::initializer_list<T> values) { assign(values.begin(), values.size()); }
  SmallVector(std::span<const T> values) { assign(values.data(), values.size()); }
  SmallVector(const std::vector<T>& values) { assign(values.data(), values.size()); }
  SmallVector(const SmallVector& other) { assign(other.data_, other.size_); }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  ~SmallVector() { release(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) assign(other.data_, other.size_);
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      release();
      take(other);
    }
    return *this;
  }

  /// `count` copies of `value`.
  static SmallVector filled(std::size_t count, T value) {
    SmallVector result;
    result.resize(count, value);
    return result;
  }

  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  T* data() noexcept { return data_; }
  const T* data() const noexcept { return data_; }
  T* begin() noexcept { return data_; }
  T* end() noexcept { return data_ + size_; }
  const T* begin() const noexcept { return data_; }
  const T* end() const noexcept { return data_ + size_; }
  T& operator[](std::size_t i) noexcept { return data_[i]; }
  const T& operator[](std::size_t i) const noexcept { return data_[i]; }
  T& back() noexcept { return data_[size_ - 1]; }
  const T& back() const noexcept { return data_[size_ - 1]; }

  void clear() noexcept { size_ = 0; }
  void pop_back() noexcept { --size_; }
  void push_back(T value) {
    if (size_ == capacity_) grow(std::size_t{2} * capacity_);
    data_[size_++] = value;
  }
  void resize(std::size_t count, T value = T{}) {
    while (size_ < count) push_back(value);
    size_ = static_cast<std::uint32_t>(count);
  }
  void insert(const T* position, T value) {
    const std::ptrdiff_t at = position - data_;
    push_back(value);
    for (std::ptrdiff_t i = std::ptrdiff_t{size_} - 1; i > at; --i) data_[i] = data_[i - 1];
    data_[at] = value;
  }
  void erase(const T* position) noexcept {
    for (T* at = data_ + (position - data_); at + 1 != end(); ++at) *at = at[1];
    --size_;
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) noexcept {
    if (a.size_ != b.size_) return false;
    for (std::size_t i = 0; i < a.size_; ++i) {
      if (!(a[i] == b[i])) return false;
    }
    return true;
  }

 private:
  void assign(const T* values, std::size_t count) {
    size_ = 0;
    if (count > capacity_) grow(count);
    for (std::size_t i = 0; i < count; ++i) data_[i] = values[i];
    size_ = static_cast<std::uint32_t>(count);
  }
  [[gnu::noinline]] void grow(std::size_t capacity) {
    T* larger = new T[capacity];
    for (std::size_t i = 0; i < size_; ++i) larger[i] = data_[i];
    release();
    data_ = larger;
    capacity_ = static_cast<std::uint32_t>(capacity);
  }
  void take(SmallVector& other) noexcept {
    std::memcpy(static_cast<void*>(inline_), static_cast<const void*>(other.inline_), sizeof(inline_));
    data_ = other.data_ == other.inline_ ? inline_ : other.data_;
    size_ = other.size_;
    capacity_ = other.capacity_;
    other.data_ = other.inline_;
    other.size_ = 0;
    other.capacity_ = Inline;
  }
  void release() noexcept {
    if (data_ != inline_) delete[] data_;
  }

  T* data_ = inline_;
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = Inline;
  T inline_[Inline] = {};
};

}  // namespace frit::detail
