#include <iomanip>
#include <iostream>

#include "commands.hpp"
#include "inputs.hpp"
#include "json_output.hpp"

namespace frit::cli {

void print_throughput(const ThroughputArguments& arguments) {
  const Device device = set_up_device(arguments);
  const std::vector<Throughput> peaks = device_throughput(device, throughput_keys(device));
  if (arguments.json) return print_json(device, peaks);
  std::cout << device << ": " << device.description() << '\n';
  for (const Throughput& peak : peaks) {
    const std::string rate = to_string(peak);
    const std::size_t space = rate.find(' ');
    std::cout << std::left << std::setw(18) << to_string(peak.key) << std::right << std::setw(10)
              << rate.substr(0, space) << rate.substr(space) << '\n';
  }
}

}  // namespace frit::cli
