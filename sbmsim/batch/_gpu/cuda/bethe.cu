// The normalised Bethe Hessian of `partition._bethe`, whose comments explain the formulas.

// N is the entries' weights, plus strength * (u u^T - diag(u^2)).
struct Operator {
    float strength;
    bool is_sparse;
    bool has_uneven_totals;  // as `partition._embedding.uneven_totals`
};

// The scores clipped at a level, in units of that level.
struct Bulk {
    double centre;
    double scale;  // 1 / the level
    double mean;
    double x;      // the radius of the non-backtracking matrix's bulk
    double reach;  // the greatest distance from the mean

    __device__ double centred(float excess) const {
        return clipped((excess - centre) * scale, 1) + clipped(centre * scale, 1) - mean;
    }
};

// What an item's mean score adds to its sum of squares. Only in a dense sample does it matter.
__device__ inline double explained(const Trial& t, double total) {
    return t.start[t.n] > t.n * (t.n - 1.0) / 64 ? square(total) / (t.n - 1) : 0;
}

__device__ Bulk bulk_at(Team& team, const Trial& t, double centre, double level) {
    Bulk bulk = {centre, 1 / level, 0, 0, 0};
    double mean = 0, first = 0, second = 0, reach = 0;
    const int count = t.start[t.n];
    EACH(e, count) mean += bulk.centred(t.entries[e].weight);
    team.sum(mean);
    bulk.mean = mean /= t.n * (t.n - 1.0);
    EACH(i, t.n) {
        const int low = t.start[i], high = t.start[i + 1], unlisted = t.n - 1 - (high - low);
        double total = -unlisted * mean, degree = unlisted * square(mean);
        double fourth = degree * square(mean);
        if (unlisted) reach = fmax(reach, fabs(mean));
        for (int e = low; e < high; ++e) {
            const double s = bulk.centred(t.entries[e].weight);
            total += s;
            degree += s * s;
            fourth += square(s * s);
            if (fabs(s) > reach) reach = fabs(s);
        }
        degree -= explained(t, total);
        first += degree;
        second += square(degree) - fourth;
    }
    team.sum(first, second);
    bulk.x = first > 0 ? sqrt(fmax(second, 0.0) / first) : 0;
    bulk.reach = team.max(reach);
    return bulk;
}

__device__ double rough_median(const Trial& t) {
    const auto sampled = [&](Index k) { return t.entries[k * t.start[t.n] / SAMPLED].weight; };
    for (int a = 0;; ++a) {
        int below = 0, above = 0;
        for (int b = 0; b < SAMPLED; ++b) {
            below += sampled(b) < sampled(a);
            above += sampled(b) > sampled(a);
        }
        if (2 * below < SAMPLED && 2 * above < SAMPLED) return sampled(a);
    }
}

// Lower the level until no score is past x, which falls with it.
__device__ Bulk clipped_bulk(Team& team, const Trial& t) {
    const int count = t.start[t.n];
    const double every = t.n * (t.n - 1.0), centre = count > every / 2 ? rough_median(t) : 0;
    double top = 0, least = VAST;
    EACH(e, count + (count < every)) {
        const double size = fabs((e < count ? t.entries[e].weight : 0) - centre);
        if (size > top) top = size;
        if (size > 0 && size < least) least = size;
    }
    top = team.max(top);
    least = -team.max(-least);
    double level = top > 0 ? top : 1;
    for (int attempt = 1;; ++attempt) {
        Bulk bulk = bulk_at(team, t, centre, level);
        if (bulk.reach <= (HEADROOM + 0.01) * bulk.x || level <= least || attempt == CLIPS) {
            bulk.x = fmax(fmax(bulk.x, bulk.reach / HEADROOM), 1e-6);
            return bulk;
        }
        level = fmax(level * fmax(HEADROOM * bulk.x / bulk.reach, 0.25), least);
    }
}

// Turn the entries' scores into N's weights, and fill in u.
__device__ Operator bethe_operator(Team& team, const Trial& t) {
    const Bulk bulk = clipped_bulk(team, t);
    const double x = bulk.x, mean = bulk.mean, idle = -mean / (x * x - mean * mean);
    double first = 0, second = 0, noise = 0;
    EACH(i, t.n) {
        const int low = t.start[i], high = t.start[i + 1], unlisted = t.n - 1 - (high - low);
        double total = -unlisted * mean, diagonal = 1 + total * idle, weights = 0;
        for (int e = low; e < high; ++e) {
            const double s = bulk.centred(t.entries[e].weight), ratio = s / (x * x - s * s);
            const double weight = x * (ratio - idle);
            t.entries[e].weight = (float)weight;
            total += s;
            diagonal += s * ratio;
            weights += weight;
            noise += square(weight);
        }
        t.u[i] = (float)(1 / sqrt(diagonal - explained(t, total) / (x * x)));
        first += weights;
        second += square(weights);
    }
    team.sum(first, second, noise);
    EACH(i, t.n) {
        const float u = t.u[i];
        for (int e = t.start[i], end = t.start[i + 1]; e < end; ++e)
            t.entries[e].weight *= u * t.u[t.entries[e].other];
    }
    const bool is_sparse = t.start[t.n] <= SPARSE * t.n * (t.n - 1.0);
    const double limit = 1.1 + 6 * sqrt(2.0 / t.n);  // as `dispersion_limit`
    const bool uneven = second - square(first) / t.n > limit * noise;
    return {(float)(x * idle), is_sparse, is_sparse && uneven};
}
