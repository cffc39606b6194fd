#include <algorithm>
#include <iomanip>
#include <iostream>

#include "commands.hpp"
#include "frit/image.hpp"
#include "inputs.hpp"
#include "json_output.hpp"

namespace frit::cli {
namespace {

using models::ImageClassifier;

void print(const std::string& path, const std::vector<models::Prediction>& predictions) {
  std::cout << path << '\n' << std::fixed << std::setprecision(4);
  for (const models::Prediction& each : predictions)
    std::cout << "  " << each.score << "  " << each.label << '\n';
  std::cout << std::flush;
}

}  // namespace

void classify(const ClassifyArguments& arguments) {
  const ImageClassifier classifier = load_model<ImageClassifier>(arguments);
  const std::vector<std::string>& paths = arguments.images;
  std::vector<std::vector<models::Prediction>> results;
  // One batch of images is in memory at a time.
  while (results.size() < paths.size()) {
    std::vector<Tensor> images;
    const std::size_t end = std::min(results.size() + ImageClassifier::batch_size, paths.size());
    for (std::size_t at = results.size(); at < end; ++at)
      images.push_back(load_image(paths[at], classifier.device()));
    for (std::vector<models::Prediction>& predictions : classifier.classify(images, arguments.top)) {
      if (!arguments.json) print(paths[results.size()], predictions);
      results.push_back(std::move(predictions));
    }
  }
  if (arguments.json) print_json(paths, results);
}

}  // namespace frit::cli
