#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "lower/choices.hpp"

namespace frit::runtime::tuning {

/// For some of a template's decisions, by name, the value to take in place of the preferred one.
using Answers = std::map<std::string, std::int64_t>;

/// A decision that a template came to, and the values that it did not take.
struct Question {
  std::string name;
  std::int64_t preferred;
  std::vector<std::int64_t> alternatives;
};

/// Answers a template from a list, and notes what it asks. A value that it does not offer is ignored.
class Answerer final : public lower::Choices {
 public:
  explicit Answerer(Answers answers) : answers_(std::move(answers)) {}

  std::int64_t choose(std::string_view name, std::int64_t preferred,
                      const std::vector<std::int64_t>& others) override {
    Question question{std::string(name), preferred, others};
    const auto found = answers_.find(question.name);
    const bool is_offered = found != answers_.end() && std::ranges::count(others, found->second) > 0;
    const std::int64_t answer = is_offered ? found->second : preferred;
    if (std::ranges::count(others, preferred) == 0) question.alternatives.push_back(preferred);
    std::erase(question.alternatives, answer);
    if (!question.alternatives.empty()) questions_.push_back(std::move(question));
    return answer;
  }

  const std::vector<Question>& questions() const { return questions_; }

 private:
  Answers answers_;
  std::vector<Question> questions_;
};

}  // namespace frit::runtime::tuning
