// An outside plugin whose operation copies its input, and fails or dies at a chosen row, or lets the split show.
// It can also be slow, until a file called hurry appears.
#include <csignal>
#include <filesystem>
#include <thread>

#include "slabflow/private/rows.hpp"

namespace {

using namespace slabflow;

class Copy {
 public:
  static Schema schema() {
    return {.name = "copy",
            .options = {
                {.name = "row", .kind = SLABFLOW_OPTION_INTEGER, .default_text = "-1"},
                {.name = "fault", .kind = SLABFLOW_OPTION_CHOICE, .default_text = "throw", .choices = "throw die leak"},
                {.name = "seconds_per_row", .default_text = "0"}}};
  }

  Copy(const Request& request, Signature& signature)
      : row_(request.integer("row")),
        fault_(static_cast<Fault>(request.integer("fault"))),
        delay_(request.number("seconds_per_row")) {
    if (request.input().dtype != SLABFLOW_FLOAT32) throw std::invalid_argument("it takes float32");
    signature.result(request.input());
  }

  void run_cpu(const Call& call) const {
    const Block& output = call.output();
    if (row_ >= output.origin[0] && row_ < output.origin[0] + output.shape[0]) {
      if (fault_ == dies) std::raise(SIGKILL);
      throw std::runtime_error("this row is cursed");
    }
    if (!std::filesystem::exists("hurry"))
      std::this_thread::sleep_for(std::chrono::duration<double>(delay_) * output.shape[0]);
    const RowWalk walk(output.shape, output.ndim, {operand_of(output), operand_of(call.input())});
    walk.for_each_row([&](const Index* offsets) {
      std::copy_n(static_cast<const float*>(call.input().data) + offsets[1], walk.row_length(),
                  static_cast<float*>(output.data) + offsets[0]);
    });
    if (fault_ == leaks) *static_cast<float*>(output.data) = -1;
  }

 private:
  enum Fault { throws, dies, leaks };

  Index row_;
  Fault fault_;
  double delay_;
};

}  // namespace

const slabflow_plugin* slabflow_plugin_entry() { return make_plugin<Copy>("faulty"); }
