"""Scores of standardised fields `[n, *space, channels]` against as many real ones."""

import numpy as np

_BANDS_PER_OCTAVE = 2
# Bands with less than this share of the variance of a standardised channel count as empty.
_SILENCE = 1e-5


def field_scores(samples: np.ndarray, real: np.ndarray) -> dict[str, float]:
    """The errors in the power spectrum, and in each channel's distribution of values.

    Returns:
        "spectrum_error", the root mean square difference in dB over bands and channels; and
        "value_wasserstein", the mean over channels of the Wasserstein-1 distance between values.
    """
    decibels = 10 * np.log10((band_powers(samples) + _SILENCE) / (band_powers(real) + _SILENCE))
    left, right = (np.sort(x.reshape(-1, x.shape[-1]), 0) for x in (samples, real))
    return {
        "spectrum_error": float(np.sqrt(np.square(decibels).mean())),
        "value_wasserstein": float(np.abs(left - right).mean()),
    }


def band_powers(fields: np.ndarray) -> np.ndarray:
    """`[bands, channels]`: the mean square, split into half octaves of the frequency's norm."""
    space = fields.shape[1:-1]
    spectra = (np.fft.fftn(field, axes=range(len(space)), norm="forward") for field in fields)
    power = sum(np.square(np.abs(spectrum)) for spectrum in spectra) / len(fields)
    own = bands(space)
    return np.stack([power[own == band].sum(0) for band in np.unique(own)])  # type: ignore[index]


def bands(space: tuple[int, ...]) -> np.ndarray:
    """The half octave of each frequency in a Fourier transform of this shape."""
    frequencies = np.linalg.norm(np.meshgrid(*map(np.fft.fftfreq, space), indexing="ij"), axis=0)
    octaves = np.log2(np.maximum(frequencies * max(space), 0.5))  # The mean has its own band.
    return np.floor(_BANDS_PER_OCTAVE * octaves + 1e-9)
