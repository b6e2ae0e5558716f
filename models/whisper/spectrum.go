package whisper

import (
	"math"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/decoding"
)

// SampleRate is the number of samples a second that a model hears.
const SampleRate = 16000

// A frame is 25 ms of samples, centred on each 10 ms.
const (
	frameLength = 400
	hop         = 160
	bins        = frameLength/2 + 1
)

// Powers are kept as their logarithms to base 10.
const (
	leastPower   = 1e-10
	dynamicRange = 8
)

var mel, bin = tenon.Name("mel"), tenon.Name("bin")

type spectrumInput struct {
	Samples tenon.Tensor // windowSamples of them
	Frames  tenon.Tensor // how many are within the recording
	Peak    tenon.Tensor // that of the rest of the recording, as far as it is known
}

// A spectrum is the log-mel spectrogram of a window.
type spectrum struct{ Powers, Frames, Peak tenon.Tensor }

// windowSamples returns how many samples so many frames reach, rounded up to whole hops.
func windowSamples(frames int) int { return (frames + frameLength/hop) * hop }

func newSpectrum(mels int) func(spectrumInput) spectrum {
	hann := make([]float32, frameLength)
	for i := range hann {
		hann[i] = float32(0.5 - 0.5*math.Cos(2*math.Pi*float64(i)/frameLength))
	}
	taper, filters := tenon.Wrap(hann), melFilters(mels)
	return func(in spectrumInput) spectrum {
		transform := in.Samples.STFT(0, frameLength, hop, tenon.STFTOptions{Window: taper, Uncentered: true})
		transform = transform.Named(bin, decoding.Seq).MoveLast(bin)
		re, im := transform.Real(), transform.Imag()
		powers := re.Mul(re).Add(im.Mul(im)).Dot(filters, bin).MaximumScalar(leastPower).Log().MulScalar(math.Log10E)
		s := spectrum{Powers: powers, Frames: in.Frames}
		s.Peak = tenon.Where(s.within(), powers, in.Peak).Max().Maximum(in.Peak)
		return s
	}
}

func (s spectrum) within() tenon.Tensor {
	return tenon.Iota(s.Powers.Shape().WithDType(tenon.I32), decoding.Seq).Less(s.Frames)
}

// features returns the encoder's input, {seq, mel}: about -1 to 1, and 0 past the end of the recording.
func (s spectrum) features() tenon.Tensor {
	scaled := s.Powers.Maximum(s.Peak.SubScalar(dynamicRange)).AddScalar(4).DivScalar(4)
	return tenon.Where(s.within(), scaled, scaled.Const(0))
}

// Slaney's mel scale is linear up to a knee, and logarithmic above it.
const kneeHertz, kneeMel = 1000.0, 15.0

var logHertzPerMel = math.Log(6.4) / 27

func hertzOf(m float64) float64 {
	if m < kneeMel {
		return m * kneeHertz / kneeMel
	}
	return kneeHertz * math.Exp((m-kneeMel)*logHertzPerMel)
}

// melFilters returns {mel, bin}: triangles of equal area, evenly spaced on that scale up to half the sample rate.
func melFilters(mels int) tenon.Tensor {
	spacing := (kneeMel + math.Log(SampleRate/2/kneeHertz)/logHertzPerMel) / float64(mels+1)
	weights := make([]float32, 0, mels*bins)
	for m := range mels {
		low, top, high := hertzOf(float64(m)*spacing), hertzOf(float64(m+1)*spacing), hertzOf(float64(m+2)*spacing)
		for b := range bins {
			hertz := float64(b) * SampleRate / frameLength
			height := max(0, min((hertz-low)/(top-low), (high-hertz)/(high-top)))
			weights = append(weights, float32(height*2/(high-low)))
		}
	}
	return tenon.Wrap(weights, mels, bins).Named(mel, bin)
}
