// The Chebyshev block iteration of `partition._eigen`, for the r - 1 leading eigenvectors.
//
// The block is r vectors, rounded up to whole panels. If that is more than n, the rest are zero.

struct Product {
    Quad along;     // u^T y
    float longest;  // the greatest squared norm
};

// Set y to scale * (N - shift) x, less the old y if it `recurs`. `along` is u^T x.
__device__ Product multiply(
    Team& team, const Trial& t, float strength, const Quad* x, Quad* y, Quad along, float shift,
    float scale, bool recurs
) {
    const Entry* entries = t.entries;
    x = team.cached(x, t.n);
    Quad dot = {}, norm = {};
    EACH(i, t.n) {
        const float u = t.u[i];
        const Quad own = x[i];
        Quad sum = (along - own * u) * (strength * u) - own * shift;
#pragma unroll 4
        for (int e = t.start[i], end = t.start[i + 1]; e < end; ++e) {
            const Entry entry = entries[e];
            sum = sum + x[entry.other] * entry.weight;
        }
        sum = recurs ? sum * scale - y[i] : sum * scale;
        y[i] = sum;
        dot = dot + sum * u;
        norm = norm + sum * sum;
    }
    team.sum(dot[0], dot[1], dot[2], dot[3], norm[0], norm[1], norm[2], norm[3]);
    return {dot, greatest(norm)};
}

// The Chebyshev polynomial of [low, high], cut short once a vector has grown by `growth`.
struct Filter {
    double low, high;
    int degree;
    double growth;
};

// Filter one panel x in place, and leave N x in y.
__device__ void chebyshev(
    Team& team, const Trial& t, float strength, Filter filter, Quad* x, Quad* y
) {
    const float centre = (filter.high + filter.low) / 2, radius = (filter.high - filter.low) / 2;
    Product found = {};
    EACH(i, t.n) found.along = found.along + x[i] * t.u[i];
    team.sum(found.along);
    int step = 0;
    for (; step < filter.degree && found.longest <= square(filter.growth); ++step) {
        Quad *from = step % 2 ? y : x, *to = step % 2 ? x : y;
        const float scale = (step ? 2 : 1) / radius;
        found = multiply(team, t, strength, from, to, found.along, centre, scale, step > 0);
    }
    if (step % 2) {
        EACH(i, t.n) x[i] = y[i];
        team.sync();
    }
    multiply(team, t, strength, x, y, found.along, 0, 1, false);
}

// All inner products between two blocks, given that they are symmetric.
__device__ void inner_products(Team& team, int n, const Quad* left, const Quad* right, Matrix out) {
    for (int p = 0; p < out.size / 4; ++p)
        for (int q = 0; q <= p; ++q) {
            double sums[16] = {};
            EACH(i, n) {
                const Quad a = left[(Index)p * n + i], b = right[(Index)q * n + i];
                for (int k = 0; k < 16; ++k) sums[k] += (double)a[k / 4] * b[k % 4];
            }
            team.sum_each(sums);
            if (team.rank == 0)
                for (int k = 0; k < 16; ++k)
                    out(4 * p + k / 4, 4 * q + k % 4) = out(4 * q + k % 4, 4 * p + k / 4) = sums[k];
        }
    team.sync();
}

// Rayleigh-Ritz for the block x and y = N x. It fills t.turn, and returns the values, falling.
__device__ const double* ritz_values(Team& team, const Trial& t, const Quad* x, const Quad* y) {
    const int width = 4 * panels_for(t.r), area = width * width;
    const Matrix gram = {t.matrices, width}, image = {gram.values + area, width};
    const Matrix basis = {image.values + area, width}, other = {basis.values + area, width};
    double *angles = other.values + area, *values = angles + width;
    inner_products(team, t.n, x, x, gram);
    inner_products(team, t.n, x, y, image);

    diagonalise(team, gram, basis, angles);
    fill(team, basis, [&](int i, int j) {
        const double least = 1e-14 * series(width, [&](int k) { return gram(k, k); }) + 1e-100;
        return basis(i, j) / sqrt(fmax(gram(j, j), least));
    });
    fill(team, other, [&](int i, int j) {
        return series(width, [&](int k) { return image(i, k) * basis(k, j); });
    });
    fill(team, image, [&](int i, int j) {
        return series(width, [&](int k) { return basis(k, i) * other(k, j); });
    });
    diagonalise(team, image, other, angles);

    const auto value = [&](int k) { return k < t.n ? image(k, k) : -VAST; };
    EACH(at, area) {
        const int i = at / width, j = at % width;
        const int place = (int)series(width, [&](int k) {
            return value(k) > value(j) || (value(k) == value(j) && k < j);
        });
        const double part = series(width, [&](int k) { return basis(i, k) * other(k, j); });
        t.turn[(i * width + place) / 4][place % 4] = (float)part;
        if (i == 0) values[place] = image(j, j);
    }
    team.sync();
    return values;
}

// Write panel p of the Ritz vectors to `out`, and return their squared residuals.
__device__ Quad ritz_vectors(
    Team& team, const Trial& t, const Quad* x, const Quad* y, const double* values, int p, Quad* out
) {
    const int panels = panels_for(t.r);
    const Quad* turn = team.cached(t.turn, 4 * panels * panels);
    Quad shifts, squares = {};
    for (int k = 0; k < 4; ++k) shifts[k] = (float)values[4 * p + k];
    EACH(i, t.n) {
        Quad vector = {}, image = {};
        for (int q = 0; q < panels; ++q) {
            const Quad a = x[(Index)q * t.n + i], b = y[(Index)q * t.n + i];
            for (int k = 0; k < 4; ++k) {
                const Quad column = turn[(4 * q + k) * panels + p];
                vector = vector + column * a[k];
                image = image + column * b[k];
            }
        }
        out[(Index)p * t.n + i] = vector;
        image = image - vector * shifts;
        squares = squares + image * image;
    }
    team.sum(squares);
    return squares;
}

struct Eigenpairs {
    const double* values;  // falling
    const Quad* vectors;   // [panel, item]
    bool converged;
    double lowest;  // of the Ritz values met
};

__device__ Eigenpairs top_eigenpairs(Team& team, const Trial& t, float strength) {
    const int n = t.n, wanted = t.r - 1, panels = panels_for(t.r), used = min(4 * panels, n);
    Quad *x = t.vectors, *next = x + (Index)panels * n, *y = t.points;
    EACH(i, n) {
        Random random(t.key, VECTORS, i);
        for (int k = 0; k < 4 * panels; ++k) {
            const double value = (random.uniform() - 0.5) * sqrt(12.0 / n);
            x[(Index)(k / 4) * n + i][k % 4] = k < used ? (float)value : 0;
        }
    }
    const double spacing = 1 / square(cbrt((double)n));  // of the eigenvalues at the bulk's edge
    // A block that spans everything needs no filter.
    const int degree = used < n ? (int)(8 / sqrt(spacing)) : 0;
    const double growth = fmin(GROWTH_OF_ONE * wanted * wanted, FIRST_GROWTH);
    Filter filter = {-1 - spacing, 1 - 2 * spacing, degree, growth};
    double &low = filter.low, &high = filter.high, lowest = 0;
    for (int pass = 1;; ++pass) {
        for (Index p = 0; p < panels; ++p)
            chebyshev(team, t, strength, filter, x + p * n, y + p * n);
        const double* values = ritz_values(team, t, x, y);
        double residual = 0, spare_residual = 0;
        for (int p = 0; p < panels; ++p) {
            const Quad squares = ritz_vectors(team, t, x, y, values, p, next);
            for (int k = 0; k < 4; ++k) {
                if (4 * p + k < wanted) residual = fmax(residual, (double)sqrtf(squares[k]));
                if (4 * p + k == wanted) spare_residual = sqrtf(squares[k]);
            }
        }
        const double weakest = values[wanted - 1], spare = values[wanted], last = values[used - 1];
        lowest = fmin(lowest, last);
        // The spare vector may still be short of the bulk's edge, which is taken to be 1 at most.
        const double edge = fmax(fmax(spare, high), fmin(spare + 2 * spare_residual, 1.0));
        const double target = fmax(EIGEN_TOLERANCE * sqrt(fmax(weakest - edge, 0.0)), spacing / 4);
        const bool converged = used == n || (residual <= target && weakest >= high);
        if (converged || pass == PASSES) return {values, next, converged, lowest};

        if (last < low) low = 1.1 * last;  // an outlier below the bulk has grown too
        if (weakest < high + spacing) high -= fmax(1 - high, spacing);
        high = fmax(fmax(high, fmin(last, weakest - spacing / 2)), low + spacing);
        const double rate = acosh(fmax((2 * weakest - high - low) / (high - low), 1 + spacing));
        filter.degree = 1 + (int)(log(1.5 * fmax(residual / target, 1.0)) / rate);
        filter.growth = GROWTH;
        Quad* const old = x;
        x = next;
        next = old;
    }
}
