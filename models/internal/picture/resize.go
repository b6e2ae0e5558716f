package picture

import "math"

// A Filter is one of Pillow's, by its number.
type Filter int

// The filters that torchvision has too.
const (
	Nearest Filter = iota
	Lanczos
	Bilinear
	Bicubic
)

var radii = [...]float64{Lanczos: 3, Bilinear: 1, Bicubic: 2}

func (f Filter) at(x float64) float64 {
	x = math.Abs(x)
	switch {
	case x >= radii[f]:
		return 0
	case f == Bilinear:
		return 1 - x
	case f == Bicubic:
		return Cubic(x, -0.5)
	case x == 0:
		return 1
	}
	x *= math.Pi
	return math.Sin(x) / x * (math.Sin(x/3) / (x / 3))
}

// Cubic is Keys's kernel with the parameter a, at a distance from 0 to 2.
func Cubic(x, a float64) float64 {
	if x < 1 {
		return ((a+2)*x-(a+3))*x*x + 1
	}
	return (((x-5)*x+8)*x - 4) * a
}

// Weights returns those of the inputs, from first on, that make up output i when a line is resized.
// The filter widens as the line shrinks, so that every input counts.
func (f Filter) Weights(from, to, i int) (first int, weights []float64) {
	if f == Nearest || from == to {
		return min(int((float32(i)+0.5)*(float32(from)/float32(to))), from-1), []float64{1}
	}
	scale := float64(from) / float64(to)
	centre, widening := scale*(float64(i)+0.5), max(scale, 1)
	first = max(int(centre-radii[f]*widening+0.5), 0)
	weights = make([]float64, min(int(centre+radii[f]*widening+0.5), from)-first)
	total := 0.0
	for j := range weights {
		weights[j] = f.at((float64(first+j) - centre + 0.5) * (1 / widening))
		total += weights[j]
	}
	for j := range weights {
		weights[j] /= total
	}
	return first, weights
}

// pillowBits is how many bits Pillow's weights have after the point.
const pillowBits = 22

// torchBits is the same for PyTorch: as many as leave the largest weight within an int16.
func (f Filter) torchBits(from, to int) uint {
	largest := 0.0
	for i := range to {
		_, weights := f.Weights(from, to, i)
		for _, w := range weights {
			largest = max(largest, w)
		}
	}
	bits := 0
	for bits < pillowBits && math.Round(math.Ldexp(largest, bits+1)) <= math.MaxInt16 {
		bits++
	}
	return uint(bits)
}

// A window makes one output from the inputs that start at first. It is empty where a crop pads.
type window struct {
	first   int
	weights []int64
}

// A resampling resizes and crops one axis, in fixed point.
type resampling struct {
	windows    []window
	bits       uint
	start, end int // of the inputs that it reads
}

// newResampling resizes a line, and keeps count outputs from offset on.
func newResampling(f Filter, bits uint, from, to, offset, count int) resampling {
	r := resampling{windows: make([]window, count), bits: bits, start: from}
	for i := max(offset, 0); i < min(offset+count, to); i++ {
		first, weights := f.Weights(from, to, i)
		fixed := make([]int64, len(weights))
		for j, w := range weights {
			fixed[j] = int64(math.Round(math.Ldexp(w, int(bits))))
		}
		r.windows[i-offset] = window{first, fixed}
		r.start, r.end = min(r.start, first), max(r.end, first+len(weights))
	}
	return r
}

// resize returns rows of RGB. Like both libraries it goes across first, and rounds to bytes in between.
func resize(p raster, across, down resampling, s *scratch) []byte {
	stride := 3 * len(across.windows)
	narrow := s.take((down.end - down.start + 1) * stride)
	upper, lower, pairs := make([]byte, 3*p.width), make([]byte, 3*p.width), make([][3]int64, p.width)
	for y := down.start; y < down.end; y += 2 {
		p.row(y, upper)
		p.row(min(y+1, p.height-1), lower)
		for x := across.start; x < across.end; x++ {
			a, b, pair := upper[3*x:3*x+3:3*x+3], lower[3*x:3*x+3:3*x+3], &pairs[x]
			pair[0] = int64(a[0]) | int64(b[0])<<32
			pair[1] = int64(a[1]) | int64(b[1])<<32
			pair[2] = int64(a[2]) | int64(b[2])<<32
		}
		across.applyToPairs(pairs, narrow[(y-down.start)*stride:])
	}
	out, sums := s.take(len(down.windows)*stride), make([]int32, stride)
	for y, w := range down.windows {
		clear(sums)
		for j, weight := range w.weights {
			for x, v := range narrow[(w.first+j-down.start)*stride:][:len(sums)] {
				sums[x] += int32(v) * int32(weight)
			}
		}
		for x, sum := range sums {
			out[y*stride+x] = down.round(sum)
		}
	}
	return out
}

func (r resampling) round(sum int32) byte { return clamp((sum + 1<<r.bits>>1) >> r.bits) }

// applyToPairs resamples two rows with the multiplications of one, since each has half of a 64-bit word.
func (r resampling) applyToPairs(pairs [][3]int64, out []byte) {
	stride := 3 * len(r.windows)
	for x, w := range r.windows {
		red, green, blue := weighted(pairs[w.first:], w.weights)
		for c, sum := range [3]int64{red, green, blue} {
			low := int32(sum)
			out[3*x+c] = r.round(low)
			out[stride+3*x+c] = r.round(int32((sum - int64(low)) >> 32))
		}
	}
}

// weighted stays a call, which keeps its sums in registers.
//
//go:noinline
func weighted(pixels [][3]int64, weights []int64) (red, green, blue int64) {
	pixels = pixels[:len(weights)]
	for j, weight := range weights {
		pixel := &pixels[j]
		red += pixel[0] * weight
		green += pixel[1] * weight
		blue += pixel[2] * weight
	}
	return red, green, blue
}
