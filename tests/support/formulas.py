"""The metrics written out plainly, in float64 and on whole images."""

import numpy as np
from scipy.signal import correlate2d


def filtered(image, window):
    return correlate2d(image, window, "valid")


def gaussian(size, sigma):
    di, dj = np.indices((size, size)) - size // 2
    window = np.exp(-(di**2 + dj**2) / (2 * sigma**2))
    return window / window.sum()


def statistics(x, y, window):
    mx, my = filtered(x, window), filtered(y, window)
    vx, vy = filtered(x * x, window) - mx**2, filtered(y * y, window) - my**2
    return mx, my, vx, vy, filtered(x * y, window) - mx * my


def ratio(above, below, undefined):
    return np.divide(above, below, out=np.full_like(above, undefined), where=below != 0)


def sigmoid(t):
    return 1 / (1 + np.exp(-t))


def entropy(*images):
    _, counts = np.unique(sum(256**i * image for i, image in enumerate(images)), return_counts=True)
    return -np.sum(counts / counts.sum() * np.log2(counts / counts.sum()))


def pearson(x, y):
    return np.corrcoef(x.ravel(), y.ravel())[0, 1]


def mean_gradient(a, b, f):
    down, across = np.gradient(f)
    return np.sqrt((down**2 + across**2) / 2).sum() / ((f.shape[0] - 1) * (f.shape[1] - 1))


def slopes(image, weights=(1, 2, 1), border="constant"):
    window, padded = np.outer(weights, [-1, 0, 1]), np.pad(image, 1, border)
    return filtered(padded, window), filtered(padded, window.T)


def sobel(image):
    dx, dy = slopes(image)
    return np.sqrt(dx**2 + dy**2), np.arctan(ratio(-dy, dx, np.inf))


def edge_transfer(a, b, f):
    gf, af = sobel(f)
    kept = present = 0
    for g, angle in (sobel(a), sobel(b)):
        strength = ratio(np.minimum(g, gf), np.maximum(g, gf), 1)
        match = 1 - abs(angle - af) / (np.pi / 2)
        q = 0.9994 * sigmoid(15 * (strength - 0.5)) * 0.9879 * sigmoid(22 * (match - 0.8))
        kept, present = kept + (q * g).sum(), present + g.sum()
    return kept / present


def artefacts(a, b, f):
    def edges(image):
        dx, dy = slopes(image / 8, border="reflect")
        return np.sqrt(dx**2 + dy**2), np.where(dx == 0, 0, np.arctan(ratio(dx, dy, np.inf)))

    (gf, af), sources = edges(f), [edges(a), edges(b)]
    made_up = (gf > sources[0][0]) & (gf > sources[1][0])
    lost = present = 0
    for g, angle in sources:
        strength = ratio(np.minimum(g, gf), np.maximum(g, gf), 0)
        match = abs(abs(angle - af) - np.pi / 2) / (np.pi / 2)
        q = np.sqrt(0.9999 * sigmoid(19 * (strength - 0.5)) * 0.9995 * sigmoid(22 * (match - 0.5)))
        weight = np.where(g >= 2, g**1.5, 0.001)
        lost, present = lost + ((1 - q) * weight)[made_up].sum(), present + weight.sum()
    return lost / present


def similarity(x, y, size=11, c1=6.5025, c2=58.5225):
    """The map of S(x, y), and the variance of x."""
    mx, my, vx, vy, cxy = statistics(x, y, gaussian(size, 1.5))
    vx[vx < 1e-9] = vy[vy < 1e-9] = 0
    cxy[(vx == 0) | (vy == 0)] = 0
    return (2 * mx * my + c1) * (2 * cxy + c2) / ((mx**2 + my**2 + c1) * (vx + vy + c2)), vx


def piella(a, b, f, *constants):
    """The maps of the score, of its weight, and of the similarity to the closer source."""
    (like_a, va), (like_b, vb) = similarity(a, f, *constants), similarity(b, f, *constants)
    share, weight = ratio(va, va + vb, 0.5), np.where(va + vb > 0, np.maximum(va, vb), 0.5)
    return share * like_a + (1 - share) * like_b, weight, np.maximum(like_a, like_b)


def piella_weighted(*images):
    score, weight, _ = piella(*images)
    return np.average(score, weights=weight)


def piella_with_edges(*images):
    strengths = [np.hypot(*slopes(image, (1, 1, 1))) for image in images]
    return piella_weighted(*images) * piella_weighted(*strengths)


def yang(a, b, f):
    constants = 7, 2e-16, 2e-16
    score, _, closer = piella(a, b, f, *constants)
    return np.where(similarity(a, b, *constants)[0] >= 0.75, score, closer).mean()


def information(x, y, noise):
    """For each scale, the gain and the information kept and present."""
    for size in (17, 9, 5, 3):
        window = gaussian(size, size / 5)
        if size != 17:
            x, y = (filtered(image, window)[::2, ::2] for image in (x, y))
        _, _, vx, vy, cxy = statistics(x, y, window)
        gain = np.where((vx < 1e-10) | (vy < 1e-10) | (cxy < 0), 0, cxy / (vx.clip(0) + 1e-10))
        vx[vx < 1e-10] = 0
        residual = np.maximum(vy - gain * cxy, 1e-10)
        yield gain, np.log10([1 + gain**2 * vx / (residual + noise), 1 + vx / noise])


def visual_fidelity(a, b, f):
    shares = []
    scales = zip(information(a, f, 325.125), information(b, f, 325.125), strict=True)
    for (gain_a, from_a), (gain_b, from_b) in scales:
        kept, present = (np.where(gain_a < gain_b, from_a, from_b) + 1e-7).sum(axis=(1, 2))
        shares.append(kept / present)
    return np.average(shares, weights=[1, 0, 0.15, 1])


def pixel_fidelity(x, f):
    kept, present = sum(maps.sum(axis=(1, 2)) for _, maps in information(x, f, 2))
    return kept / present


def stretch(x):
    return np.floor((x - x.min()) / np.ptp(x) * 255 + 0.5)


def signed(size):
    return np.fft.fftfreq(size, 1 / size).round()


def filtered_by(image, response):
    cycles = np.hypot(signed(image.shape[0])[:, None], signed(image.shape[1]))
    return np.fft.ifft2(response(cycles) * np.fft.fft2(image)).real


def chen_blum(*images):
    def response(cycles):
        r = cycles / 15
        return np.exp(-((r / 15.3870) ** 2)) - 0.7622 * np.exp(-((r / 1.3456) ** 2))

    def blurred(image, sigma):
        taps = np.exp(-(np.arange(-15, 16)[None] ** 2) / (2 * sigma**2))
        return filtered(filtered(np.pad(image, 15), taps), taps.T) / (2 * np.pi * sigma**2)

    seen = [filtered_by(stretch(image), response) for image in images]
    contrasts = np.abs([blurred(image, 2) / blurred(image, 4) - 1 for image in seen])
    masked = contrasts**3 / (contrasts**2 + 1e-4)
    kept = np.minimum(masked[:-1], masked[-1]) / np.maximum(masked[:-1], masked[-1])
    return np.average(kept, axis=0, weights=masked[:-1] ** 2).mean()


def chen_varshney(*images):
    def response(cycles):
        return 2.6 * (0.0192 + 0.036 * cycles) * np.exp(-((0.036 * cycles) ** 1.1))

    def blocks(image):
        padded = np.pad(image, [(0, -side % 16) for side in image.shape])
        return padded.reshape(len(padded) // 16, 16, -1, 16).mean(axis=(1, 3))

    *sources, f = map(stretch, images)
    errors = [blocks(filtered_by(x - f, response) ** 2) for x in sources]
    return np.average(errors, weights=[blocks(sobel(x)[0] ** 5) for x in sources])


def congruency(image):
    v, u = (signed(n) / (n - n % 2) for n in image.shape)
    low_v, low_u = (np.roll(signed(n), -(n % 2)) / n for n in image.shape)
    r, theta = np.hypot(v[:, None], u), np.arctan2(-v[:, None], u)
    r[0, 0] = 1
    rings = np.exp([-(np.log(3 * 2.1**q * r) ** 2) / (2 * np.log(0.55) ** 2) for q in range(4)])
    rings /= 1 + (np.hypot(low_v[:, None], low_u) / 0.45) ** 30
    rings[:, 0, 0] = 0
    energy = amplitude = xx = yy = xy = 0
    for phi in np.arange(6) * np.pi / 6:
        turn = np.angle(np.exp(1j * (theta - phi)))
        k = rings * np.exp(-(turn**2) / (2 * (np.pi / 7.2) ** 2))
        z = np.fft.ifft2(k * np.fft.fft2(image))
        a, y = abs(z).sum(axis=0), z * z.sum(axis=0).conj() / (abs(z.sum(axis=0)) + 1e-4)
        eta = np.median(abs(z[0]) ** 2) / (np.log(2) * (k[0] ** 2).sum())
        tau = np.sqrt(eta * image.size * (np.fft.ifft2(k.sum(axis=0)).real ** 2).sum())
        threshold = tau * (np.sqrt(np.pi / 2) + 2 * np.sqrt(2 - np.pi / 2)) / 1.7
        weight = sigmoid(10 * (a / (4 * (abs(z).max(axis=0) + 1e-4)) - 0.5))
        e = weight * ((y.real - abs(y.imag)).sum(axis=0) - threshold).clip(0)
        across, down = e / a * np.cos(phi), e / a * np.sin(phi)
        energy, amplitude = energy + e, amplitude + a
        xx, yy, xy = xx + across**2 / 3, yy + down**2 / 3, xy + across * down / 6
    d = np.hypot(xy, xx - yy) + 1e-4
    return np.array([energy / (amplitude + 1e-4), (xx + yy + d) / 2, (xx + yy - d) / 2])


def phase_congruency(*images):
    def correlation(x, y, mask):
        _, _, vx, vy, cxy = statistics(np.pad(mask * x, 5), np.pad(y, 5), gaussian(11, 1.5))
        return mask * (cxy + 1e-4) / (np.sqrt(abs(vx * vy)) + 1e-4)

    a, b, f = map(congruency, images)
    sources = a, b, np.where(a[0] > b[0], a, b)
    maps = [[correlation(x[kind], f[kind], x[0] > 0.1) for x in sources] for kind in range(3)]
    return np.prod(np.max(maps, axis=1).sum(axis=(1, 2)) / (sources[2][0] > 0.1).sum())


def hot_target(a, b, f):
    hot = (a >= np.percentile(a, 99)) & (a - b >= 50)
    return f[hot].mean() / a[hot].mean() if hot.sum() >= 20 else None


def steps(f):
    return np.diff(f, axis=0), np.diff(f, axis=1)


FORMULAS = {
    "en": lambda a, b, f: entropy(f),
    "sd": lambda a, b, f: f.std(),
    "sf": lambda a, b, f: np.sqrt(sum((d**2).sum() for d in steps(f)) / f.size),
    "mg": mean_gradient,
    "psnr": lambda a, b, f: np.mean(
        [10 * np.log10(255**2 / np.mean((x - f) ** 2)) for x in (a, b)]
    ),
    "viff": visual_fidelity,
    "mi": lambda a, b, f: sum(entropy(x) + entropy(f) - entropy(x, f) for x in (a, b)),
    "q_g": edge_transfer,
    "scd": lambda a, b, f: pearson(f - b, a) + pearson(f - a, b),
    "hot_target": hot_target,
    "sf_uint8": lambda a, b, f: np.sqrt(
        sum((d.clip(0) ** 2).clip(0, 255).mean() for d in steps(f))
    ),
    "psnr_pooled": lambda a, b, f: 10 * np.log10(255**2 / np.mean([(a - f) ** 2, (b - f) ** 2])),
    "q_mi": lambda a, b, f: sum(2 - 2 * entropy(x, f) / (entropy(x) + entropy(f)) for x in (a, b)),
    "n_abf": artefacts,
    "ssim": lambda a, b, f: np.mean([similarity(x, f)[0] for x in (a, b)]),
    "q_s": lambda a, b, f: piella(a, b, f)[0].mean(),
    "q_w": piella_weighted,
    "q_e": piella_with_edges,
    "q_y": yang,
    "vifp": lambda a, b, f: pixel_fidelity(a, f) + pixel_fidelity(b, f),
    "q_p": phase_congruency,
    "q_cb": chen_blum,
    "q_cv": chen_varshney,
}
