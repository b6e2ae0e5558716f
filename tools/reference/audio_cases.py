"""Writes small recordings in many encodings, with the mono samples that other decoders and soxr give for them.

    python tools/reference/audio_cases.py audio/testdata/cases.zip

It needs ffmpeg with libmp3lame. NAME.f32 holds NAME's samples as little-endian floats. A recording that is
lossless has none: it holds the signal of source.wav.
"""

import io
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

Samples = NDArray[np.float64]


def signal(length: int, channels: int) -> Samples:
    """Tones, silence and a click, so that encoders use each kind of block. It fits 16 bits exactly."""
    rng = np.random.default_rng(1)
    time = np.arange(length)[:, None]
    x = 0.2 * np.sin(time * 0.05) + 0.1 * np.sin(time * (0.3 + 0.4 * np.arange(channels)))
    x += 0.002 * rng.standard_normal(x.shape)
    x[length // 3 : length // 2] = 0
    x[length // 2 : length // 2 + 60] += rng.uniform(-0.6, 0.6, (60, channels))
    return np.asarray(np.round(x * 32768) / 32768)


def written(x: Samples, rate: int, container: str, subtype: str) -> bytes:
    out = io.BytesIO()
    soundfile.write(out, x, rate, format=container, subtype=subtype)
    return out.getvalue()


def ffmpeg(data: bytes, options: str, piped: bool = False) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in"), Path(folder, "out")
        source.write_bytes(data)
        command = ["ffmpeg", "-v", "error", "-i", str(source), *options.split(), "-" if piped else str(target)]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        return printed if piped else target.read_bytes()


def floats(x: Samples) -> bytes:
    return x.astype("<f4").tobytes()


def by_libsndfile(data: bytes) -> bytes:
    return floats(soundfile.read(io.BytesIO(data), always_2d=True)[0].mean(axis=1))


def by_ffmpeg(data: bytes) -> bytes:
    return by_libsndfile(ffmpeg(data, "-f wav -c:a pcm_f32le"))


def with_intensity(data: bytes, frame_bytes: int) -> bytes:
    """LAME never writes intensity stereo, but any frame of joint stereo can be read as that."""
    changed = bytearray(data)
    for at in range(0, len(data), frame_bytes):
        changed[at + 3] |= 0x10
    return bytes(changed)


def lossless() -> dict[str, bytes]:
    x = signal(1200, 2)
    source = written(x, 24000, "WAV", "PCM_16")
    files = {"source.wav": source, "source.wav.f32": by_libsndfile(source)}
    for container, subtype in [("WAV", "PCM_24"), ("WAVEX", "PCM_32"), ("WAVEX", "FLOAT"), ("RF64", "DOUBLE")]:
        files[f"{container}-{subtype}.wav".lower()] = written(x, 24000, container, subtype)
    files["piped.wav"] = ffmpeg(source, "-f wav", piped=True)
    files["piped.flac"] = ffmpeg(source, "-f flac", piped=True)
    files["24.flac"] = written(x, 24000, "FLAC", "PCM_24")
    files["32.flac"] = ffmpeg(source, "-f flac -sample_fmt s32 -bits_per_raw_sample 32 -strict -2")
    for mode, predictor in [("indep", "none"), ("left_side", "fixed"), ("right_side", "cholesky"), ("mid_side", "-1")]:
        files[f"{mode}.flac"] = ffmpeg(source, f"-f flac -frame_size 192 -ch_mode {mode} -lpc_type {predictor}")
    return files


def others() -> dict[str, bytes]:
    ramp = np.sinh(np.linspace(-6, 6, 1001)) / np.sinh(6.01)
    files = {f"{kind}.wav".lower(): written(ramp, 8000, "WAV", kind) for kind in ["PCM_U8", "ALAW", "ULAW"]}
    files["six.wav"] = written(signal(300, 6), 48000, "WAVEX", "PCM_16")
    files["five.flac"] = written(signal(300, 5), 96000, "FLAC", "PCM_S8")
    for i, rate in enumerate([8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000]):
        source = written(signal(3000, 2 - i % 2), rate, "WAV", "PCM_16")
        files[f"{rate}.mp3"] = ffmpeg(source, f"-f mp3 -q:a {i} -metadata title=Tones -write_id3v1 1")
    files |= {f"{name}.f32": by_libsndfile(data) for name, data in files.items()}

    stereo = signal(3000, 2)
    stereo[:, 1] = 0.1 * np.sin(np.arange(3000) * 0.1) * np.hanning(3000)
    source = written(stereo, 48000, "WAV", "PCM_16")
    bare = ffmpeg(source, "-f mp3 -b:a 64k -id3v2_version 0", piped=True)
    more = {
        "bare.mp3": bare,
        "intensity.mp3": with_intensity(bare, 192),
        "unjoined.mp3": ffmpeg(source, "-f mp3 -b:a 320k -joint_stereo 0"),
        "mp3.wav": ffmpeg(source, "-f wav -c:a libmp3lame"),
    }
    return files | more | {f"{name}.f32": by_ffmpeg(data) for name, data in more.items()}


def resampled() -> dict[str, bytes]:
    noise = np.random.default_rng(2).uniform(-0.5, 0.5, 1500).astype(np.float32).astype(np.float64)
    noise = np.pad(noise[:900], 300)  # soxr's stages cut each other's ringing at the ends
    files = {"soxr/noise": floats(noise)}
    for old, new in [(44100, 16000), (48000, 16000), (8000, 16000), (22050, 24000), (44101, 16000)]:
        files[f"soxr/{old}-{new}"] = floats(soxr.resample(noise, old, new))
    return files


def main() -> None:
    with zipfile.ZipFile(sys.argv[1], "w") as archive:
        for name, data in sorted((lossless() | others() | resampled()).items()):
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main()
