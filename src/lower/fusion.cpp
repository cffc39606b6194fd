#include "lower/fusion.hpp"

#include <algorithm>

#include "frit/detail/message.hpp"
#include "lower/custom/custom.hpp"
#include "lower/key_bytes.hpp"

namespace frit::lower {
namespace {

template <class T, std::size_t Inline>
void put_list(std::string& bytes, const detail::SmallVector<T, Inline>& list) {
  put(bytes, static_cast<std::uint8_t>(list.size()));
  for (const T& item : list) put(bytes, item);
}

std::string describe(const Fusion& fusion, int number) {
  const Access& access = fusion.form.accesses[number];
  Strides strides;
  for (int axis = 0; axis < access.rank(); ++axis) strides.push_back(fusion.sizes[access.stride(axis)]);
  std::string result = access.buffer < 0 ? "" : detail::text("buffer", access.buffer, ' ');
  result += detail::text("strides ", strides);
  if (const std::int64_t offset = fusion.sizes[access.offset()]) result += detail::text(" from ", offset);
  return result;
}

std::string describe(const Fusion& fusion, const Term& term) {
  switch (term.kind) {
    case Term::Kind::load: return "load " + describe(fusion, term.access);
    case Term::Kind::scalar: return detail::text("scalar", term.immediate);
    case Term::Kind::literal: return detail::text("literal bits ", term.immediate);
    case Term::Kind::index: return "index " + describe(fusion, term.access);
    case Term::Kind::apply: return std::string(kernel::facts(term.op).name);
    case Term::Kind::check: return "check_index";
    case Term::Kind::reduce: return detail::text("reduce ", kernel::facts(term.op).name);
    case Term::Kind::heavy: break;
  }
  std::string result(graph::name(fusion.form.heavy->primitive));
  for (const int access : fusion.form.heavy->operands) {
    if (access >= 0) result += detail::text(" (", describe(fusion, access), ')');
  }
  return result;
}

}  // namespace

std::int64_t Fusion::points(int first, int last) const {
  std::int64_t product = 1;
  for (int axis = first; axis < last; ++axis) product *= sizes[axis];
  return product;
}

std::string signature(const Form& form) {
  std::string bytes;
  put(bytes, form.parallel_rank, form.reduced_rank, form.along_reduced, form.ordered, form.buffer_count,
      form.accesses.size(), form.terms.size(), form.stores.size(), form.heavy.has_value());
  for (const Access& access : form.accesses) {
    put(bytes, access.buffer, access.dtype, access.first_size);
    put_list(bytes, access.steps);
  }
  for (const Term& term : form.terms) {
    put(bytes, term.kind, term.op, term.dtype, term.access, term.immediate);
    put_list(bytes, term.operands);
  }
  for (const Store& store : form.stores)
    put(bytes, store.term, store.access, store.index, store.mode, store.op);
  if (form.heavy) {
    put(bytes, form.heavy->primitive, form.heavy->dtype);
    put_list(bytes, form.heavy->attributes);
    put_list(bytes, form.heavy->operands);
    put_list(bytes, form.heavy->terms);
  }
  return bytes;
}

std::string name(const Form& form) {
  if (custom::is_custom(form)) return kernel_name(*custom::script_of(form));
  constexpr std::size_t most_words = 5;
  std::vector<std::string> words;
  const auto add = [&](std::string word) {
    if (words.size() < most_words && std::ranges::find(words, word) == words.end())
      words.push_back(std::move(word));
  };
  if (form.heavy) add(std::string(graph::name(form.heavy->primitive)));
  for (const Store& store : form.stores) {
    if (store.mode == Store::Mode::scan) add("scan");
    if (store.index >= 0) add(form.ordered ? "scatter" : "update");
  }
  for (const Term& term : form.terms) {
    if (term.kind == Term::Kind::reduce) add(detail::text("reduce_", kernel::facts(term.op).name));
    if (term.kind == Term::Kind::load && !term.operands.empty()) add("gather");
  }
  for (const Term& term : form.terms) {
    if (term.kind == Term::Kind::apply) add(std::string(kernel::facts(term.op).name));
  }
  std::string result = words.empty() ? "copy" : "";
  for (const std::string& word : words) result += (result.empty() ? "" : "_") + word;
  return result;
}

int cost(const Form& form) {
  auto total = static_cast<int>(2 * form.stores.size());
  for (const Term& term : form.terms) {
    if (term.kind == Term::Kind::apply || term.kind == Term::Kind::reduce)
      total += kernel::facts(term.op).cost;
    if (term.kind == Term::Kind::load) total += term.operands.empty() ? 1 : 8;
  }
  return total;
}

std::string to_string(const Fusion& fusion) {
  const Form& form = fusion.form;
  const std::span<const std::int64_t> extents(fusion.sizes.data(), form.rank());
  std::string result = detail::text(name(form), " over ", Shape(extents.first(form.parallel_rank)));
  if (form.reduced_rank > 0) result += detail::text(" reducing ", Shape(extents.last(form.reduced_rank)));
  result += '\n';
  for (std::size_t i = 0; i < form.terms.size(); ++i) {
    const Term& term = form.terms[i];
    result += detail::text("  t", i, ": ", term.dtype, " = ", describe(fusion, term));
    for (const int operand : term.operands) result += detail::text(" t", operand);
    result += '\n';
  }
  for (const Store& store : form.stores) {
    result +=
        store.mode == Store::Mode::set
            ? "  store"
            : detail::text(store.mode == Store::Mode::scan ? "  scan " : "  ", kernel::facts(store.op).name);
    result += detail::text(" t", store.term, " to ", describe(fusion, store.access));
    result += store.index >= 0 ? detail::text(" at t", store.index, '\n') : "\n";
  }
  return result;
}

}  // namespace frit::lower
