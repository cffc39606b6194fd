// Groups, over lists of tensors. The trees are the Python package's work.

#include "frit/distributed/group.hpp"
#include "module.hpp"
#include "trees.hpp"

namespace frit::python {
namespace {

using distributed::Group;

nb::object run(const Group& group, int kind, nb::handle name, nb::handle peer, int reduction,
               const nb::dict& named) {
  const std::string title = nb::str(name).c_str();
  const detail::TreeCollective collective{static_cast<detail::Collective::Kind>(kind), title,
                                          read(Argument{peer, title.c_str(), "the rank"}, As<int>{}),
                                          static_cast<distributed::Reduction>(reduction)};
  std::vector<std::string> paths;
  for (const nb::handle path : named.keys()) paths.emplace_back(nb::str(path).c_str());
  const auto record_and_run = [&](const detail::Tensors& tensors) {
    detail::Tensors results = record_on_leaves(detail::channel_of(group), collective, tensors, paths);
    detail::run_collectives();
    return results;
  };
  return to_python(without_gil(record_and_run, tensors_in(named)));
}

}  // namespace

void bind_distributed(nb::module_ module) {
  nb::class_<Group>(module, "Group")
      .def(nb::init<>())
      .def("rank", &Group::rank)
      .def("size", &Group::size)
      .def("local_rank", &Group::local_rank)
      .def("identity",
           [](const Group& self) { return reinterpret_cast<std::uintptr_t>(&detail::channel_of(self)); })
      .def("run", run, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg())
      .def("barrier", [](const Group& self) { without_gil([&] { self.barrier(); }); })
      .def("split", [](const Group& self, int color, int key) {
        return without_gil([&] { return self.split(color, key); });
      });
  define(module, "init(timeout_seconds)", "", [](std::optional<double> timeout_seconds) {
    return nb::cast(without_gil(distributed::init, distributed::InitOptions{timeout_seconds}));
  });
  module.def("rebind", [](const nb::dict& handles, const nb::dict& values) {
    for (const auto [path, handle] : handles) *find_tensor(handle) = *find_tensor(values[path]);
  });
  module.attr("usual_bucket_bytes") = detail::TreeCollective::usual_bucket_bytes;
}

}  // namespace frit::python
