#include "frit/models/bert.hpp"

#include "frit/nn/attention.hpp"
#include "frit/ops.hpp"
#include "models/positions.hpp"

namespace frit::models {
namespace {

/// Between [batch, length, ...], which attention takes, and the rows that all else works on. Those are the
/// same, unless padding is skipped.
class Rows {
 public:
  Rows(const Tensor& mask, bool skip_padding) {
    if (!skip_padding || !mask.defined()) return;
    const std::vector<bool> is_token = mask.to_vector<bool>();
    std::vector<std::int64_t> places, rows(is_token.size());
    for (std::size_t place = 0; place < is_token.size(); ++place) {
      if (!is_token[place]) continue;
      rows[place] = std::ssize(places);
      places.push_back(static_cast<std::int64_t>(place));
    }
    if (places.empty() || places.size() == rows.size()) return;
    places_ = asarray(places, mask.device());
    rows_ = asarray(rows, mask.shape(), mask.device());
  }

  Tensor pack(const Tensor& x) const {
    if (!places_.defined()) return x;
    return take(reshape(x, x.ndim() == 2 ? Shape{-1} : Shape{-1, x.shape(2)}), places_, 0);
  }
  /// Padding gets a copy of the first row.
  Tensor unpack(const Tensor& x) const { return rows_.defined() ? take(x, rows_, 0) : x; }

 private:
  Tensor places_, rows_;
};

void check_options(const Tensor& tokens, const BertOptions& options) {
  for (const Tensor* part : {&options.mask, &options.token_types}) {
    if (!part->defined() || part->shape() == tokens.shape()) continue;
    detail::fail(ErrorKind::value, "Bert: ", part == &options.mask ? "mask" : "token_types", " is ",
                 part->shape(), ", but tokens are ", tokens.shape());
  }
}

Tensor embed(const Bert::Embeddings& tables, const Tensor& tokens, const Tensor& types,
             const Tensor& positions, const Rows& rows) {
  return tables.LayerNorm(
      tables.word_embeddings(rows.pack(tokens)) +
      tables.token_type_embeddings(rows.pack(types.defined() ? types : zeros_like(tokens))) +
      tables.position_embeddings(rows.pack(broadcast_to(positions, tokens.shape()))));
}

Tensor finish(const Bert::Output& output, const Tensor& x, const Tensor& residual) {
  return output.LayerNorm(output.dense(x) + residual);
}

}  // namespace

Tensor Bert::hidden_states(const Tensor& tokens, const BertOptions& options) const {
  const Tensor positions = positions_of("Bert", tokens, nullptr, context_length());
  check_options(tokens, options);
  const Tensor mask = options.mask.defined() ? astype(options.mask, bool_) : Tensor();
  const Tensor key_mask = mask.defined() ? reshape(mask, {mask.shape(0), 1, 1, -1}) : mask;
  const Rows rows(mask, options.skip_padding);

  Tensor x = embed(embeddings, tokens, options.token_types, positions, rows);
  for (const Layer& layer : encoder.layer) {
    const auto& [query, key, value] = layer.attention.self;
    const Tensor mixed = nn::multi_head_attention(rows.unpack(query(x)), rows.unpack(key(x)),
                                                  rows.unpack(value(x)), config.heads, {.mask = key_mask});
    x = finish(layer.attention.output, rows.pack(mixed), x);
    x = finish(layer.output, nn::activate(layer.intermediate.dense(x), config.activation), x);
  }
  return options.skip_padding && mask.defined() ? where(expand_dims(mask, -1), rows.unpack(x), 0) : x;
}

Tensor Bert::pool(const Tensor& hidden) const {
  if (!pooler) detail::fail(ErrorKind::value, "Bert: this model has no pooler");
  if (hidden.ndim() != 3) {
    detail::fail(ErrorKind::value, "Bert: hidden states should be [batch, length, width], but are ",
                 hidden.shape());
  }
  return tanh(pooler->dense(squeeze(slice(hidden, 1, {0, 1}), 1)));
}

}  // namespace frit::models
