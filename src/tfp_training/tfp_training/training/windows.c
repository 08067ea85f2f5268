/* Copies windows out of frames, with a gain for each colour, in one pass. See windows.py. */

#include <math.h>
#include <stdint.h>
#include <string.h>
#ifdef __AVX2__
#include <immintrin.h>
#endif

/* A whole number of pixels, and of vector registers. */
enum { RUN = 96 };
/* How many bytes before they are written the output's are fetched. */
enum { AHEAD = 4096 };

static int64_t within(int64_t value, int64_t low, int64_t high) {
    return value < low ? low : value > high ? high : value;
}

static inline uint8_t scaled(uint8_t value, float gain) {
    int32_t rounded = (int32_t)rintf(value * gain);
    return rounded > 255 ? 255 : rounded;
}

#ifdef __AVX2__
static inline __m256i scaled_8(const uint8_t *bytes, const float *gains) {
    __m256i values = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)bytes));
    return _mm256_cvtps_epi32(_mm256_mul_ps(_mm256_cvtepi32_ps(values), _mm256_loadu_ps(gains)));
}

/* Compilers do not see that rounding and saturating are part of converting and packing. */
static inline void scale_32(uint8_t *bytes, const float *gains) {
    __m256i low = _mm256_packs_epi32(scaled_8(bytes, gains), scaled_8(bytes + 8, gains + 8));
    __m256i high =
        _mm256_packs_epi32(scaled_8(bytes + 16, gains + 16), scaled_8(bytes + 24, gains + 24));
    __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    __m256i packed = _mm256_permutevar8x32_epi32(_mm256_packus_epi16(low, high), order);
    _mm256_storeu_si256((__m256i *)bytes, packed);
}
#else
static inline void scale_32(uint8_t *restrict bytes, const float *restrict gains) {
    for (int i = 0; i < 32; i++) bytes[i] = scaled(bytes[i], gains[i]);
}
#endif

static void scale(uint8_t *restrict bytes, int64_t count, const float *restrict gains) {
    for (; count >= RUN; count -= RUN, bytes += RUN)
        for (int i = 0; i < RUN; i += 32) scale_32(bytes + i, gains + i);
    for (int i = 0; i < count; i++) bytes[i] = scaled(bytes[i], gains[i]);
}

/* `sizes` are the count, the windows' height and width, and the frames' height and width. Each
   window overlaps its frame. `gains` may be NULL. */
void copy_windows(uint8_t *out, const uint8_t *source, const int64_t *frames,
                  const int64_t *corners, const int64_t *sizes, const float *gains) {
    const int64_t height = sizes[1], width = sizes[2], rows = sizes[3], columns = sizes[4];
    const int64_t whole = rows * columns * 3;
    float repeated[RUN];
    for (int i = 0; gains && i < RUN; i++) repeated[i] = gains[i % 3];

    for (int64_t n = 0; n < sizes[0]; n++) {
        const uint8_t *frame = source + frames[n] * whole;
        const uint8_t *next = source + frames[n + 1 < sizes[0] ? n + 1 : n] * whole;
        const int64_t top = corners[2 * n], left = corners[2 * n + 1];
        const int64_t first = within(-left, 0, width), end = within(columns - left, 0, width);
        uint8_t *unscaled = out;
        for (int64_t y = 0; y < height; y++, out += width * 3) {
            const int64_t offset = within(top + y, 0, rows - 1) * columns * 3;
            const uint8_t *row = frame + offset;
            /* Memory is the limit, so the next frame is fetched while earlier rows are scaled. */
            for (int64_t i = 0; i < columns * 3; i += 64) __builtin_prefetch(next + offset + i);
            for (int64_t i = 0; i < width * 3; i += 64) __builtin_prefetch(out + AHEAD + i, 1);
            if (gains) {
                const int64_t count = (out - unscaled) / RUN * RUN;
                scale(unscaled, count, repeated);
                unscaled += count;
            }
            for (int64_t x = 0; x < first; x++) memcpy(out + 3 * x, row, 3);
            memcpy(out + 3 * first, row + 3 * (left + first), 3 * (end - first));
            for (int64_t x = end; x < width; x++) memcpy(out + 3 * x, row + 3 * (columns - 1), 3);
        }
        if (gains) scale(unscaled, out - unscaled, repeated);
    }
}
