package audio_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tenon-ml/tenon/audio"
)

func TestResamplingIsCloseToSoxr(t *testing.T) {
	files := cases(t)
	for _, rates := range [][2]int{{44100, 16000}, {48000, 16000}, {8000, 16000}, {22050, 24000}, {44101, 16000}} {
		name := fmt.Sprintf("soxr/%d-%d", rates[0], rates[1])
		got, err := audio.Resample(t.Context(), floats(files["soxr/noise"]), rates[0], rates[1])
		if err != nil {
			t.Fatal(err)
		}
		want := floats(files[name]) // soxr rounds the length, and librosa rounds it up
		// Its passband droops by 0.01 dB, which is 1e-3, and the slope above that varies with the rates.
		expectClose(t, name, got[:len(want)], want, 2e-3)
	}
}

// tone has a length of two seconds, which takes several batches.
func tone(hertz float64, rate int) []float32 {
	samples := make([]float32, 2*rate)
	for i := range samples {
		samples[i] = float32(math.Sin(2 * math.Pi * hertz * float64(i) / float64(rate)))
	}
	return samples
}

func TestResamplingKeepsLowTonesAndDropsHighOnes(t *testing.T) {
	const to, edge = 16000, 400
	for _, from := range []int{7999, 8000, 11025, 16001, 44100, 44056, 192000} {
		mixed := tone(3500, from)
		if from > 2*8050 {
			for i, high := range tone(8050, from) {
				mixed[i] += high
			}
		}
		got, err := audio.Resample(t.Context(), mixed, from, to)
		if err != nil || len(got) != 2*to {
			t.Fatal(len(got), err)
		}
		expectClose(t, fmt.Sprint(from), got[edge:2*to-edge], tone(3500, to)[edge:2*to-edge], 5e-6)
	}
}
