"""Periodic functions of one coordinate: the parts from which most of the crystals are made."""

from dataclasses import dataclass, replace

import numpy as np

EXTENT = 8  # widths, beyond which a Gaussian is under 1e-13 of its height
# Where a Gaussian is cut into pieces, in widths from its centre.
GAUSSIAN_KNOTS = np.array([-7, -5, -3.5, -2.5, -1.6, -0.8, 0, 0.8, 1.6, 2.5, 3.5, 5, 7])


@dataclass(frozen=True)
class Profile:
    """A constant, plus Gaussians, flat slabs and waves. Centres and widths are lengths."""

    period: float
    wells: tuple = ()  # (centre, height, standard deviation)
    slabs: tuple = ()  # (centre, height, whole width)
    waves: tuple = ()  # (m, c), for c exp(2πi m x / period) and its conjugate; m > 0
    constant: float = 0.0

    @classmethod
    def of_pixels(cls, period, values):
        """Flat pixels, the first of them centred on the origin."""
        width = period / len(values)
        return cls(period, slabs=tuple((i * width, v, width) for i, v in enumerate(values)))

    @classmethod
    def of_samples(cls, period, values):
        """The trigonometric polynomial through evenly spaced samples."""
        c = np.fft.rfft(values) / len(values)
        if len(values) % 2 == 0:
            c[-1] /= 2  # the last wave is its own conjugate
        return cls(period, waves=tuple(enumerate(c))[1:], constant=c[0].real)

    def __call__(self, x):
        x = np.asarray(x, dtype=float)
        total = np.full(x.shape, self.constant)
        for centre, height, width in self.wells:
            offset, copies = self._offset(x, centre), round(EXTENT * width / self.period)
            for copy in range(-copies, copies + 1):
                squared = ((offset + copy * self.period) / width) ** 2
                total += height * np.exp(-np.minimum(squared, 200) / 2)
        for centre, height, width in self.slabs:
            total += height * (np.abs(self._offset(x, centre)) < width / 2)
        for m, c in self.waves:
            total += 2 * abs(c) * np.cos(2 * np.pi * m * x / self.period + np.angle(c))
        return total

    def _offset(self, x, centre):
        return x - centre - self.period * np.rint((x - centre) / self.period)

    def samples(self, n):
        return self(np.arange(n) * self.period / n)

    def knots(self):
        """Points from 0 to the period, between which the function is smooth and changes little."""
        points = [centre + width * GAUSSIAN_KNOTS for centre, _, width in self.wells]
        points += [centre + width * np.array([-0.5, 0.5]) for centre, _, width in self.slabs]
        if self.waves:
            fastest = max(m for m, _ in self.waves)
            points.append(np.linspace(0, self.period, 3 * fastest + 8))
        return np.concatenate([[0, self.period], *(x % self.period for x in points)])

    def scaled(self, length, energy):
        """The same shape, `length` times as long and `energy` times as high."""

        def stretched(rows):
            return tuple((c * length, h * energy, w * length) for c, h, w in rows)

        waves = tuple((m, c * energy) for m, c in self.waves)
        parts = stretched(self.wells), stretched(self.slabs), waves
        return Profile(self.period * length, *parts, self.constant * energy)

    def as_waves(self):
        """The same function, with its Gaussians written as waves."""
        if not self.wells:
            return self
        narrowest = min(width for _, _, width in self.wells)
        m = np.arange(int(EXTENT / narrowest * self.period / (2 * np.pi)) + 2)
        G = 2 * np.pi * m / self.period
        c = sum(h * w * np.exp(-((G * w) ** 2) / 2 - 1j * G * x) for x, h, w in self.wells)
        c *= np.sqrt(2 * np.pi) / self.period
        waves = self.waves + tuple(enumerate(c))[1:]
        return replace(self, wells=(), waves=waves, constant=self.constant + c[0].real)
