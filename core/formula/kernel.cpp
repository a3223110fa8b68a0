// Interprets a program on the CPU. Elements go through it in pieces: each instruction runs a vector loop over a whole
// piece, and leaves its values in a register, which here is a buffer in the thread's workspace.
#include "core/formula/kernel.hpp"

#include <numeric>

namespace slabflow::formula {
namespace {

/// Elements that go through the whole program together: a dozen registers of them fit the first-level cache.
constexpr int piece_length = 512;

Index register_bytes_of(const Program& program) {
  return piece_length * bytes_of(program.has_complex() ? SLABFLOW_COMPLEX128 : SLABFLOW_FLOAT64) + 64;
}

std::vector<UniformBits> evaluate_uniform(const Program& program, const std::vector<bool>& uniform,
                                          const Scalars& scalars) {
  std::vector<UniformBits> bits(program.code.size());
  for (size_t i = 0; i < bits.size(); ++i) {
    const Instruction& instruction = program.code[i];
    if (!uniform[i]) continue;
    if (instruction.op == Op::constant) {
      bits[i][0] = instruction.payload;
    } else if (instruction.op == Op::scalar) {
      std::ranges::copy(scalars(static_cast<int>(instruction.payload)).converted(instruction.type()).words(),
                        bits[i].begin());
    } else {
      std::vector<const void*> arguments;
      for (const int argument : instruction.arguments) arguments.push_back(&bits[argument]);
      loop_for(program, instruction)(&bits[i], arguments.data(), 1);
    }
  }
  return bits;
}

/// Assigns registers. A value that varies holds one until its last use. A uniform value that a varying one reads holds
/// one throughout, and any other gets -1.
std::vector<int> assign_registers(const Program& program) {
  const std::vector<bool> uniform = program.uniform();
  const int count = static_cast<int>(program.code.size());
  std::vector<int> last_use(count, -1);
  for (int i = 0; i < count; ++i) {
    for (const int argument : program.code[i].arguments) last_use[argument] = uniform[i] ? last_use[argument] : i;
  }
  last_use[program.result] = count;

  std::vector<int> registers(count, -1);
  std::vector<int> free;
  int used = 0;
  for (int i = 0; i < count; ++i) {
    if (last_use[i] < 0) continue;
    if (uniform[i] || free.empty()) {
      registers[i] = used++;
    } else {
      registers[i] = free.back();
      free.pop_back();
    }
    for (const int argument : program.code[i].arguments) {
      if (uniform[argument] || last_use[argument] != i) continue;
      free.push_back(registers[argument]);
      last_use[argument] = -1;
    }
  }
  return registers;
}

}  // namespace

HostArray evaluate(const Program& program, const Scalars& scalars) {
  HostArray computed(program.code[program.result].type(), {});
  const UniformBits bits = evaluate_uniform(program, program.uniform(), scalars)[program.result];
  std::copy_n(bits.begin(), computed.words().size(), computed.words().begin());
  return computed.converted(program.dtype);
}

Kernel::Kernel(const Program& program, const Coords& shape, const Scalars& scalars)
    : program_(program),
      shape_(shape),
      uniform_(program.uniform()),
      uniform_bits_(evaluate_uniform(program, uniform_, scalars)),
      register_(assign_registers(program)),
      register_bytes_(register_bytes_of(program)) {
  int operands = 1;
  for (const Instruction& instruction : program.code) {
    operand_.push_back(instruction.op == Op::load || instruction.op == Op::index ? operands++ : -1);
    loops_.push_back(instruction.arguments.empty() ? nullptr : loop_for(program, instruction));
  }
}

Index Kernel::workspace_bytes(const Program& program) {
  return (std::ranges::max(assign_registers(program)) + 1) * register_bytes_of(program);
}

RowWalk Kernel::walk(std::span<const View> inputs, const View& output) const {
  std::vector<Operand> operands;
  const auto add = [&](void* data, const Coords& strides) {
    std::ranges::copy(strides, operands.emplace_back(Operand{static_cast<char*>(data), {}}).strides);
  };
  add(output.data, output.strides);
  const View* input = inputs.data();
  for (const Instruction& instruction : program_.code) {
    if (instruction.op == Op::load) {
      add(input->data, input->strides);
      ++input;
    } else if (instruction.op == Op::index) {
      Coords weights = dense_strides(shape_);
      if (instruction.payload != flat_index) {
        weights = Coords::filled(shape_.size(), 0);
        weights[static_cast<int>(instruction.payload + shape_.size()) % shape_.size()] = 1;
      }
      add(bits_as<void*>(std::inner_product(weights.begin(), weights.end(), output.box.lo.begin(), Index{0})), weights);
    }
  }
  return {output.box.shape().data(), output.box.axes(), std::move(operands)};
}

/// Collects stretches of rows until they fill the registers, then takes them through the program.
class Kernel::Piece {
 public:
  Piece(const Kernel& kernel, const RowWalk& walk, std::byte* workspace)
      : kernel_(kernel), code_(kernel.program_.code), walk_(walk), workspace_(workspace), values_(code_.size()) {
    const auto length = static_cast<int>(std::min<Index>(piece_length, walk.row_count() * walk.row_length()));
    for (size_t i = 0; i < code_.size(); ++i) {
      if (!kernel.uniform_[i] || kernel.register_[i] < 0) continue;
      load_elements(code_[i].type(), &kernel.uniform_bits_[i], 0, register_of(i), length);
      values_[i] = register_of(i);
    }
    plan_in_place();
  }

  void add_row(const Index* offsets) {
    if (!steps_.empty()) return take_in_place(offsets);
    const bool long_rows = walk_.row_length() >= piece_length / 4;
    for (Index done = 0; done < walk_.row_length();) {
      const auto length = static_cast<int>(std::min<Index>(piece_length - filled_, walk_.row_length() - done));
      lengths_.push_back(length);
      for (size_t i = 0; i < walk_.operands().size(); ++i) offsets_.push_back(offsets[i] + done * walk_.step(i));
      filled_ += length;
      done += length;
      if (long_rows || filled_ == piece_length) flush();
    }
  }

  void flush() {
    if (filled_ == 0) return;
    const Program& program = kernel_.program_;
    bool stored = false;
    for (size_t i = 0; i < code_.size(); ++i) {
      if (kernel_.uniform_[i]) continue;
      if (code_[i].arguments.empty()) {
        values_[i] = fetch(i);
        continue;
      }
      std::array<const void*, 3> arguments{};
      std::ranges::transform(code_[i].arguments, arguments.begin(), [&](int argument) { return values_[argument]; });
      stored = static_cast<int>(i) == program.result && in_place(0, program.dtype);
      void* result = stored ? address(0, 0, program.dtype) : register_of(i);
      kernel_.loops_[i](result, arguments.data(), filled_);
      values_[i] = result;
    }
    const auto* result = static_cast<const std::byte*>(values_[program.result]);
    for (size_t stretch = 0; !stored && stretch < lengths_.size(); ++stretch) {
      store_elements(program.dtype, result, address(0, stretch, program.dtype), walk_.step(0), lengths_[stretch]);
      result += lengths_[stretch] * bytes_of(compute_type_of(program.dtype));
    }
    lengths_.clear();
    offsets_.clear();
    filled_ = 0;
  }

 private:
  struct Place {
    int value;
    int operand;
    Index bytes;
  };
  struct Step {
    Loop loop;
    int result;
    std::array<int, 3> arguments;
  };

  /// Lists the steps of a program whose rows are long, and whose operands can all serve as registers.
  void plan_in_place() {
    const auto is_usable = [&](int operand, DType dtype) {
      return walk_.step(operand) == 1 && compute_type_of(dtype) == dtype;
    };
    const Program& program = kernel_.program_;
    if (walk_.row_length() < piece_length / 4 || !is_usable(0, program.dtype) || kernel_.uniform_[program.result] ||
        code_[program.result].arguments.empty())
      return;
    std::vector<Step> steps;
    places_.push_back({program.result, 0, bytes_of(program.dtype)});
    for (int i = 0; i <= program.result; ++i) {
      const Instruction& instruction = code_[i];
      if (kernel_.uniform_[i]) continue;
      if (instruction.arguments.empty()) {
        if (instruction.op != Op::load || !is_usable(kernel_.operand_[i], instruction.dtype)) return;
        places_.push_back({i, kernel_.operand_[i], bytes_of(instruction.dtype)});
        continue;
      }
      values_[i] = register_of(i);
      if (!steps.empty() && absorbs_sum(steps.back(), i)) continue;
      std::ranges::copy(instruction.arguments, steps.emplace_back(Step{kernel_.loops_[i], i, {}}).arguments.begin());
    }
    steps_ = std::move(steps);
  }

  /// Makes a product's step also take the sum that is its only use, if instruction `number` is one.
  bool absorbs_sum(Step& step, int number) const {
    const Instruction& sum = code_[number];
    const auto uses_product = [&](const Instruction& other) {
      return std::ranges::count(other.arguments, step.result);
    };
    const auto is_overwritten = [&](int factor) {
      return number != kernel_.program_.result && kernel_.register_[factor] == kernel_.register_[number];
    };
    if (sum.op != Op::add || !is_real(sum.type()) || code_[step.result].op != Op::multiply || uses_product(sum) != 1 ||
        std::ranges::count_if(code_, uses_product) != 1 ||
        std::ranges::any_of(code_[step.result].arguments, is_overwritten))
      return false;
    step.arguments[2] = sum.arguments[sum.arguments[0] == step.result ? 1 : 0];
    step.loop = product_sum_loop(sum.type());
    step.result = number;
    return true;
  }

  void take_in_place(const Index* offsets) {
    for (Index done = 0; done < walk_.row_length(); done += piece_length) {
      for (const auto& [value, operand, bytes] : places_)
        values_[value] = walk_.operands()[operand].data + (offsets[operand] + done) * bytes;
      const auto length = static_cast<int>(std::min<Index>(piece_length, walk_.row_length() - done));
      for (const auto& [loop, result, arguments] : steps_) {
        const std::array addresses{values_[arguments[0]], values_[arguments[1]], values_[arguments[2]]};
        loop(const_cast<void*>(values_[result]), addresses.data(), length);
      }
    }
  }

  std::byte* register_of(size_t i) const { return workspace_ + kernel_.register_[i] * kernel_.register_bytes_; }
  Index offset(int operand, size_t stretch) const { return offsets_[stretch * walk_.operands().size() + operand]; }
  void* address(int operand, size_t stretch, DType dtype) const {
    return walk_.operands()[operand].data + offset(operand, stretch) * bytes_of(dtype);
  }
  /// Whether the operand's own memory can serve as a register.
  bool in_place(int operand, DType dtype) const {
    return lengths_.size() == 1 && walk_.step(operand) == 1 && compute_type_of(dtype) == dtype;
  }

  const void* fetch(size_t i) const {
    const Instruction& instruction = code_[i];
    const int operand = kernel_.operand_[i];
    const Index step = walk_.step(operand);
    if (instruction.op == Op::load && in_place(operand, instruction.dtype))
      return address(operand, 0, instruction.dtype);
    std::byte* to = register_of(i);
    for (size_t stretch = 0; stretch < lengths_.size(); ++stretch) {
      const int length = lengths_[stretch];
      if (instruction.op == Op::load) {
        load_elements(instruction.dtype, address(operand, stretch, instruction.dtype), step, to, length);
      } else {
        const Index first = bits_as<Index>(walk_.operands()[operand].data) + offset(operand, stretch);
        for (int j = 0; j < length; ++j) reinterpret_cast<Index*>(to)[j] = first + j * step;
      }
      to += length * bytes_of(instruction.type());
    }
    return register_of(i);
  }

  const Kernel& kernel_;
  const std::vector<Instruction>& code_;
  const RowWalk& walk_;
  std::byte* workspace_;
  std::vector<const void*> values_;
  std::vector<int> lengths_;
  std::vector<Index> offsets_;
  int filled_ = 0;

  std::vector<Place> places_;
  std::vector<Step> steps_;
};

void Kernel::run_on_cpu(std::span<const View> inputs, const View& output, std::byte* workspace) const {
  const RowWalk rows = walk(inputs, output);
  Piece piece(*this, rows, workspace);
  rows.for_each_row([&](const Index* offsets) { piece.add_row(offsets); });
  piece.flush();
}

}  // namespace slabflow::formula
