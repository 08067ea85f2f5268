/* What the training kernels share. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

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
