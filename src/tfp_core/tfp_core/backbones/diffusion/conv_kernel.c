/* Strided convolutions, each with its ReLU, and the pooling after them, forward and backward.
 *
 * A frame goes through every stage before the next begins, so its maps stay in the cache. Maps are
 * (height, width, channels), inside a border of zeros where the next stage pads. A window is then
 * `side` runs of adjacent numbers, read in place. Each product is summed in tiles of ROWS by COLUMNS,
 * which fill twelve of AVX2's sixteen registers.
 */
#include "../../kernels.h"
#ifdef __AVX2__
#include <immintrin.h>
#endif

enum { LANES = 8, ROWS = 6, COLUMNS = 2 * LANES };
typedef float vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t mask __attribute__((vector_size(4 * LANES)));
typedef vector tile[ROWS][2];

#define EACH_ROW _Pragma("GCC unroll 6") for (int r = 0; r < ROWS; r++)
#define PAIR(at) ((vector *)(at))

/* Offsets count floats. Those of maps start from one frame's record, which holds all of its maps. */
typedef struct {
    size_t side, run, pitch; /* a window's rows, the floats in each, and the way between two */
    size_t pixels, channels; /* of the output */
    size_t parameters;       /* its weights (channels / COLUMNS, window, COLUMNS), then its biases */
    size_t transposed;       /* its weights as (window / COLUMNS, channels, COLUMNS) */
    const int32_t *windows;  /* for each output pixel, where it reads */
    const int32_t *outputs;  /* and where it is. Both lists repeat their last to fill a tile */
} Stage;

typedef struct {
    size_t stages, frame, record, parameters; /* a count, then the sizes of each */
    size_t cells, keys;                       /* rows of the pooling matrix, of each kind */
    float gain, mean;
    const Stage *stage;
} Stack;

static inline vector where_positive(vector test, vector value) {
    return (vector)((test > 0) & (mask)value);
}

/* sums += the `length` numbers from each row's start, times a matrix of (length, COLUMNS). */
static inline void multiply(tile sums, const float *from, const int32_t *starts, size_t length,
                            const float *matrix) {
    const float *rows[ROWS];
    EACH_ROW rows[r] = from + starts[r];
    for (size_t k = 0; k < length; k++, matrix += COLUMNS) {
        vector left = PAIR(matrix)[0], right = PAIR(matrix)[1];
        EACH_ROW sums[r][0] += rows[r][k] * left, sums[r][1] += rows[r][k] * right;
    }
}

static void convolve(const Stage *s, const float *parameters, const float *input, float *record) {
    size_t window = s->side * s->run;
    const float *weights = parameters + s->parameters, *biases = weights + window * s->channels;
    for (size_t c = 0; c < s->channels; c += COLUMNS, weights += window * COLUMNS)
        for (size_t p = 0; p < s->pixels; p += ROWS) {
            tile sums;
            EACH_ROW sums[r][0] = PAIR(biases + c)[0], sums[r][1] = PAIR(biases + c)[1];
            for (size_t y = 0; y < s->side; y++)
                multiply(sums, input + y * s->pitch, s->windows + p, s->run,
                         weights + y * s->run * COLUMNS);
            EACH_ROW for (int half = 0; half < 2; half++) /* unlike > 0, this lets a NaN show */
                PAIR(record + s->outputs[p + r] + c)[half] =
                    (vector)(~(sums[r][half] < 0) & (mask)sums[r][half]);
        }
}

/* Takes the stage's gradient in `d_record` back through the ReLU, and adds to its parameters'. */
static void parameter_gradients(const Stage *s, const float *input, const float *record,
                                float *d_record, float *d_parameters) {
    float *d_weights = d_parameters + s->parameters;
    float *d_biases = d_weights + s->side * s->run * s->channels;
    for (size_t c = 0; c < s->channels; c += COLUMNS) {
        vector total[2] = {0};
        for (size_t p = 0; p < s->pixels; p++)
            for (int half = 0; half < 2; half++) {
                vector *d = PAIR(d_record + s->outputs[p] + c) + half;
                total[half] += *d = where_positive(PAIR(record + s->outputs[p] + c)[half], *d);
            }
        PAIR(d_biases + c)[0] += total[0], PAIR(d_biases + c)[1] += total[1];

        for (size_t y = 0; y < s->side; y++)
            for (size_t k = 0; k < s->run; k += ROWS, d_weights += ROWS * COLUMNS) {
                const float *from = input + y * s->pitch + k, *d_from = d_record + c;
                tile sums = {0};
                for (size_t p = 0; p < s->pixels; p++) {
                    const float *x = from + s->windows[p], *d = d_from + s->outputs[p];
                    vector left = PAIR(d)[0], right = PAIR(d)[1];
                    EACH_ROW sums[r][0] += x[r] * left, sums[r][1] += x[r] * right;
                }
                EACH_ROW for (int half = 0; half < 2; half++)
                    PAIR(d_weights + r * COLUMNS)[half] += sums[r][half];
            }
    }
}

/* Adds to the gradient of the stage's input. What lands on the border is never read. */
static void input_gradient(const Stage *s, const float *transposed, float *d_record) {
    const float *weights = transposed + s->transposed;
    for (size_t y = 0; y < s->side; y++)
        for (size_t k = 0; k < s->run; k += COLUMNS, weights += s->channels * COLUMNS)
            for (size_t p = 0; p < s->pixels; p += ROWS) {
                tile sums = {0};
                multiply(sums, d_record, s->outputs + p, s->channels, weights);
                EACH_ROW if (p + r < s->pixels) {
                    vector *d = PAIR(d_record + s->windows[p + r] + y * s->pitch + k);
                    d[0] += sums[r][0], d[1] += sums[r][1];
                }
            }
}

static void normalise(const Stack *net, const uint8_t *restrict frame, float *restrict input) {
    float gain = net->gain, mean = net->mean;
    size_t i = 0, size = net->frame;
#ifdef __AVX2__ /* compilers widen the bytes in two steps, which takes twice as long */
    for (; i + LANES <= size; i += LANES) {
        __m256i bytes = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(frame + i)));
        *PAIR(input + i) = _mm256_cvtepi32_ps(bytes) * gain - mean;
    }
#endif
    for (; i < size; i++) input[i] = frame[i] * gain - mean;
}

/* Zeroes whatever lies between one pixel and the next. */
static void clear_borders(const Stack *net, float *record) {
    size_t end = 0;
    for (const Stage *s = net->stage; s < net->stage + net->stages; s++)
        for (size_t p = 0; p < s->pixels; p++) {
            size_t start = s->outputs[p];
            if (start > end) memset(record + end, 0, (start - end) * sizeof *record);
            end = start + s->channels;
        }
}

#define EACH_CHANNEL _Pragma("omp simd") for (size_t c = 0; c < channels; c++)

/* Cells are weighted sums of the last map; keys, of its softmax over the pixels. The softmax is
 * kept at the record's end, after that map. */
static void pool(const Stack *net, const float *pooling, float *record, float *pooled) {
    const Stage *last = net->stage + net->stages - 1;
    size_t pixels = last->pixels, channels = last->channels;
    float *map = record + last->outputs[0], *shares = map + pixels * channels;
    if (net->keys) {
        float top[channels], total[channels];
        EACH_CHANNEL top[c] = total[c] = 0;
        for (size_t at = 0; at < pixels * channels; at += channels)
            EACH_CHANNEL top[c] = map[at + c] > top[c] ? map[at + c] : top[c];
        for (size_t at = 0; at < pixels * channels; at += channels)
            EACH_CHANNEL total[c] += shares[at + c] = exponential(map[at + c] - top[c]);
        EACH_CHANNEL total[c] = 1 / total[c];
        for (size_t at = 0; at < pixels * channels; at += channels)
            EACH_CHANNEL shares[at + c] *= total[c];
    }
    for (size_t row = 0; row < net->cells + net->keys; row++, pooled += channels) {
        const float *from = row < net->cells ? map : shares;
        EACH_CHANNEL pooled[c] = 0;
        for (size_t p = 0; p < pixels; p++, from += channels) {
            float weight = *pooling++;
            if (weight != 0) EACH_CHANNEL pooled[c] += weight * from[c];
        }
    }
}

static void pool_back(const Stack *net, const float *pooling, const float *record,
                      const float *pooled, const float *d_pooled, float *d_record) {
    const Stage *last = net->stage + net->stages - 1;
    size_t pixels = last->pixels, channels = last->channels;
    const float *shares = record + last->outputs[0] + pixels * channels;
    for (size_t row = 0; row < net->cells + net->keys; row++) {
        const float *mean = pooled + row * channels, *d = d_pooled + row * channels;
        for (size_t at = 0; at < pixels * channels; at += channels) {
            float weight = *pooling++, *d_map = d_record + last->outputs[0] + at;
            if (row >= net->cells)
                EACH_CHANNEL d_map[c] += d[c] * shares[at + c] * (weight - mean[c]);
            else if (weight != 0)
                EACH_CHANNEL d_map[c] += d[c] * weight;
        }
    }
}

static size_t pooled_size(const Stack *net) {
    return (net->cells + net->keys) * net->stage[net->stages - 1].channels;
}

/* `chosen` lists `count` of the frames. Each of `parts` threads takes an equal share of them, and
 * has its own row of `inputs`. */
void forward(size_t count, size_t parts, const Stack *net, const int64_t *chosen,
             const uint8_t *frames, const float *pooling, const float *parameters, float *records,
             float *pooled, float *inputs) {
#pragma omp parallel for num_threads(parts)
    for (size_t part = 0; part < parts; part++)
        for (size_t n = count * part / parts; n < count * (part + 1) / parts; n++) {
            float *input = inputs + part * net->frame, *record = records + n * net->record;
            normalise(net, frames + chosen[n] * net->frame, input);
            clear_borders(net, record);
            for (size_t i = 0; i < net->stages; i++)
                convolve(net->stage + i, parameters, i ? record : input, record);
            pool(net, pooling, record, pooled + n * pooled_size(net));
        }
}

/* A thread also has its own row of `d_records` and `d_parameters`. */
void backward(size_t count, size_t parts, const Stack *net, const int64_t *chosen,
              const uint8_t *frames, const float *pooling, const float *transposed,
              const float *records, const float *pooled, const float *d_pooled, float *inputs,
              float *d_records, float *d_parameters) {
#pragma omp parallel for num_threads(parts)
    for (size_t part = 0; part < parts; part++)
        for (size_t n = count * part / parts; n < count * (part + 1) / parts; n++) {
            float *input = inputs + part * net->frame, *d_record = d_records + part * net->record;
            const float *record = records + n * net->record;
            size_t at = n * pooled_size(net);
            memset(d_record, 0, net->record * sizeof *d_record);
            pool_back(net, pooling, record, pooled + at, d_pooled + at, d_record);
            for (size_t i = net->stages - 1; i > 0; i--) {
                parameter_gradients(net->stage + i, record, record, d_record,
                                    d_parameters + part * net->parameters);
                input_gradient(net->stage + i, transposed, d_record);
            }
            normalise(net, frames + chosen[n] * net->frame, input);
            parameter_gradients(net->stage, input, record, d_record,
                                d_parameters + part * net->parameters);
        }
}
