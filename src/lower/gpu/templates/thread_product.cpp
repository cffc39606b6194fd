#include "lower/gpu/templates/thread_product.hpp"

#include <algorithm>

namespace frit::lower::gpu::templates {
namespace {

// A thread's rows and columns come in runs, so that it reads shared memory by vectors.
int run_length(int count) { return std::min(count, 4); }

// The place along an axis of the thread's element number `i` of `count`, as thread `which` of `threads`.
Value spread(Value which, int threads, int i, int count) {
  const int run = run_length(count);
  return which * run + (i / run * threads * run + i % run);
}

}  // namespace

Reading Reading::of(const Strided& array, int lanes) {
  const bool along_depth = array.runs_along_last();
  return {along_depth, array.usable_lanes(along_depth ? -1 : -2, lanes)};
}

std::string to_string(const Reading& reading) {
  return detail::text(reading.along_depth ? "along" : "across", reading.lanes);
}

int ThreadTiling::shared_bytes(DType wide) const {
  return std::max(room() * wide.size_in_bytes(), staging_bytes(rows, columns, wide));
}

std::string to_string(const ThreadTiling& tiling) {
  return detail::text(
      Shape{tiling.rows, tiling.columns, tiling.depth, tiling.thread_rows, tiling.thread_columns});
}

ThreadProduct::ThreadProduct(Builder& builder, const kernel::Features& features, DType wide,
                             const ThreadTiling& tiling)
    : builder_(builder), features_(features), wide_(wide), tiling_(tiling) {
  for (int i = 0; i < tiling.thread_rows * tiling.thread_columns; ++i) {
    sums_.emplace_back(builder.constant(wide, 0));
  }
}

Value ThreadProduct::row(int i) const {
  return spread(builder_.thread_index() / tiling_.across(), tiling_.rows / tiling_.thread_rows, i,
                tiling_.thread_rows);
}

Value ThreadProduct::column(int j) const {
  return spread(builder_.thread_index() % tiling_.across(), tiling_.across(), j, tiling_.thread_columns);
}

std::vector<Run> ThreadProduct::runs() const {
  std::vector<Run> result;
  std::vector<Value> lanes(run_length(tiling_.thread_columns));
  const auto run = static_cast<int>(lanes.size());
  for (int i = 0; i < tiling_.thread_rows; ++i) {
    for (int j = 0; j < tiling_.thread_columns; j += run) {
      for (int lane = 0; lane < run; ++lane) lanes[lane] = sum(i, j + lane).get();
      result.push_back({row(i), column(j), kernel::make_vector(lanes)});
    }
  }
  return result;
}

// A place outside the strip reads the last one inside, so no load needs a branch. Where a step has fewer
// vectors than there are threads, several threads move the same one.
std::vector<ThreadProduct::Piece> ThreadProduct::fetch(const Factor& factor, int extent, Value start,
                                                       Value depth) const {
  if (factor.lines) return {};
  const Strip& strip = factor.strip;
  const auto [along_depth, lanes] = factor.reading;
  const int vectors = extent * tiling_.depth / lanes;
  const int line_vectors = (along_depth ? tiling_.depth : extent) / lanes;
  const auto scaled = [&](Value index, Value stride, bool is_run) {
    return is_run && lanes > 1 ? convert(index, int64) : convert(index, int64) * stride;
  };
  std::vector<Piece> pieces;
  for (int first = 0; first < vectors; first += tiling_.threads()) {
    const Value vector = (builder_.thread_index() + first) & (vectors - 1);
    const Value inner = vector % line_vectors * lanes;
    const Value outer = vector / line_vectors;
    const Value place = along_depth ? outer : inner;
    const Value step_depth = along_depth ? inner : outer;
    if (factor.gather) {
      const auto [stored, counts] = factor.gather(place, min(start + step_depth, depth - 1));
      pieces.push_back({stored, place, step_depth, counts});
      continue;
    }
    const Value line = advance(
        strip.first, scaled(min(place, strip.count - (along_depth ? 1 : lanes)), strip.stride, !along_depth));
    const Value index =
        scaled(min(start + step_depth, depth - (along_depth ? lanes : 1)), strip.depth_stride, along_depth);
    pieces.push_back({load_aligned(line, index, lanes), place, step_depth, builder_.constant(bool_, 1)});
  }
  return pieces;
}

void ThreadProduct::put(const Factor& factor, int extent, const std::vector<Piece>& pieces, Value left,
                        Value lines) const {
  const int line = ThreadTiling::line(extent);
  for (const Piece& piece : pieces) {
    const Value widened = convert(decode(piece.stored, factor.strip.dtype, features_), wide_);
    const Value elements = select((piece.depth < left) & piece.counts, widened, 0);
    const Value first = advance(lines, piece.depth * line + piece.place);
    if (!factor.reading.along_depth) {
      store_aligned(first, 0, elements);
      continue;
    }
    for (int lane = 0; lane < elements.lanes(); ++lane) store(first, lane * line, extract(elements, lane));
  }
}

void ThreadProduct::multiply(Value a_lines, Value b_lines) const {
  const auto step = [&](Value depth) {
    const Value a_line = advance(a_lines, depth * ThreadTiling::line(tiling_.rows));
    const Value b_line = advance(b_lines, depth * ThreadTiling::line(tiling_.columns));
    const int a_run = run_length(tiling_.thread_rows);
    const int b_run = run_length(tiling_.thread_columns);
    std::vector<Value> a, b;
    for (int i = 0; i < tiling_.thread_rows; i += a_run) a.push_back(load_aligned(a_line, row(i), a_run));
    for (int j = 0; j < tiling_.thread_columns; j += b_run)
      b.push_back(load_aligned(b_line, column(j), b_run));
    for (int i = 0; i < tiling_.thread_rows; ++i) {
      for (int j = 0; j < tiling_.thread_columns; ++j) {
        sum(i, j).set(
            fma(extract(a[i / a_run], i % a_run), extract(b[j / b_run], j % b_run), sum(i, j).get()));
      }
    }
  };
  builder_.loop(0, builder_.constant(int32, tiling_.depth), 1, step, tiling_.depth);
}

// Shared memory has two halves. While one step is multiplied, the next is on its way to the other half.
void ThreadProduct::add(const Factor& a, const Factor& b, Value depth, Value room) {
  const int step = tiling_.depth;
  const auto half = [&](Value start) { return advance(room, (start / step & 1) * (tiling_.room() / 2)); };
  const auto a_lines = [&](Value start) {
    return a.lines ? advance(a.lines, start * ThreadTiling::line(tiling_.rows)) : half(start);
  };
  const auto b_lines = [&](Value start) {
    return b.lines ? advance(b.lines, start * ThreadTiling::line(tiling_.columns))
                   : advance(half(start), step * ThreadTiling::line(tiling_.rows));
  };
  const auto bring = [&](Value start, const std::function<void()>& meanwhile) {
    const std::vector<Piece> a_pieces = fetch(a, tiling_.rows, start, depth);
    const std::vector<Piece> b_pieces = fetch(b, tiling_.columns, start, depth);
    meanwhile();
    put(a, tiling_.rows, a_pieces, depth - start, a_lines(start));
    put(b, tiling_.columns, b_pieces, depth - start, b_lines(start));
    builder_.barrier();
  };
  bring(builder_.constant(int32, 0), [] {});
  builder_.loop(
      0, depth, step,
      [&](Value start) { bring(start + step, [&] { multiply(a_lines(start), b_lines(start)); }); }, 1);
}

}  // namespace frit::lower::gpu::templates
