/* The LTC cell's synapses and solver, forward and backward, with nothing stored per synapse.
 *
 * `synapses` is (sources, 4, units): the slope and offset of each one's sigmoid, its conductance,
 * and that times its reversal potential. `sums` is (rows, 2, units): the current that the open
 * synapses drive, and their total conductance. Functions add to their outputs.
 */
#include "../kernels.h"

static inline float sigmoid(float z) { return 1 / (1 + exponential(-z)); }

void conduct(size_t rows, size_t sources, size_t units, const float *synapses,
             const float *potentials, float *sums) {
    for (size_t i = 0; i < sources; i++) {
        const float *s = synapses + i * 4 * units;
        for (size_t row = 0; row < rows; row++) {
            float v = potentials[row * sources + i], *sum = sums + row * 2 * units;
#pragma omp simd
            for (size_t j = 0; j < units; j++) {
                float open = sigmoid(s[j] * v - s[units + j]);
                sum[j] += open * s[3 * units + j];
                sum[units + j] += open * s[2 * units + j];
            }
        }
    }
}

void conduct_back(size_t rows, size_t sources, size_t units, const float *synapses,
                  const float *potentials, const float *d_sums, float *d_synapses,
                  float *d_potentials) {
    for (size_t i = 0; i < sources; i++) {
        const float *s = synapses + i * 4 * units;
        float *d = d_synapses + i * 4 * units;
        for (size_t row = 0; row < rows; row++) {
            const float *d_sum = d_sums + row * 2 * units;
            float v = potentials[row * sources + i], d_v = 0;
#pragma omp simd reduction(+ : d_v)
            for (size_t j = 0; j < units; j++) {
                float open = sigmoid(s[j] * v - s[units + j]);
                float d_open = d_sum[j] * s[3 * units + j] + d_sum[units + j] * s[2 * units + j];
                float d_z = d_open * open * (1 - open);
                d[j] += d_z * v;
                d[units + j] -= d_z;
                d[2 * units + j] += d_sum[units + j] * open;
                d[3 * units + j] += d_sum[j] * open;
                d_v += d_z * s[j];
            }
            d_potentials[row * sources + i] += d_v;
        }
    }
}

/* Each solver step is v' = (inertia v + current) / (inertia + conductance).
 *
 * `inertia` is (steps, rows, units), and zero on padding. `sums` is (steps, rows, 2, units) and
 * comes holding the leak and the senses. `potentials` has one step more, and comes with the first.
 */
void solve(size_t steps, size_t rows, size_t units, const float *synapses, const float *inertia,
           float *sums, float *potentials) {
    size_t size = rows * units;
    for (size_t step = 0; step < steps; step++) {
        conduct(rows, units, units, synapses, potentials, sums);
        for (size_t row = 0; row < rows; row++)
            for (size_t j = 0, at = row * units; j < units; j++, at++) {
                const float *sum = sums + row * 2 * units + j;
                float v = potentials[at], c = inertia[at];
                potentials[size + at] = c == 0 ? v : (c * v + sum[0]) / (c + sum[units]);
            }
        inertia += size, sums += 2 * size, potentials += size;
    }
}

void solve_back(size_t steps, size_t rows, size_t units, const float *synapses,
                const float *inertia, const float *sums, const float *potentials,
                float *d_synapses, float *d_inertia, float *d_sums, float *d_potentials) {
    size_t size = rows * units;
    for (size_t step = steps; step-- > 0;) {
        for (size_t row = step * rows; row < (step + 1) * rows; row++)
            for (size_t j = 0, at = row * units; j < units; j++, at++) {
                size_t current = row * 2 * units + j, conductance = current + units;
                float c = inertia[at], d_after = d_potentials[size + at];
                float share = c == 0 ? 0 : d_after / (c + sums[conductance]);
                d_sums[current] += share;
                d_sums[conductance] -= share * potentials[size + at];
                d_inertia[at] += share * (potentials[at] - potentials[size + at]);
                d_potentials[at] += c == 0 ? d_after : share * c;
            }
        conduct_back(rows, units, units, synapses, potentials + step * size,
                     d_sums + 2 * step * size, d_synapses, d_potentials + step * size);
    }
}
