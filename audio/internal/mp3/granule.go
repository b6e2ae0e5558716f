package mp3

import "github.com/tenon-ml/tenon/audio/internal/bitstream"

const shortBlocks = 2 // a block type. The others choose the window of a long transform

// A granule is one channel's part of 576 samples.
type granule struct {
	bits                            int // of scale factors and Huffman codes
	pairs                           int
	gain                            int
	compress                        int // chooses the sizes of the scale factors
	blockType                       int
	kind                            int
	tables                          [3]int
	regionEnds                      [3]int
	windowGain                      [4]int
	preemphasis, coarse, plainQuads bool

	bands     []band
	longLines int
	factors   [39]int
	isLargest [39]bool // whether a factor has all its bits set
	spectrum  [lines]float32
}

// readSide reads a granule's side information, and reports whether it is valid.
func (g *granule) readSide(r *bitstream.Reader, h Header) bool {
	bands := bandsAt[h.Rate()]
	*g = granule{bits: r.Bits(12), pairs: r.Bits(9), gain: r.Bits(8), longLines: lines}
	if h.isMPEG1() {
		g.compress = r.Bits(4)
	} else {
		g.compress = r.Bits(9)
	}
	if switches := r.Flag(); switches {
		g.blockType = r.Bits(2)
		isMixed := r.Flag()
		g.tables = [3]int{r.Bits(5), r.Bits(5)}
		g.windowGain = [4]int{r.Bits(3), r.Bits(3), r.Bits(3)}
		g.regionEnds = [3]int{bands[long][7].end, lines, lines}
		if g.blockType == shortBlocks {
			g.regionEnds[0] = bands[short][lowShortBands].start
			g.kind, g.longLines = short, 0
			if isMixed {
				g.kind, g.longLines = mixed, g.regionEnds[0]
			}
		}
	} else {
		g.tables = [3]int{r.Bits(5), r.Bits(5), r.Bits(5)}
		first := r.Bits(4)
		second := min(first+1+r.Bits(3), len(bands[long])-1)
		g.regionEnds = [3]int{bands[long][first].end, bands[long][second].end, lines}
	}
	g.preemphasis = h.isMPEG1() && r.Flag()
	g.coarse, g.plainQuads = r.Flag(), r.Flag()
	g.bands = bands[g.kind]
	return 2*g.pairs <= lines
}

// factorLayout returns how many scale factors each of four groups has, and their bits.
func (g *granule) factorLayout(h Header, arePositions bool) (counts, bits [4]int) {
	c, row := g.compress, 0
	switch {
	case h.isMPEG1():
		low := [16]int{0, 0, 0, 0, 3, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4}[c]
		high := [16]int{0, 1, 2, 3, 0, 1, 2, 3, 1, 2, 3, 1, 2, 3, 2, 3}[c]
		bits = [4]int{low, low, high, high}
	case arePositions && c/2 < 180:
		row, bits = 4, digits(c/2, 6, 6, 1)
	case arePositions && c/2 < 244:
		row, bits = 5, digits(c/2-180, 4, 4, 1)
	case arePositions:
		row, bits = 6, digits(c/2-244, 3, 1, 1)
	case c < 400:
		row, bits = 1, digits(c, 5, 4, 4)
	case c < 500:
		row, bits = 2, digits(c-400, 5, 4, 1)
	default:
		row, bits = 3, digits(c-500, 3, 1, 1)
		g.preemphasis = true
	}
	return factorCounts[row][g.kind], bits
}

// digits splits n into four, given the bases of the last three.
func digits(n, a, b, c int) [4]int { return [4]int{n / c / b / a, n / c / b % a, n / c % b, n % c} }

var factorCounts = [7][3][4]int{
	{{6, 5, 5, 5}, {9, 9, 6, 12}, {8, 9, 6, 12}},
	{{6, 5, 5, 5}, {9, 9, 9, 9}, {6, 9, 9, 9}},
	{{6, 5, 7, 3}, {9, 9, 12, 6}, {6, 9, 12, 6}},
	{{11, 10, 0, 0}, {18, 18, 0, 0}, {15, 18, 0, 0}},
	{{7, 7, 7, 0}, {12, 12, 12, 0}, {6, 15, 12, 0}},
	{{6, 6, 6, 3}, {12, 9, 9, 6}, {6, 12, 9, 6}},
	{{8, 8, 5, 0}, {15, 12, 9, 0}, {6, 18, 9, 0}},
}

// readFactors takes from earlier the groups whose bits are set in shared.
func (g *granule) readFactors(r *bitstream.Reader, counts, bits [4]int, shared int, earlier *granule) {
	i := 0
	for group, count := range counts {
		for range count {
			if g.kind == long && shared&(8>>group) != 0 {
				g.factors[i] = earlier.factors[i]
			} else {
				g.factors[i] = r.Bits(bits[group])
			}
			g.isLargest[i] = bits[group] > 0 && g.factors[i] == 1<<bits[group]-1
			i++
		}
	}
}
