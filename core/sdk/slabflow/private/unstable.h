/* Access patterns for slabflow's own operations. They are not installed, and may change in any release. */
#ifndef SLABFLOW_UNSTABLE_H
#define SLABFLOW_UNSTABLE_H

/* NOLINTBEGIN(modernize-*): this header is C. */
#include "slabflow/plugin.h"

enum {
  /* A reduction over aligned tiles that also emits the rows of a table, and may offer arrays of the input's shape. */
  SLABFLOW_TILES = 101,
  /* A reduction with keyed state, as keyed.hpp describes. Its inputs are broadcast, and it may have a granule. */
  SLABFLOW_KEYED = 102
};

typedef enum slabflow_result_role {
  SLABFLOW_SUMMARY,  /* filled by finish */
  SLABFLOW_COLUMN,   /* of the table; its first length is a bound */
  SLABFLOW_DENSE,    /* of the input's shape, made by a call of its own when a job uses it */
  SLABFLOW_FROM_ROWS /* of any shape, made by a call that has no inputs and reads keyed state */
} slabflow_result_role;

#define SLABFLOW_MAX_RESULTS 16

typedef struct slabflow_unstable_signature {
  /* Blocks begin at multiples of this. Tiles also see `reach` beyond their block, as far as the array goes. */
  int64_t tile_edge;
  slabflow_result_role roles[SLABFLOW_MAX_RESULTS];
  /* Release 0.1.0 gave another result, so a checkpoint of that release cannot be continued. */
  int32_t differs_from_0_1_0;
  /* NULL, or a Stencil and an Accumulator of stencil.hpp, which live as long as the instance. */
  const void* stencil;
  const void* accumulator;
  /* NULL, or the instance as a KeyedOperation. */
  const void* keyed;
  /* Bit i is set if the keyed state finds the length of axis i of the results that are made from its rows. */
  uint32_t found_axes;
  /* The operation's CUDA kernel does not serve this use of it. */
  int32_t lacks_cuda;
  /* A NaN in the first input reaches other elements, which the option skip_nan would prevent. */
  int32_t spreads_nan;
} slabflow_unstable_signature;

typedef struct slabflow_unstable_call {
  /* The dense result to write to the call's output, or -1 to emit rows and add to the state. */
  int32_t dense_result;
  /* For each result that is a column, room for as many rows as the block has elements. */
  void* columns[SLABFLOW_MAX_RESULTS];
  /* Says that the next `rows` rows of the columns stand together in the table, which is sorted by `key`. */
  void (*emit)(void* context, int64_t key, int64_t rows);
  /* With keyed state, the RowEmitter of the reduction or the RowReader of a result. */
  void* emitter;
  const void* reader;
  /* With keyed state on a GPU, the Summary, and a flag for the reduction to set. */
  const void* summary;
  int32_t* leaves_rest;
} slabflow_unstable_call;
/* NOLINTEND(modernize-*) */

#endif
