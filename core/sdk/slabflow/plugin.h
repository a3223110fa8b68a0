/* The C boundary between slabflow and its operations.
 *
 * A plugin is a shared object that exports slabflow_plugin_entry. Every struct begins with its own size and only ever
 * grows at the end, so lists of structs are lists of pointers. Members beyond a plugin's size take their defaults, and
 * a plugin must look at the size before it uses a member that an earlier slabflow lacks. Functions return 0 for
 * success; before returning anything else they call host->fail. No exception may cross this boundary. */
#ifndef SLABFLOW_PLUGIN_H
#define SLABFLOW_PLUGIN_H

/* NOLINTBEGIN(modernize-*): this header is C. */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SLABFLOW_ABI_VERSION 1
#define SLABFLOW_MAX_AXES 6
/* This many bytes before and after the memory of any block may be read, though their values mean nothing. */
#define SLABFLOW_READ_SLACK 128

typedef enum slabflow_dtype {
  SLABFLOW_BOOL,
  SLABFLOW_INT8,
  SLABFLOW_INT16,
  SLABFLOW_INT32,
  SLABFLOW_INT64,
  SLABFLOW_UINT8,
  SLABFLOW_UINT16,
  SLABFLOW_UINT32,
  SLABFLOW_UINT64,
  SLABFLOW_FLOAT32,
  SLABFLOW_FLOAT64,
  /* A real part and an imaginary one. Only operations that ask for them get these: see slabflow_complex_use. */
  SLABFLOW_COMPLEX64,
  SLABFLOW_COMPLEX128
} slabflow_dtype;

/* A whole array. With no axes it is a scalar. */
typedef struct slabflow_array {
  uint32_t size;
  slabflow_dtype dtype;
  slabflow_dtype real_dtype; /* the type of results that are not whole numbers */
  int32_t ndim;
  int64_t shape[SLABFLOW_MAX_AXES];
  /* Equal to shape, except that a length that depends on data stays at its upper bound here. Choose patterns, rounds
   * and algorithms by this, so that the choice holds when the length becomes known. */
  int64_t bound[SLABFLOW_MAX_AXES];
  uint32_t open_axes; /* of an input: bit i is set if the length of axis i depends on data */
} slabflow_array;

/* A box of an array, in the memory of the back end. */
typedef struct slabflow_block {
  uint32_t size;
  slabflow_dtype dtype;
  int32_t ndim;
  void* data; /* the element at origin */
  int64_t shape[SLABFLOW_MAX_AXES];
  int64_t strides[SLABFLOW_MAX_AXES]; /* in elements; the last is 1, or 0 where an input is broadcast */
  int64_t origin[SLABFLOW_MAX_AXES];
  int64_t global_shape[SLABFLOW_MAX_AXES];
} slabflow_block;

typedef enum slabflow_option_kind {
  SLABFLOW_OPTION_INTEGER,
  SLABFLOW_OPTION_REAL,
  SLABFLOW_OPTION_FLAG,   /* true or false, given as 1 or 0 */
  SLABFLOW_OPTION_CHOICE, /* one of `choices`, given as its position */
  SLABFLOW_OPTION_AXIS,   /* an axis of the first input; negative ones are resolved */
  SLABFLOW_OPTION_ARRAY,  /* a number, nested lists, or the name of a small array */
  SLABFLOW_OPTION_INPUT,  /* an array of any size, which joins the inputs; given as its position among them */
  SLABFLOW_OPTION_TEXT
} slabflow_option_kind;

enum {
  SLABFLOW_OPTION_REQUIRED = 1,
  SLABFLOW_OPTION_PER_AXIS = 2, /* one value for all axes or one for each; the operation always sees one for each */
  SLABFLOW_OPTION_LIST = 4,     /* one value or a list; for axes also the word `all` */
  SLABFLOW_OPTION_LATE = 8,     /* may use results of other steps */
  /* It may be given per axis, and for an axis as [start, end]. If a job does so for any axis, the operation sees the
   * values for the starts of all axes, and then those for their ends. */
  SLABFLOW_OPTION_PER_END = 16,
  /* It gives the distance between elements. A job that leaves it out for an array with coordinates gets a notice. */
  SLABFLOW_OPTION_SPACING = 32
};

typedef struct slabflow_option {
  uint32_t size;
  const char* name;
  slabflow_option_kind kind;
  uint32_t flags;
  const char* default_text; /* as a user would type it, or NULL */
  double minimum;
  double maximum;
  const char* choices; /* separated by spaces; for an array option, words that may stand in place of an array */
  const char* help;
  /* For an option that is per axis: the value that leaves an axis alone, as a user would type it. NULL means the
   * default. */
  const char* neutral_text;
} slabflow_option;

/* The value of an option. */
typedef struct slabflow_value {
  uint32_t size;
  int32_t given;   /* the job names it; otherwise the default applies, or count is 0 */
  int32_t pending; /* it depends on data: count and shape hold, and prepare is called again with the numbers */
  int32_t ndim;
  int64_t shape[SLABFLOW_MAX_AXES];
  int64_t count;
  const double* numbers;
  const struct slabflow_value* const*
      items; /* of a per-axis array option, or a list of inputs: count, and no numbers */
  /* NULL, or for each number what a double lost of it. Only integers beyond 2^53 lose anything. */
  const double* residues;
  const char* text; /* of a text option; the word in place of an array; or the name of an input in a list */
} slabflow_value;

/* A source file for run-time compilation. A table of them ends with a NULL name and lives as long as the plugin. */
typedef struct slabflow_source {
  const char* name;
  const char* text;
} slabflow_source;

typedef struct slabflow_launch {
  uint32_t size;
  const slabflow_source* headers;
  const char* program; /* CUDA C++ that may include the headers; compiled once and cached */
  const char* entry;   /* an extern "C" kernel */
  uint32_t grid[3];
  uint32_t threads[3];
  uint32_t shared_bytes;
  void** arguments;
} slabflow_launch;

/* Services of the runtime. `context` is the one passed beside the table. */
typedef struct slabflow_host {
  uint32_t size;
  /* Records why the call fails. `option` may be NULL; otherwise the message points at it in the job. */
  void (*fail)(void* context, const char* option, const char* message);
  /* These work in kernels, launch in CUDA ones only, in the order of the call's stream. Copies are done with the host's
   * memory when they return. */
  int (*launch)(void* context, const slabflow_launch* launch);
  int (*upload)(void* context, void* to, const void* from, int64_t bytes);
  int (*download)(void* context, void* to, const void* from, int64_t bytes);
  /* This works in finish only. It adds a line to the summary of the run. */
  void (*note)(void* context, const char* text);
  /* This works in the kernels of both back ends. The blocks have one type and shape, and `from` may have any strides,
   * also 0 and negative ones. */
  int (*copy)(void* context, const slabflow_block* from, const slabflow_block* to);
  /* This works in prepare only. The job goes on, with a warning that points at the option. */
  void (*warn)(void* context, const char* option, const char* message);
} slabflow_host;

typedef struct slabflow_request {
  uint32_t size;
  const slabflow_host* host;
  void* context;
  int32_t input_count;
  const slabflow_array* const* inputs;
  int32_t option_count;
  const slabflow_option* const* options; /* the schema, and for a window `mode` and `cval` */
  const slabflow_value* const* values;
} slabflow_request;

typedef enum slabflow_pattern {
  /* Inputs arrive broadcast to the output's block. */
  SLABFLOW_POINTWISE,
  /* Inputs of one shape, each described by the output's box and readable for `reach` beyond it. The runtime applies the
     mode. */
  SLABFLOW_WINDOW,
  /* Inputs of one shape. Kernels add a block to a state of int64 words, in no particular order. */
  SLABFLOW_REDUCTION,
  /* The result has any shape. A kernel gets a block for each slabflow_access, in the order of their declaration. */
  SLABFLOW_DECLARED,
  /* It has no kernel, and always adds steps. An operation of any other pattern may add steps too. */
  SLABFLOW_EXPANDED
} slabflow_pattern;

/* What one axis of an input gives to the result. Index i of the result's axis `follows` reads `count` elements from
 * i * scale + first on; with a divisor, each end of that range is divided by it and rounded outwards. If `follows` is
 * -1, every element of the result reads the `count` elements from `first` on. */
typedef struct slabflow_axis_access {
  int32_t follows;
  int64_t scale; /* not 0; it may be negative if there is no divisor */
  int64_t first;
  int64_t count;
  int64_t divisor;
  /* If not 0, the range may arrive in consecutive layers, each in a call of its own for the same output block. That
   * block keeps its values from one call to the next. One axis of one access may have this. */
  int32_t in_layers;
  /* If not 0, the input whose integers are the only positions of this axis that are read; negative ones count from the
   * end. The kernel's block may then hold only a part of the range. */
  int32_t indexed_by;
} slabflow_axis_access;

/* One way in which a result reads an input. A kernel's block for it holds what the output's block reads, as far as the
 * input goes. It has no elements, and no data, where the output's block lies outside `begin` and `end`. */
typedef struct slabflow_access {
  uint32_t size;
  int32_t input;
  slabflow_axis_access axes[SLABFLOW_MAX_AXES]; /* of the input */
  int64_t begin[SLABFLOW_MAX_AXES]; /* the box of the result that reads in this way; it may pass the edges */
  int64_t end[SLABFLOW_MAX_AXES];
  /* Bit i is set if axis i of the input is slanted: an element of the result reads from floor(x) + first on, where x is
   * offsets[i] plus slopes[i] times the element's indices. What lies beyond an edge is read at that edge. `follows`
   * then only names the axis that x changes most with. */
  uint32_t slanted_axes;
  double offsets[SLABFLOW_MAX_AXES];
  double slopes[SLABFLOW_MAX_AXES][SLABFLOW_MAX_AXES];
} slabflow_access;

/* An option of a step. Flags are numbers here, choices are numbers or words in `text`, and an input option is the
 * number of an array. An option with an array for each axis takes one number for each, or those for the starts of all
 * axes and then those for their ends. */
typedef struct slabflow_setting {
  uint32_t size;
  const char* name;
  /* NULL, or an option of the expanding operation whose value is handed on, also if it is pending. The numbers, if
   * there are any, are then the positions of the values to hand on. */
  const char* from;
  int32_t is_list;
  int64_t count;
  const double* numbers;
  const char* text;
  int32_t names_array; /* the one number is that of an array, whose elements are the values */
} slabflow_setting;

typedef enum slabflow_step_kind {
  SLABFLOW_STEP_COMPUTE, /* an operation or a formula */
  SLABFLOW_STEP_VALUES,  /* the values of its one setting, as an array or a scalar */
  /* Begins a loop whose state starts as the one input. It gives the state as a round finds it. */
  SLABFLOW_STEP_BEGIN_LOOP,
  /* Ends the loop of the first input, whose next value is the second. It gives the last state. */
  SLABFLOW_STEP_END_LOOP
} slabflow_step_kind;

/* As the `times` of a loop: it goes on until a round changes nothing. */
#define SLABFLOW_UNTIL_SETTLED (-1)

/* A step of the graph that an operation expands into. Arrays are numbered: first the inputs, then the steps. */
typedef struct slabflow_step {
  uint32_t size;
  const char* operation; /* as a job names it, or NULL for a formula */
  const char* formula;   /* in which the arrays of this step are called a, b, c and so on */
  const char* result;    /* the one to take, if the operation has several; otherwise NULL */
  int32_t dtype;         /* as the `dtype` of a job's step, or -1 */
  int32_t input_count;
  const int32_t* inputs;
  int32_t setting_count;
  const slabflow_setting* const* settings;
  slabflow_step_kind kind;
  int32_t ndim; /* if not 0, a formula has this shape whatever it reads */
  int64_t shape[SLABFLOW_MAX_AXES];
  int64_t times; /* of a loop that begins */
} slabflow_step;

/* How two states combine, word by word. A state starts at the identity of its merge, or at zero for a custom one. */
typedef enum slabflow_merge {
  SLABFLOW_MERGE_SUM,
  SLABFLOW_MERGE_MIN,
  SLABFLOW_MERGE_MAX,
  SLABFLOW_MERGE_CUSTOM /* the operation's own function: exactly associative and commutative */
} slabflow_merge;

/* Where an axis of a result gets its name and its coordinates. */
typedef enum slabflow_axis_source_kind {
  /* From the axes that follow it, where an element lies in the middle of what it reads; or from the steps. */
  SLABFLOW_AXIS_BY_ACCESS,
  SLABFLOW_AXIS_NEW,       /* it has neither */
  SLABFLOW_AXIS_NAME_ONLY, /* it has the name of the input's axis, whose coordinates no longer hold */
  SLABFLOW_AXIS_SAMPLED,   /* index i lies at the position offset + scale * i of the input's axis */
  SLABFLOW_AXIS_OF_VALUES  /* index i stands for the value i of the input, after which it is named */
} slabflow_axis_source_kind;

typedef struct slabflow_axis_source {
  slabflow_axis_source_kind kind;
  int32_t input;
  int32_t axis;
  double scale;
  double offset;
} slabflow_axis_source;

/* What one use of an operation touches and gives. The runtime zeroes it, and prepare fills it. */
typedef struct slabflow_signature {
  uint32_t size;
  int32_t pattern; /* starts as the operation's */
  /* Declares the next result, with a NULL name if it is the only one. A pointwise or window result takes its shape
   * from the inputs, and the results of a declared access all have one shape. */
  void (*add_result)(struct slabflow_signature* self, const char* name, const slabflow_array* array);
  int64_t reach_before[SLABFLOW_MAX_AXES];
  int64_t reach_after[SLABFLOW_MAX_AXES];
  int32_t refuses_keep; /* a derivative, for which the mode `keep` has no meaning */
  slabflow_merge merge;
  int64_t state_words;
  int32_t extra_rounds; /* further reads of the inputs */
  int64_t carry_words;  /* what one round tells the next */
  void* unstable;       /* for slabflow's own operations */
  void (*add_access)(struct slabflow_signature* self, const slabflow_access* access);
  /* The inputs are to arrive in one type, which is that of `where` over them. prepare is then called again. */
  int32_t joins_types;
  /* Of a declared result: blocks begin at multiples of this along each axis, and 0 stands for 1. */
  int64_t granule[SLABFLOW_MAX_AXES];
  /* Adds a step, and gives the number of its array. The operation then consists of its steps alone, which are checked
   * as a job's are. They are not made again when lengths are found, so they may depend only on bounds. */
  int32_t (*add_step)(struct slabflow_signature* self, const slabflow_step* step);
  /* Makes an array the next result, with a NULL name if it is the only one. */
  void (*give)(struct slabflow_signature* self, const char* name, int32_t array);
  /* The CUDA kernel only launches kernels in the call's stream: it allocates nothing, copies nothing from the host and
   * waits for nothing. A loop may then record one call in a CUDA graph, and replay that in place of later calls. */
  int32_t replayable;
  slabflow_axis_source axis_sources[SLABFLOW_MAX_AXES]; /* for each axis of the results */
  int32_t keeps_units; /* the results measure what the first input does, and have its units and long name */
} slabflow_signature;

/* One kernel call. Many run at once on one instance, each with its own workspace, state and stream. */
typedef struct slabflow_call {
  uint32_t size;
  const slabflow_host* host;
  void* context;
  int32_t input_count;
  const slabflow_block* const* inputs;
  const slabflow_block* output; /* NULL in a reduction */
  void* workspace;              /* aligned to 256 bytes */
  int64_t* state;               /* in the memory of the back end */
  int32_t round;
  const int64_t* carry; /* in host memory */
  void* stream;         /* a cudaStream_t */
  int32_t multiprocessors;
  int32_t capability; /* 90 for sm_90 */
  void* unstable;
  int32_t result; /* which of several results `output` is; each that a job uses gets calls of its own */
} slabflow_call;

/* The end of a round, on the host and alike on every rank. */
typedef struct slabflow_outcome {
  uint32_t size;
  const slabflow_host* host;
  void* context;
  int32_t round;
  const int64_t* state; /* merged over all blocks */
  int64_t* carry;       /* as the round before left it, or zeros */
  void* const* results; /* dense, in the order declared; to be filled in the last round */
} slabflow_outcome;

typedef enum slabflow_complex_use {
  SLABFLOW_REFUSES_COMPLEX,
  SLABFLOW_TAKES_COMPLEX,
  /* It is linear, and the runtime applies it to the real and the imaginary part of its first input, one at a time. */
  SLABFLOW_COMPLEX_BY_PARTS
} slabflow_complex_use;

typedef struct slabflow_operation {
  uint32_t size;
  const char* name;
  const char* alias; /* or NULL */
  const char* help;
  const char* result_help;
  int32_t pattern;
  int32_t min_inputs;
  int32_t max_inputs;
  int32_t option_count;
  const slabflow_option* const* options;
  /* Checks the request and makes an instance. It needs no GPU, and reads no array. */
  int (*prepare)(const slabflow_request* request, slabflow_signature* signature, void** instance);
  void (*release)(void* instance);
  /* Bytes of workspace for a block of this shape or any within it. May be NULL. */
  int64_t (*workspace_bytes)(const void* instance, const int64_t* shape, int32_t on_gpu);
  /* A CPU kernel uses only the calling thread: the runtime runs one block on each of its threads. */
  int (*run_cpu)(const void* instance, const slabflow_call* call);
  int (*run_cuda)(const void* instance, const slabflow_call* call);
  void (*merge)(const void* instance, int32_t round, int64_t* into, const int64_t* from);
  int (*finish)(const void* instance, const slabflow_outcome* outcome);
  slabflow_complex_use complex_use; /* for the inputs that a job lists; options are never complex */
  /* NULL, or one step as a user writes it, on one line: {op: texture.roughness, input: image, radius: 2}. Its arrays
   * should be those of the job at the top of `slabflow ops --markdown`. */
  const char* example;
} slabflow_operation;

typedef struct slabflow_plugin {
  uint32_t size;
  uint32_t abi_version;
  const char* name;
  int32_t operation_count;
  const slabflow_operation* const* operations;
  const char* title; /* the heading above its operations in the reference; if it is NULL, the name serves */
} slabflow_plugin;

__attribute__((visibility("default"))) const slabflow_plugin* slabflow_plugin_entry(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */
#endif
