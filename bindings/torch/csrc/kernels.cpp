// The kernels of some of the operators that the Python package defines. They allocate and forward; the
// library checks, so a shape that makes no sense only has to reach it.
#include <torch/csrc/stable/library.h>

#include <algorithm>
#include <map>
#include <string>
#include <tuple>

#include "call.h"

namespace batchla_torch {

// The Python package owns the handles and monitors, so that `batchla.check()` sees our faults too.
using Provider = bool (*)(int32_t device_type, int32_t device_id, bool load_vendors, Context* context);
static Provider provider;

extern "C" __attribute__((visibility("default"))) void batchla_torch_set_provider(Provider given) {
  provider = given;
}

Context context_of(batchla_device device, bool load_vendors) {
  thread_local std::map<std::pair<int32_t, int32_t>, Context> known;
  Context& context = known[{device.device_type, device.device_id}];
  if ((!context.handle || load_vendors) &&
      !provider(device.device_type, device.device_id, load_vendors, &context)) {
    throw std::runtime_error(batchla_last_error());
  }
  return context;
}

namespace {

// The sizes of axes [from, to), each bound held within the tensor.
Shape axes(const Tensor& x, int64_t from, int64_t to) {
  const int64_t end = std::clamp<int64_t>(to, 0, x.dim());
  return {x.sizes().begin() + std::clamp<int64_t>(from, 0, end), x.sizes().begin() + end};
}

Shape operator+(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Shape shape_of(const Tensor& x) { return axes(x, 0, x.dim()); }
Shape batch_of(const Tensor& x) { return axes(x, 0, x.dim() - 2); }
int64_t from_end(const Tensor& x, int64_t axis) { return x.dim() < axis ? 0 : x.size(x.dim() - axis); }

ScalarType part_of(ScalarType type) {
  return type == ScalarType::ComplexFloat    ? ScalarType::Float
         : type == ScalarType::ComplexDouble ? ScalarType::Double
                                             : type;
}

int32_t choice(const char* name, const std::string& value, std::initializer_list<const char*> choices) {
  const auto found = std::find(choices.begin(), choices.end(), value);
  if (found == choices.end())
    throw std::invalid_argument(std::string(name) + " is '" + value + "', which is not known");
  return int32_t(found - choices.begin());
}

int32_t mode_of(const std::string& mode) { return choice("mode", mode, {"raise", "fill", "wrap", "clip"}); }
int32_t saturated(int64_t value) { return int32_t(std::clamp<int64_t>(value, INT32_MIN, INT32_MAX)); }

#define CALL(operation, ...) call(batchla_##operation, batchla_##operation##_workspace_size, __VA_ARGS__)

std::tuple<Tensor, Tensor, Tensor> inv(Tensor a, bool record) {
  const bool is_double = part_of(a.scalar_type()) == ScalarType::Double;
  const Tensor out = empty(a, shape_of(a), a.scalar_type()),
               info = empty(a, batch_of(a) + Shape{2}, ScalarType::Int);
  const Tensor rcond = empty(a, batch_of(a), is_double ? ScalarType::Double : ScalarType::Float);
  const batchla_tensor described = describe(rcond);
  CALL(inv, batchla_inv_options{sizeof(batchla_inv_options), &described}, record, a, out, info);
  return {out, info, rcond};
}

std::tuple<Tensor, Tensor, Tensor, Tensor> svd(Tensor a, bool full, bool record) {
  const int64_t m = from_end(a, 2), n = from_end(a, 1), k = std::min(m, n);
  const Shape batch = batch_of(a);
  const Tensor u = empty(a, batch + Shape{m, full ? m : k}, a.scalar_type());
  const Tensor s = empty(a, batch + Shape{k}, part_of(a.scalar_type()));
  const Tensor vh = empty(a, batch + Shape{full ? n : k, n}, a.scalar_type());
  const Tensor info = empty(a, batch + Shape{2}, ScalarType::Int);
  CALL(svd, batchla_svd_options{}, record, a, u, s, vh, info);
  return {u, s, vh, info};
}

Tensor diagonal(Tensor a, int64_t offset) {
  const int64_t rows = from_end(a, 2) + std::min<int64_t>(offset, 0),
                columns = from_end(a, 1) - std::max<int64_t>(offset, 0);
  const Tensor out =
      empty(a, batch_of(a) + Shape{std::max<int64_t>(std::min(rows, columns), 0)}, a.scalar_type());
  CALL(diagonal, batchla_diagonal_options{sizeof(batchla_diagonal_options), offset}, false, a, out);
  return out;
}

Tensor diag_embed(Tensor v, int64_t offset, int64_t rows, int64_t columns) {
  const Tensor out = empty(v, axes(v, 0, v.dim() - 1) + Shape{rows, columns}, v.scalar_type());
  CALL(diag_embed, batchla_diag_embed_options{sizeof(batchla_diag_embed_options), offset}, false, v, out);
  return out;
}

Tensor searchsorted(Tensor a, Tensor v, std::string side, bool out_int32) {
  const Tensor out = empty(v, shape_of(v), out_int32 ? ScalarType::Int : ScalarType::Long);
  const batchla_searchsorted_options options{sizeof options, choice("side", side, {"left", "right"}), 0};
  CALL(searchsorted, options, false, a, v, out);
  return out;
}

std::tuple<Tensor, Tensor> take(Tensor a, Tensor indices, int64_t axis, int64_t batch_dims, std::string mode,
                                bool record) {
  const batchla_take_options options{sizeof options, saturated(axis), saturated(batch_dims), mode_of(mode),
                                     0};
  const Shape shape =
      axes(a, 0, axis) + axes(indices, batch_dims, indices.dim()) + axes(a, options.axis + 1ll, a.dim());
  const Tensor out = empty(a, shape, a.scalar_type()), info = empty(a, {2}, ScalarType::Long);
  CALL(take, options, record, a, indices, out, info);
  return {out, info};
}

std::tuple<Tensor, Tensor> index_add(Tensor target, Tensor indices, Tensor source, int64_t axis,
                                     int64_t batch_dims, std::string mode, bool deterministic, bool record) {
  Tensor sums = empty(target, shape_of(target), target.scalar_type());
  torch::stable::copy_(sums, target);
  const Tensor info = empty(target, {2}, ScalarType::Long);
  const batchla_index_add_options options{sizeof options, saturated(axis), saturated(batch_dims),
                                          mode_of(mode), deterministic};
  CALL(index_add, options, record, sums, indices, source, info);
  return {sums, info};
}

void add_kernels(torch::stable::detail::StableLibrary& library) {
  library.impl("inv", TORCH_BOX(&inv));
  library.impl("svd", TORCH_BOX(&svd));
  library.impl("diagonal", TORCH_BOX(&diagonal));
  library.impl("diag_embed", TORCH_BOX(&diag_embed));
  library.impl("searchsorted", TORCH_BOX(&searchsorted));
  library.impl("take", TORCH_BOX(&take));
  library.impl("index_add", TORCH_BOX(&index_add));
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(batchla, CPU, library) { add_kernels(library); }
STABLE_TORCH_LIBRARY_IMPL(batchla, CUDA, library) { add_kernels(library); }

}  // namespace batchla_torch
