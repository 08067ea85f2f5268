/* Strided convolutions, each with its ReLU, and the pooling after them, forward and backward.
 *
 * A frame goes through every stage before the next begins, so its maps stay in the cache. Maps are
 * (height, width, channels), inside a border of zeros where the next stage pads. A window is then
 * `side` runs of adjacent numbers, read in place. Matrices are stored in bands of COLUMNS. Each
 * product is summed in tiles of ROWS by up to BANDS bands, which fill three quarters of the registers.
 */
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#ifdef __AVX2__
#include <immintrin.h>
#endif

/* The C library's exp does not vectorise. This one is good to about 1e-7, within 2^-60 to 2^60. */
static inline float exponential(float z) {
    float t = 1.44269504f * z;
    t = t < -60.0f ? -60.0f : t;
    t = t > 60.0f ? 60.0f : t;
    int32_t whole = (int32_t)(t + 127.5f), bits = whole << 23;
    float f = t - (float)(whole - 127), scale;
    memcpy(&scale, &bits, sizeof scale);
    float p = 0.0555041087f + f * (9.61812911e-3f + f * (1.33335581e-3f + f * 1.54035304e-4f));
    return scale * (1 + f * (0.693147181f + f * (0.240226507f + f * p)));
}

#ifdef __AVX512F__
enum { LANES = 16, BANDS = 4 };
#else
enum { LANES = 8, BANDS = 1 };
#endif
enum { ROWS = 6, COLUMNS = 16, PER_BAND = COLUMNS / LANES };
typedef float vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t mask __attribute__((vector_size(4 * LANES)));
typedef vector tile[ROWS][BANDS * PER_BAND];

#define INLINE static inline __attribute__((always_inline))
#define EACH_ROW _Pragma("GCC unroll 6") for (int r = 0; r < ROWS; r++)
#define EACH_VECTOR _Pragma("GCC unroll 4") for (int v = 0; v < bands * PER_BAND; v++)
#define ROW(at) ((vector *)(at))
/* Vector `v` of a row whose bands lie `apart`. */
#define BANDED(at, apart) ROW((at) + v / PER_BAND * (apart))[v % PER_BAND]

/* Calls `work` for all the columns, with the widest tiles that fit. Their sums stay in registers
 * only because the width is a constant in each call. */
#define IN_TILES(columns, work, ...)                                                              \
    do {                                                                                          \
        size_t at = 0;                                                                            \
        _Pragma("GCC unroll 4") for (int bands = BANDS; bands > 0; bands--)                       \
            for (; at + bands * COLUMNS <= (columns); at += bands * COLUMNS)                      \
                work(bands, at, __VA_ARGS__);                                                     \
    } while (0)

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
    float least_spread; /* if not zero, each frame is standardised by itself instead */
    const Stage *stage;
} Stack;

static inline vector where_positive(vector test, vector value) {
    return (vector)((test > 0) & (mask)value);
}

/* sums += the `length` numbers from each row's start, times bands of (length, COLUMNS). */
INLINE void multiply(int bands, tile sums, const float *from, const int32_t *starts, size_t length,
                     const float *matrix, size_t apart) {
    const float *rows[ROWS];
    EACH_ROW rows[r] = from + starts[r];
    for (size_t k = 0; k < length; k++, matrix += COLUMNS)
        EACH_ROW EACH_VECTOR sums[r][v] += rows[r][k] * BANDED(matrix, apart);
}

/* The stage's output, from channel `c` on. */
INLINE void convolve(int bands, size_t c, const Stage *s, const float *parameters,
                     const float *input, float *record) {
    size_t window = s->side * s->run;
    const float *weights = parameters + s->parameters, *biases = weights + window * s->channels;
    for (size_t p = 0; p < s->pixels; p += ROWS) {
        tile sums;
        EACH_ROW EACH_VECTOR sums[r][v] = ROW(biases + c)[v];
        for (size_t y = 0; y < s->side; y++)
            multiply(bands, sums, input + y * s->pitch, s->windows + p, s->run,
                     weights + c * window + y * s->run * COLUMNS, window * COLUMNS);
        EACH_ROW EACH_VECTOR /* unlike > 0, this lets a NaN show */
            ROW(record + s->outputs[p + r] + c)[v] = (vector)(~(sums[r][v] < 0) & (mask)sums[r][v]);
    }
}

/* Takes the stage's gradient in `d_record` back through the ReLU, and adds to its parameters'. */
INLINE void parameter_gradients(int bands, size_t c, const Stage *s, const float *input,
                                const float *record, float *d_record, float *d_parameters) {
    size_t window = s->side * s->run;
    float *d_weights = d_parameters + s->parameters, *d_biases = d_weights + window * s->channels;
    vector total[BANDS * PER_BAND] = {0};
    for (size_t p = 0; p < s->pixels; p++)
        EACH_VECTOR {
            vector *d = ROW(d_record + s->outputs[p] + c) + v;
            total[v] += *d = where_positive(ROW(record + s->outputs[p] + c)[v], *d);
        }
    EACH_VECTOR ROW(d_biases + c)[v] += total[v];

    d_weights += c * window;
    for (size_t y = 0; y < s->side; y++)
        for (size_t k = 0; k < s->run; k += ROWS, d_weights += ROWS * COLUMNS) {
            const float *from = input + y * s->pitch + k, *d_from = d_record + c;
            tile sums = {0};
            for (size_t p = 0; p < s->pixels; p++) {
                const float *x = from + s->windows[p], *d = d_from + s->outputs[p];
                EACH_ROW EACH_VECTOR sums[r][v] += x[r] * ROW(d)[v];
            }
            EACH_ROW EACH_VECTOR BANDED(d_weights + r * COLUMNS, window * COLUMNS) += sums[r][v];
        }
}

/* Adds to the gradient of the stage's input, from float `k` of each window's row `y` on. What lands
 * on the border is never read. */
INLINE void input_gradient(int bands, size_t k, size_t y, const Stage *s, const float *transposed,
                           float *d_record) {
    const float *weights = transposed + s->transposed + (y * s->run + k) * s->channels;
    for (size_t p = 0; p < s->pixels; p += ROWS) {
        tile sums = {0};
        multiply(bands, sums, d_record, s->outputs + p, s->channels, weights, s->channels * COLUMNS);
        EACH_ROW if (p + r < s->pixels)
            EACH_VECTOR ROW(d_record + s->windows[p + r] + y * s->pitch + k)[v] += sums[r][v];
    }
}

#define STRIP 48 /* 16 pixels: whole vectors, in which each lane keeps to one colour */

static void standardise(const Stack *net, const uint8_t *restrict frame, float *restrict input) {
    size_t size = net->frame, whole = size - size % STRIP;
    uint32_t sums[STRIP] = {0};
    float means[STRIP], squares[STRIP] = {0}, variance = 0;
    for (size_t i = 0; i < whole; i += STRIP)
        for (size_t k = 0; k < STRIP; k++) sums[k] += frame[i + k];
    for (size_t i = whole; i < size; i++) sums[i - whole] += frame[i];
    double totals[3] = {0};
    for (size_t k = 0; k < STRIP; k++) totals[k % 3] += sums[k];
    for (size_t k = 0; k < STRIP; k++) means[k] = totals[k % 3] / (size / 3);

    for (size_t i = 0; i < whole; i += STRIP)
        for (size_t k = 0; k < STRIP; k++) {
            float value = input[i + k] = frame[i + k] - means[k];
            squares[k] += value * value;
        }
    for (size_t i = whole; i < size; i++) {
        float value = input[i] = frame[i] - means[i - whole];
        squares[i - whole] += value * value;
    }
    for (size_t k = 0; k < STRIP; k++) variance += squares[k] / size;
    float gain = 1 / __builtin_sqrtf(variance + net->least_spread * net->least_spread);
    for (size_t i = 0; i < size; i++) input[i] *= gain;
}

static void normalise(const Stack *net, const uint8_t *restrict frame, float *restrict input) {
    if (net->least_spread) {
        standardise(net, frame, input);
        return;
    }
    float gain = net->gain, mean = net->mean;
    size_t i = 0, size = net->frame;
#ifdef __AVX2__ /* compilers widen the bytes in two steps, which takes twice as long */
    for (; i + 8 <= size; i += 8) {
        __m256i bytes = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(frame + i)));
        _mm256_storeu_ps(input + i, _mm256_cvtepi32_ps(bytes) * gain - mean);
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
            for (const Stage *s = net->stage; s < net->stage + net->stages; s++)
                IN_TILES(s->channels, convolve, s, parameters, s > net->stage ? record : input,
                         record);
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
            float *d_own = d_parameters + part * net->parameters;
            for (const Stage *s = net->stage + net->stages - 1; s > net->stage; s--) {
                IN_TILES(s->channels, parameter_gradients, s, record, record, d_record, d_own);
                for (size_t y = 0; y < s->side; y++)
                    IN_TILES(s->run, input_gradient, y, s, transposed, d_record);
            }
            normalise(net, frames + chosen[n] * net->frame, input);
            IN_TILES(net->stage->channels, parameter_gradients, net->stage, input, record, d_record,
                     d_own);
        }
}
