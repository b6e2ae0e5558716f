package decoder

import (
	"cmp"
	"math"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/lm"
)

var pairs, half = tenon.Name("pairs"), tenon.Name("half")

// A rotation is a ropeConfig, worked out for a width of head.
type rotation struct {
	tenon.RopeOptions
	config          *ropeConfig
	headWidth       int
	longFrequencies tenon.Tensor

	// The gain goes to the scores, unless only some of the channels have it.
	scoreGain    float64
	channelGains tenon.Tensor
}

func (r *ropeConfig) rotation(headWidth int) *rotation {
	width, gain := r.width(headWidth), r.gain()
	turn := &rotation{
		RopeOptions: tenon.RopeOptions{
			Frequencies: r.frequencies(width, r.Divisors), Width: width, Interleaved: r.interleaved,
		},
		config: r, headWidth: headWidth, scoreGain: gain * gain,
	}
	if r.Type == "longrope" {
		turn.longFrequencies = r.frequencies(width, r.LongDivisors)
	}
	if width < headWidth && gain != 1 {
		gains := make([]float32, headWidth)
		for i := range gains {
			gains[i] = 1
			if i < width {
				gains[i] = float32(gain)
			}
		}
		turn.scoreGain, turn.channelGains = 1, tenon.Wrap(gains).Named(lm.Chan)
	}
	return turn
}

func (r *ropeConfig) gain() float64 {
	stretch := math.Log(max(r.Factor, 1))
	switch r.Type {
	case "yarn":
		return cmp.Or(r.Gain, 1+0.1*stretch)
	case "longrope":
		return cmp.Or(r.Gain, math.Sqrt(1+stretch/math.Log(max(r.Original, 2))))
	}
	return 1
}

func (r *ropeConfig) frequencies(width int, divisors []float64) tenon.Tensor {
	frequencies := make([]float32, width/2)
	turning := frequencies
	if r.Type == "proportional" {
		turning = frequencies[:int(r.Turned*float64(width)/2)]
	}
	for pair := range turning {
		frequency := math.Pow(r.Base, -2*float64(pair)/float64(width))
		slowed := min(max(r.slowedShare(pair, width, frequency), 0), 1)
		frequency *= 1 - slowed + slowed/r.Factor
		if divisors != nil {
			frequency /= divisors[pair]
		}
		turning[pair] = float32(frequency)
	}
	return tenon.Wrap(frequencies)
}

// slowedShare is 0 or less for a pair that keeps its frequency, and 1 or more for one that Factor divides.
func (r *ropeConfig) slowedShare(pair, width int, frequency float64) float64 {
	switch r.Type {
	case "linear", "proportional":
		return 1
	case "llama3":
		turns := r.Original * frequency / (2 * math.Pi)
		return (r.LlamaFast - turns) / (r.LlamaFast - r.LlamaSlow)
	case "yarn":
		pairTurning := func(times float64) float64 {
			return float64(width) * math.Log(r.Original/(times*2*math.Pi)) / (2 * math.Log(r.Base))
		}
		first, last := pairTurning(r.YarnFast), pairTurning(r.YarnSlow)
		if r.YarnRounds {
			first, last = math.Floor(first), math.Ceil(last)
		}
		first, last = max(first, 0), min(last, float64(width-1))
		return (float64(pair) - first) / cmp.Or(last-first, 0.001)
	}
	return 0
}

func (r *rotation) apply(p Pass, x tenon.Tensor) tenon.Tensor {
	switch {
	case r.config.Type == "dynamic":
		x = r.turnEach(x, p.Positions, r.stretched(p.Positions))
	case r.config.Type == "longrope" && p.long != absent:
		long := p.long.Expand(pairs.Of(r.Width / 2))
		x = r.turnEach(x, p.Positions, tenon.Where(long, r.longFrequencies.Named(pairs), r.Frequencies.Named(pairs)))
	default:
		x = x.Rope(lm.Chan, p.Positions, r.RopeOptions)
	}
	if r.channelGains != absent {
		x = x.Mul(r.channelGains)
	}
	return x
}

// stretched returns each token's frequencies under dynamic scaling, which raises the base past the original context.
// They are those of reading a token at a time, so that they do not depend on how a text is cut into steps.
func (r *rotation) stretched(positions tenon.Tensor) tenon.Tensor {
	c, count := r.config, r.Width/2
	excess := positions.Cast(tenon.F32).AddScalar(1 - c.Original).MaximumScalar(0)
	logStretch := excess.MulScalar(c.Factor / c.Original).Log1p().Expand(pairs.Of(count))
	shares := tenon.Iota(tenon.NewShape(tenon.F32, count).Named(pairs), pairs).DivScalar(-float64(max(count-1, 1)))
	return logStretch.Mul(shares).Exp().Mul(r.Frequencies.Named(pairs))
}

// turnEach is Rope with frequencies for each token. It pairs halves.
func (r *rotation) turnEach(x, positions, frequencies tenon.Tensor) tenon.Tensor {
	angles := frequencies.Mul(positions.Cast(tenon.F32))
	turned := x.Slice(lm.Chan, 0, r.Width).SplitAxis(lm.Chan, half.Of(2), pairs.Of(r.Width/2))
	turned = turned.Rope(half, angles, tenon.RopeOptions{}).Merge(lm.Chan, half, pairs) // the only pair has frequency 1
	if r.Width == r.headWidth {
		return turned
	}
	return tenon.Concat(lm.Chan, turned, x.Slice(lm.Chan, r.Width, r.headWidth))
}
