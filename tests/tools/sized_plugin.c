/* A plugin whose structs are as those of other releases would be. The variable PLUGIN_SIZES makes them "shorter", with
 * rubbish where their optional members would be, "longer", or "too short" to hold what is required. */
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "slabflow/plugin.h"

enum { rubbish = 0xa5, added_bytes = 64 };

static int prepare(const slabflow_request* request, slabflow_signature* signature, void** instance) {
  double* factor = malloc(sizeof(double));
  if (factor == NULL) return 1;
  *factor = request->values[0]->numbers[0];
  *instance = factor;
  signature->add_result(signature, NULL, request->inputs[0]);
  return 0;
}

/* Its input is float64, with one axis. */
static int run_cpu(const void* instance, const slabflow_call* call) {
  for (int64_t i = 0; i < call->output->shape[0]; ++i)
    ((double*)call->output->data)[i] = *(const double*)instance * ((const double*)call->inputs[0]->data)[i];
  return 0;
}

/* A copy of the first `size` bytes of a struct, which says that it has so many. Rubbish follows them. */
static void* resized(const void* whole, size_t whole_size, uint32_t size, void* room) {
  memset(room, rubbish, whole_size + added_bytes);
  memcpy(room, whole, size < whole_size ? size : whole_size);
  memcpy(room, &size, sizeof(size));
  return room;
}

const slabflow_plugin* slabflow_plugin_entry(void) {
  static max_align_t rooms[3][16];
  static const slabflow_option* options[1];
  static const slabflow_operation* operations[1];
  const slabflow_option option = {
      .name = "by", .kind = SLABFLOW_OPTION_REAL, .flags = SLABFLOW_OPTION_REQUIRED, .minimum = -9, .maximum = 9};
  const slabflow_operation operation = {.name = "scale",
                                        .pattern = SLABFLOW_POINTWISE,
                                        .min_inputs = 1,
                                        .max_inputs = 1,
                                        .option_count = 1,
                                        .options = options,
                                        .prepare = prepare,
                                        .release = free,
                                        .run_cpu = run_cpu};
  const slabflow_plugin plugin = {0, SLABFLOW_ABI_VERSION, "sized", 1, operations};

  const char* sizes = getenv("PLUGIN_SIZES");
  const int longer = sizes != NULL && strcmp(sizes, "longer") == 0;
  const int too_short = sizes != NULL && strcmp(sizes, "too short") == 0;
  const uint32_t shorter = too_short ? offsetof(slabflow_operation, run_cpu) : offsetof(slabflow_operation, run_cuda);
  options[0] = resized(&option, sizeof(option),
                       longer ? sizeof(option) + added_bytes : offsetof(slabflow_option, default_text), rooms[0]);
  operations[0] = resized(&operation, sizeof(operation), longer ? sizeof(operation) + added_bytes : shorter, rooms[1]);
  return resized(&plugin, sizeof(plugin), sizeof(plugin) + (longer ? added_bytes : 0), rooms[2]);
}
