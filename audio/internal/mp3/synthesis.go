package mp3

import (
	"math"
	"slices"
	"sync"
)

const subbands, slots = 32, 18

// filters holds the constants of the hybrid filter bank.
type filters struct {
	aliasCos, aliasSin [8]float32
	longCos            [slots][slots]float32 // for the outputs 0 to 8 and 18 to 26, which the others mirror
	longWindows        [4][2 * slots]float32 // by block type
	shortCos           [12][6]float32        // with their window
	subbandCos         [subbands][subbands / 2]float32
	window             [subbands][16]float32
}

var loadFilters = sync.OnceValue(func() *filters {
	f := new(filters)
	cos := func(n, d int) float32 { return float32(math.Cos(math.Pi * float64(n) / float64(d))) }
	sine := func(i, size int) float32 { return cos(2*i+1-size, 2*size) }
	for i, c := range []float64{-0.6, -0.535, -0.33, -0.185, -0.095, -0.041, -0.0142, -0.0037} {
		f.aliasCos[i], f.aliasSin[i] = float32(1/math.Hypot(1, c)), float32(c/math.Hypot(1, c))
	}
	for i := range slots {
		for k := range slots {
			f.longCos[i][k] = cos((2*(i+i/9*9)+19)*(2*k+1), 72)
		}
	}
	for i := range 2 * slots {
		start := sine(i, 36)
		if i >= slots {
			start = [3]float32{1, sine(i-slots, 12), 0}[(i-slots)/6]
		}
		f.longWindows[0][i], f.longWindows[shortBlocks][i] = sine(i, 36), sine(i, 36)
		f.longWindows[1][i], f.longWindows[3][35-i] = start, start
	}
	for i := range f.shortCos {
		for k := range 6 {
			f.shortCos[i][k] = cos((2*i+7)*(2*k+1), 24) * sine(i, 12)
		}
	}
	for n := range subbands {
		for k := range subbands / 2 {
			f.subbandCos[n][k] = cos(n*(2*k+1), 64)
		}
	}
	for i := range 512 {
		weight := float32(halfWindow[min(i, 512-i)]) / (1 << 16)
		if i > 256 && i%64 != 0 {
			weight = -weight
		}
		f.window[i%subbands][i/subbands] = weight
	}
	return f
})

// A synthesizer turns spectra into samples. It is linear, so the channels are summed as early as they can be.
type synthesizer struct {
	blocks  [subbands][2 * slots]float32 // the second half overlaps the next granule
	history [16][2 * subbands]float32
	newest  int
}

// add takes a channel's spectrum through the inverse MDCT.
func (s *synthesizer) add(g *granule) {
	f, x := loadFilters(), &g.spectrum
	if g.kind != long {
		stored := *x
		for _, b := range g.bands {
			width := b.end - b.start
			for j := 0; j < width && b.window != noWindow; j++ {
				x[b.start-b.window*width+3*j+b.window] = stored[b.start+j]
			}
		}
	}
	for edge := slots; edge < g.longLines; edge += slots {
		for i, cos := range f.aliasCos {
			below, above := x[edge-1-i], x[edge+i]
			x[edge-1-i], x[edge+i] = below*cos-above*f.aliasSin[i], above*cos+below*f.aliasSin[i]
		}
	}
	for band := range subbands {
		in, out := (*[slots]float32)(x[band*slots:]), &s.blocks[band]
		switch {
		case !slices.ContainsFunc(in[:], isNonzero):
		case band*slots < g.longLines:
			f.addLong(out, in, &f.longWindows[g.blockType])
		default:
			f.addShort(out, in)
		}
	}
}

func (f *filters) addLong(out *[2 * slots]float32, in *[slots]float32, window *[2 * slots]float32) {
	for i := range slots / 2 {
		var early, late float32
		for k, x := range in {
			early += x * f.longCos[i][k]
			late += x * f.longCos[i+slots/2][k]
		}
		out[i] += early * window[i]
		out[17-i] -= early * window[17-i]
		out[18+i] += late * window[18+i]
		out[35-i] += late * window[35-i]
	}
}

func (f *filters) addShort(out *[2 * slots]float32, in *[slots]float32) {
	for window := range 3 {
		for i := range f.shortCos {
			for k, cos := range f.shortCos[i] {
				out[6+6*window+i] += in[3*k+window] * cos
			}
		}
	}
}

// finish takes what was added through the polyphase filter bank.
func (s *synthesizer) finish(out []float32, scale float32) {
	f := loadFilters()
	for slot := range slots {
		var in [subbands]float32
		for band := range in {
			block := &s.blocks[band]
			in[band] = block[slot] * scale * float32(1-2*(band&slot&1))
			block[slot], block[slots+slot] = block[slots+slot], 0
		}
		s.newest = (s.newest + 15) % 16
		f.modulate(&s.history[s.newest], &in)
		for j := range subbands {
			var even, odd float32
			for age := 0; age < 16; age += 2 {
				even += s.history[(s.newest+age)&15][j] * f.window[j][age]
				odd += s.history[(s.newest+age+1)&15][subbands+j] * f.window[j][age+1]
			}
			out[slot*subbands+j] = even + odd
		}
	}
}

// modulate is a cosine transform, halved by its symmetry, and unfolded to 64 values.
func (f *filters) modulate(out *[2 * subbands]float32, in *[subbands]float32) {
	var sums, differences [subbands / 2]float32
	for k := range sums {
		sums[k], differences[k] = in[k]+in[31-k], in[k]-in[31-k]
	}
	var c [subbands + 1]float32
	for n := 0; n < subbands; n += 2 {
		var even, odd float32
		for k := range sums {
			even += sums[k] * f.subbandCos[n][k]
			odd += differences[k] * f.subbandCos[n+1][k]
		}
		c[n], c[n+1] = even, odd
	}
	for i := range 16 {
		out[i], out[16+i], out[32+i], out[48+i] = c[16+i], -c[32-i], -c[16-i], -c[i]
	}
}
