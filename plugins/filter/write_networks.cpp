// Writes the networks of the usual windows as C++, while slabflow is being built.
#include <fstream>

#include "plugins/filter/network.hpp"

int main(int argc, char** argv) {
  using namespace slabflow;
  if (argc != 2) return 2;
  constexpr int rows = 4;
  std::ofstream code(argv[1]);
  code << "#pragma once\nnamespace slabflow {\ninline constexpr int network_rows = " << rows << ";\n"
       << "template <int Size, class V, class Load, class Store>\nSLABFLOW_INLINE void run_network(Load load, Store "
          "store) {\n";
  for (const int size : {3, 5}) {
    const Network network = median_network({{size / 2, size / 2}, {size / 2, size / 2}}, {rows, 1, 1, 1, 1, 1}, 2);
    code << "if constexpr (Size == " << size << ") {\n";
    for (size_t i = 0; i < network.nodes.size(); ++i) {
      const auto [kind, a, b] = network.nodes[i];
      if (kind == Network::Node::Kind::element) {
        code << "V n" << i << "; load(n" << i << ", " << network.elements[a][0] << ", " << network.elements[a][1]
             << ");\n";
      } else {
        code << "const V n" << i << " = n" << a << (kind == Network::Node::Kind::least ? " < n" : " > n") << b << " ? n"
             << a << " : n" << b << ";\n";
      }
    }
    for (const Network::Result& result : network.results)
      code << "store(n" << result.node << ", " << result.offset[0] << ");\n";
    code << "}\n";
  }
  code << "}\n}\n" << std::flush;
  return code ? 0 : 1;
}
