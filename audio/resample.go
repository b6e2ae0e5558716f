package audio

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/tenon-ml/tenon"
)

// The low-pass filter is a Kaiser-windowed sinc to the specification of soxr's HQ, which is librosa's default:
// flat to 91.4% of the lower rate's Nyquist frequency, and 125 dB down from that frequency on.
const (
	cutoff     = 0.9568 // as a fraction of that frequency
	kaiserBeta = 13.04
	halfWidth  = 95 // in samples of the lower rate
)

const (
	leastColumns = 128     // of the filter's matrix, for an efficient product
	mostWeights  = 1 << 20 // in that matrix; rates with a longer period interpolate between phases
	rowsAtOnce   = 96
	finePhases   = 1024 // in a sample of the lower rate, which makes interpolation exact to 1e-6
	piece        = 4096 // samples that are interpolated at once
)

// Resample converts mono samples from one rate to another, as a [Reader] does.
func Resample(ctx context.Context, samples []float32, from, to int) ([]float32, error) {
	if err := cmp.Or(checkRate(from), checkRate(to)); err != nil {
		return nil, err
	}
	if from == to {
		return slices.Clone(samples), nil
	}
	r := newResampler(from, to)
	result := make([]float32, 0, resampledLength(int64(len(samples)), from, to))
	for len(samples) > 0 {
		n := min(len(samples), from)
		block, err := r.add(samples[:n], n == len(samples))
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		result, samples = append(result, block...), samples[n:]
	}
	return result, nil
}

func resampledLength(n int64, from, to int) int64 {
	return (n*int64(to) + int64(from) - 1) / int64(from)
}

// A resampler is a polyphase filter. Output i is centred on input i*from/to, and there is silence past both ends.
type resampler struct {
	from, to int // in lowest terms, or a small multiple
	reach    int // the inputs that count on each side of an output

	// step makes the next batch of outputs from a window that starts reach inputs before the first of them.
	step          func(window []float32) ([]float32, error)
	batch, window int

	pending    []float32
	read, made int64
	out        []float32
}

func newResampler(from, to int) *resampler {
	divisor := from
	for rest := to; rest != 0; {
		divisor, rest = rest, divisor%rest
	}
	periods := (leastColumns-1)/(to/divisor) + 1
	r := &resampler{from: from / divisor * periods, to: to / divisor * periods}
	r.reach = int(math.Ceil(halfWidth / r.scale()))
	r.pending = make([]float32, r.reach)
	if int64(r.from+2*r.reach)*int64(r.to) <= mostWeights {
		r.useMatrix()
	} else {
		r.useInterpolation()
	}
	return r
}

// scale is the lower rate over the input's.
func (r *resampler) scale() float64 { return min(1, float64(r.to)/float64(r.from)) }

// weight is the filter's response at a distance, in inputs.
func (r *resampler) weight(distance float64) float32 {
	t := distance * r.scale()
	if math.Abs(t) >= halfWidth {
		return 0
	}
	sinc := cutoff
	if t != 0 {
		sinc = math.Sin(math.Pi*cutoff*t) / (math.Pi * t)
	}
	return float32(r.scale() * sinc * besselI0(kaiserBeta*math.Sqrt(1-t*t/(halfWidth*halfWidth))) / kaiserPeak)
}

var kaiserPeak = besselI0(kaiserBeta)

func besselI0(x float64) float64 {
	sum, term := 1.0, 1.0
	for k := 1.0; term > 1e-10*sum; k++ {
		term *= x * x / (4 * k * k)
		sum += term
	}
	return sum
}

// useMatrix filters by a matrix product: each row is a period's inputs, and each column one of its phases.
func (r *resampler) useMatrix() {
	span := r.from + 2*r.reach
	weights := make([]float32, span*r.to)
	for i := range weights {
		input, phase := i/r.to, i%r.to
		weights[i] = r.weight(float64(input-r.reach) - float64(phase*r.from)/float64(r.to))
	}
	matrix := tenon.FromSlice(weights).Reshape(span, r.to)
	product := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { return x.Reshape(rowsAtOnce, span).MatMul(matrix) })
	rows := make([]float32, rowsAtOnce*span)
	r.batch, r.window = rowsAtOnce*r.to, rowsAtOnce*r.from+2*r.reach
	r.step = func(window []float32) ([]float32, error) {
		for row := range rowsAtOnce {
			copy(rows[row*span:][:span], window[row*r.from:])
		}
		y, err := product.Call(context.Background(), tenon.FromSlice(rows))
		if err != nil {
			return nil, err
		}
		return tenon.Data[float32](y)
	}
}

// useInterpolation keeps a fixed number of phases, and takes each output from the two that are nearest.
func (r *resampler) useInterpolation() {
	phases, taps := int(math.Ceil(finePhases*r.scale())), 2*r.reach+2
	table := make([]float32, (phases+1)*taps)
	for i := range table {
		table[i] = r.weight(float64(i%taps-r.reach) - float64(i/taps)/float64(phases))
	}
	from, to := int64(r.from), int64(r.to)
	out := make([]float32, int(math.Ceil(piece*r.scale())))
	r.batch, r.window = len(out), int(int64(len(out))*from/to)+1+taps
	r.step = func(window []float32) ([]float32, error) {
		for i := range out {
			position := r.made*from%to + int64(i)*from
			inputs := window[position/to:][:taps]
			phase, fraction := math.Modf(float64(position%to) * float64(phases) / float64(to))
			lower, upper := table[int(phase)*taps:][:taps], table[int(phase+1)*taps:][:taps]
			var a, b float32
			for k, x := range inputs {
				a += x * lower[k]
				b += x * upper[k]
			}
			out[i] = a + (b-a)*float32(fraction)
		}
		return out, nil
	}
}

// add takes more inputs, and returns the outputs that they complete, which are valid until the next call.
func (r *resampler) add(inputs []float32, last bool) ([]float32, error) {
	r.pending = append(r.pending, inputs...)
	r.read += int64(len(inputs))
	r.out = r.out[:0]
	total := resampledLength(r.read, r.from, r.to)
	centre := func() int64 { return r.made * int64(r.from) / int64(r.to) }
	for r.made < total && (last || len(r.pending) >= r.window) {
		r.pending = append(r.pending, make([]float32, max(0, r.window-len(r.pending)))...)
		outputs, err := r.step(r.pending[:r.window])
		if err != nil {
			return nil, err
		}
		r.out = append(r.out, outputs[:min(int64(r.batch), total-r.made)]...)
		before := centre()
		r.made += int64(r.batch)
		r.pending = slices.Delete(r.pending, 0, int(centre()-before))
	}
	return r.out, nil
}
