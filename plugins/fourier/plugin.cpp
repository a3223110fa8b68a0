#include "plugins/fourier/convolution.hpp"
#include "plugins/fourier/fft.hpp"
#include "plugins/fourier/tiles.hpp"

const slabflow_plugin* slabflow_plugin_entry() {
  using namespace slabflow;
  using enum Direction;
  return make_plugin<Fft<forward>, Fft<inverse>, Fft<real_forward>, Fft<real_inverse>, LineTransforms, FftCorrelation,
                     TileCorrelation, RichardsonLucy>("fourier", "Fourier transforms and deconvolution");
}
