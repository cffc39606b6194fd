#include <cmath>
#include <limits>

#include "frit/nn/functions.hpp"
#include "frit/scan.hpp"
#include "onnx/operators/layers.hpp"

namespace frit::onnx {
namespace {

constexpr double masked_score = -std::numeric_limits<double>::infinity();

/// [batch, length, heads * width] as [batch, heads, length, width].
Tensor split_heads(const Tensor& x, std::int64_t heads) {
  if (x.ndim() != 3 || x.shape(2) % heads != 0)
    Node::fail("cannot cut ", x.shape(), " into ", heads, " heads");
  return swapaxes(reshape(x, {x.shape(0), x.shape(1), heads, x.shape(2) / heads}), 1, 2);
}

Tensor join_heads(const Tensor& x) {
  return reshape(swapaxes(x, 1, 2), {x.shape(0), x.shape(2), x.shape(1) * x.shape(3)});
}

/// An input with an axis for its heads. If it comes without, the attribute `heads` counts them.
Tensor with_heads(const Node& node, int place, std::string_view heads) {
  const Tensor x = node.input(place);
  return x.ndim() == 4 ? x : split_heads(x, positive_attribute(node, heads));
}

/// Each head of `x` repeated, so that there are `heads`.
Tensor shared_heads(const Tensor& x, std::int64_t heads) {
  if (x.shape(1) == 0 || heads % x.shape(1) != 0)
    Node::fail(heads, " heads are not a multiple of ", x.shape(1));
  return repeat(x, heads / x.shape(1), 1);
}

/// `mask`, which may be empty, with only the keys that are `allowed`.
Tensor narrowed(const Tensor& mask, const Tensor& allowed) {
  if (!mask.defined()) return allowed;
  return mask.dtype().is_bool() ? mask & allowed : where(allowed, mask, Literal{masked_score});
}

/// Which keys each query sees, when `past` keys come from a cache. `is_fused` allows the causal flag.
nn::AttentionOptions visible_keys(const Node& node, const Tensor& q, std::int64_t keys, std::int64_t past,
                                  bool is_fused) {
  constexpr int mask_place = 3, lengths_place = 6;
  const std::int64_t queries = q.shape(2);
  Tensor mask;
  if (node.has_input(mask_place)) {
    mask = node.input(mask_place);
    const bool is_bool = mask.dtype().is_bool();
    if (!is_bool) mask = astype(mask, q.dtype());
    const std::int64_t covered = mask.ndim() == 0 ? keys : mask.shape(-1);
    if (covered < keys && (covered != 1 || node.opset() >= 24)) {
      std::vector<std::pair<std::int64_t, std::int64_t>> widths(mask.ndim());
      widths.back().second = keys - covered;
      mask = pad(mask, widths, PadMode::constant, is_bool ? Scalar(false) : Scalar(masked_score));
    }
  }
  const Tensor key_places = arange(keys, std::nullopt, node.device());
  Tensor query_places = expand_dims(arange(queries, std::nullopt, node.device()), 1) + past;
  if (node.has_input(lengths_place)) {
    expect_layer_shape("nonpad_kv_seqlen", node.input(lengths_place), {q.shape(0)});
    const Tensor lengths = laid_along(node.input(lengths_place), 0, 4);
    mask = narrowed(mask, key_places < lengths);
    query_places += lengths - queries;
  }
  const bool is_causal = node.integer("is_causal", 0) != 0;
  const bool ends_line_up = is_fused && !node.has_input(lengths_place) && past + queries == keys;
  if (is_causal && !ends_line_up) mask = narrowed(mask, key_places <= query_places);
  for (const auto& [name, sign] : {std::pair("left_window_size", 1), std::pair("right_window_size", -1)}) {
    const std::int64_t size = node.integer(name, -1);
    if (size < -1) Node::fail(name, " must be -1 or more, not ", size);
    if (size >= 0) mask = narrowed(mask, (query_places - key_places) * Literal{sign} <= size);
  }
  return {.mask = mask, .causal = is_causal && ends_line_up};
}

/// The scores after each stage that `qk_matmul_output_mode` can name. The last are the weights.
Tensors score_stages(const Tensor& q, const Tensor& k, const Tensor& mask, double scale, double cap) {
  const Tensor raw = matmul(q, shared_heads(k, q.shape(1)).mT()) * scale;
  const Tensor capped = cap > 0 ? tanh(raw / cap) * cap : raw;
  Tensor masked = capped;
  if (mask.defined()) {
    const Tensor whole = broadcast_to(mask, raw.shape());
    masked = mask.dtype().is_bool() ? narrowed(capped, whole) : capped + whole;
  }
  const Tensor sees_none = all(masked == Literal{masked_score}, -1, keepdims);
  return {raw, capped, masked,
          where(sees_none, Literal{0}, nn::softmax(where(sees_none, Literal{0}, masked)))};
}

/// Which of those stages is the fourth output. After 1.21, ONNX moved the cap ahead of the mask and swapped
/// the modes 1 and 2 without a new opset, so in the opsets of that time a model may mean either order.
std::int64_t shown_stage(const Node& node, bool is_capped, bool is_masked) {
  constexpr int first_settled_opset = 27;
  const std::int64_t mode = node.integer("qk_matmul_output_mode", 0);
  if (mode < 0 || mode > 3) Node::fail("qk_matmul_output_mode must be from 0 to 3, not ", mode);
  if (mode == 0 || mode == 3 || node.opset() >= first_settled_opset || node.output_count() < 4) return mode;
  if (is_capped && is_masked) {
    Node::fail("qk_matmul_output_mode ", mode, " with both softcap and a mask is not supported before opset ",
               first_settled_opset, ", since releases of ONNX disagree on what it gives");
  }
  // With only one of the two steps, either mode can only be asking for the scores after it.
  return 2;
}

Tensors attention(const Node& node) {
  const Tensor q = with_heads(node, 0, "q_num_heads");
  Tensor k = with_heads(node, 1, "kv_num_heads"), v = with_heads(node, 2, "kv_num_heads");
  if (node.has_input(4) != node.has_input(5)) Node::fail("past_key and past_value must come together");
  std::int64_t past = 0;
  if (node.has_input(4)) {
    if (node.has_input(6)) Node::fail("nonpad_kv_seqlen cannot come with past_key");
    k = concat({node.input(4), k}, 2);
    v = concat({node.input(5), v}, 2);
    past = node.input(4).shape(2);
  }
  const DType dtype = q.dtype();
  const bool wants_double = node.dtype("softmax_precision", dtype) == float64;
  const auto precise = [&](const Tensor& x) { return wants_double ? astype(x, float64) : x; };
  const auto finished = [&](const Tensor& y) {
    return astype(node.input(0).ndim() == 3 ? join_heads(y) : y, dtype);
  };
  const double cap = node.real("softcap", 0);
  const double scale = node.real("scale", 1 / std::sqrt(static_cast<double>(q.shape(3))));
  const bool is_fused = cap <= 0 && node.output_count() < 4;
  nn::AttentionOptions options = visible_keys(node, q, k.shape(2), past, is_fused);
  options.scale = scale;
  if (is_fused) return {finished(nn::attention(precise(q), precise(k), precise(v), options)), k, v};

  const std::int64_t shown = shown_stage(node, cap > 0, options.mask.defined());
  const Tensors stages =
      score_stages(in_working_type(precise(q)), in_working_type(precise(k)), options.mask, scale, cap);
  return {finished(matmul(stages.back(), shared_heads(v, q.shape(1)))), k, v, astype(stages[shown], dtype)};
}

Tensor rotary_embedding(const Node& node) {
  const Tensor given = node.input(0), x = in_working_type(with_heads(node, 0, "num_heads"));
  const std::int64_t stated = node.integer("rotary_embedding_dim", 0);
  const std::int64_t width = stated == 0 ? x.shape(3) : stated, pairs = width / 2;
  if (width < 0 || width > x.shape(3) || width % 2 != 0)
    Node::fail("cannot turn ", width, " of the ", x.shape(3), " features of a head in pairs");
  const auto table = [&](int place) {
    const Tensor rows = node.has_input(3) ? take(node.input(place), node.input(3), 0) : node.input(place);
    if (rows.ndim() == 0 || rows.shape(-1) != pairs)
      Node::fail("a cache of ", node.input(place).shape(), " does not have ", pairs, " angles in a row");
    return expand_dims(broadcast_to(astype(rows, x.dtype()), {x.shape(0), x.shape(2), pairs}), 1);
  };
  const Tensor cosine = table(1), sine = table(2);
  const bool is_interleaved = node.integer("interleaved", 0) != 0;
  const Tensor first = slice(x, 3, is_interleaved ? Slice{0, width, 2} : Slice{0, pairs});
  const Tensor second = slice(x, 3, is_interleaved ? Slice{1, width, 2} : Slice{pairs, width});
  Tensor y =
      reshape(stack({first * cosine - second * sine, first * sine + second * cosine}, is_interleaved ? 4 : 3),
              {x.shape(0), x.shape(1), x.shape(2), width});
  if (width < x.shape(3)) y = concat({y, slice(x, 3, {.start = width})}, 3);
  return astype(given.ndim() == 3 ? join_heads(y) : y, given.dtype());
}

Tensors linear_attention(const Node& node) {
  enum Place : std::uint8_t { query, key, value, past_state, decay, beta };
  const auto [decays, corrects] = chosen<std::pair<bool, bool>>(node, "update_rule",
                                                                {{"gated_delta", {true, true}},
                                                                 {"linear", {false, false}},
                                                                 {"gated", {true, false}},
                                                                 {"delta", {false, true}}});
  if (decays != node.has_input(decay) || corrects != node.has_input(beta))
    Node::fail("the gated rules alone take decay, the delta rules alone take beta, and they need them");
  const std::int64_t query_heads = positive_attribute(node, "q_num_heads");
  const std::int64_t key_heads = positive_attribute(node, "kv_num_heads");
  const bool has_value_heads = node.integer("v_num_heads", 0) != 0;
  const std::int64_t heads = has_value_heads ? positive_attribute(node, "v_num_heads") : key_heads;
  if (query_heads % key_heads != 0 || (has_value_heads && query_heads != key_heads))
    Node::fail("cannot pair ", query_heads, " query heads with ", key_heads, " key heads");
  const auto read = [&](Place place, std::int64_t count) {
    return split_heads(astype(node.input(place), float32), count);
  };
  const Tensor q = shared_heads(read(query, query_heads), std::max(heads, query_heads));
  const Tensor k = shared_heads(read(key, key_heads), heads), v = read(value, heads);
  const std::int64_t batch = q.shape(0), length = q.shape(2), key_width = q.shape(3),
                     value_width = v.shape(3);
  expect_layer_shape("the key, by heads,", k, {batch, heads, length, key_width});
  expect_layer_shape("the value, by heads,", v, {batch, heads, length, value_width});
  const Shape state_shape{batch, heads, key_width, value_width};
  const DType dtype = node.input(query).dtype();
  const Tensor initial =
      node.has_input(past_state) ? node.input(past_state) : zeros(state_shape, dtype, node.device());
  expect_layer_shape("past_state", initial, state_shape);

  // A step has rows of queries and values and a column of keys for each head of the state.
  const auto by_step = [](const Tensor& x, int unit_axis) {
    return expand_dims(moveaxis(x, 2, 0), unit_axis);
  };
  Tensors steps{reshape(moveaxis(q, 2, 0), {length, batch, heads, q.shape(1) / heads, key_width}),
                by_step(k, 4), by_step(v, 3)};
  if (decays) steps.push_back(by_step(broadcast_to(exp(read(decay, heads)), k.shape()), 4));
  if (corrects) {
    const Tensor rates = read(beta, node.input(beta).shape(-1) == 1 ? 1 : heads);
    steps.push_back(by_step(broadcast_to(rates, {batch, heads, length, 1}), 4));
  }
  const auto body = [&node](const Tensor& last, const Tensors& now) {
    const Tensor kept = node.has_input(decay) ? last * now[3] : last;
    const Tensor written =
        node.has_input(beta) ? now.back() * (now[value] - matmul(now[key].mT(), kept)) : now[value];
    const Tensor state = kept + now[key] * written;
    Tensors outputs{matmul(now[query], state)};
    if (node.output_count() > 2) outputs.push_back(state);
    return std::pair(state, outputs);
  };
  const auto [last, outputs] = scan(body, astype(initial, float32), steps);
  const double stated = node.real("scale", 0);
  const double scale = stated != 0 ? stated : 1 / std::sqrt(static_cast<double>(key_width));
  const Tensor y = reshape(swapaxes(outputs[0], 0, 1), {batch, length, q.shape(1) * value_width}) * scale;
  Tensors results{astype(y, dtype), astype(last, initial.dtype())};
  if (outputs.size() > 1) results.push_back(astype(swapaxes(outputs[1], 0, 1), initial.dtype()));
  return results;
}

}  // namespace

void add_attention_operators(Operators& operators) {
  operators["Attention"] = {attention,
                            "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode "
                            "right_window_size scale softcap softmax_precision",
                            23,
                            "`qk_matmul_output_mode` 1 or 2 with both `softcap` and a mask, before opset 27"};
  operators["RotaryEmbedding"] = {single(rotary_embedding), "interleaved num_heads rotary_embedding_dim", 23};
  operators["LinearAttention"] = {linear_attention,
                                  "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads", 27};
}

}  // namespace frit::onnx
