package native

import (
	"math"
	"math/bits"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/codegen/vecmath"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// keysPerPiece keeps a task's keys in the second-level cache, and its kernel calls short.
const keysPerPiece = 1 << 14

// linesPerCacheLine is how many interleaved lines of 32-bit elements use up the cache lines that one brings.
const linesPerCacheLine = vm.CacheLine / 4

func sortFits(call *plan.Call) bool {
	from := call.Args[0].DType
	if !vecmath.Holds(from) || from == dtype.Bool {
		return false
	}
	if call.Def.Op == ir.Sort {
		return vm.LaneType(from) == vm.LaneType(call.Def.DType)
	}
	axis, _ := call.Def.Ordering()
	return from.Size() <= 4 && call.Args[0].Dims[axis] <= math.MaxInt32/2
}

// ordering is the arguments of a Sort or an ArgSort.
type ordering struct {
	from, to                lines
	abreast, length, wanted int
	descending              bool
}

func (g *generator) sortStep(call *plan.Call) run.Step {
	axis, descending := call.Def.Ordering()
	o := ordering{length: call.Args[0].Dims[axis], wanted: call.Def.Dims[axis], descending: descending}
	o.from, o.to, o.abreast = linesOf(call, axis)
	switch {
	case call.Def.Op == ir.ArgSort && worthARound(o.length, o.wanted):
		return g.tournamentStep(o)
	case call.Def.Op == ir.ArgSort:
		return sorterStep[int64](g, o, kernel.Ranked)
	case o.from.DType.Size() == 8:
		return sorterStep[int64](g, o, kernel.Reversible)
	}
	return sorterStep[int32](g, o, kernel.Reversible)
}

// keyCoder turns the pieces of lines into keys, or back.
type keyCoder struct {
	lines  lines
	pieces blocks
	codes  byLength[*run.Code]
}

// keyCoder takes the length to which each piece is padded, or nil if it decodes.
func (g *generator) keyCoder(l lines, k kernel.Keys, pieces blocks, padded func(length int) int) *keyCoder {
	return &keyCoder{l, pieces, forLengths(pieces, func(length int) *run.Code {
		if k.Elements, k.Length = l.Lines, length; padded != nil {
			k.Padded = padded(length)
		}
		return g.code(k)
	})}
}

func convertPiece[K sortKey](k *keyCoder, f *run.Frame, frame []uint64, group lineGroup, keys []K, piece int) {
	start, length := k.pieces.at(piece)
	callWith(k.codes.of(length), frame, k.lines.at(f, group, start), addressOf(keys[start:]), uint64(group.count), uint64(start))
}

func convertAll[K sortKey](k *keyCoder, c *crew, group lineGroup, keys []K) (ok bool) {
	return c.each(k.pieces.count, func(frame []uint64, piece int) { convertPiece(k, c.Frame, frame, group, keys, piece) })
}

// sorter turns a group of lines into keys, sorts those, and turns them back.
type sorter[K sortKey] struct {
	*mergeSort[K]
	ordering
	pitch            int
	encoder, decoder *keyCoder
	signedZeros      bool
}

func sorterStep[K sortKey](g *generator, o ordering, form kernel.KeyForm) run.Step {
	const keysPerGroup, fewestTiles, longestInterleaved = 1 << 12, 8, 1 << 16
	tile := kernel.TileFor(g.machine, form.Type(o.from.DType), estimate(o.length, o.abreast))
	// A line a little short of a power of 2 is padded to it; any other leaves a last piece of its own.
	piece, fewestLines := min(max(ceilPowerOfTwo(o.length+o.length/4+1)/2, fewestTiles*tile.Keys), keysPerPiece), 1
	if (o.from.Interleaved() || o.to.Interleaved()) && o.length <= longestInterleaved {
		piece, fewestLines = min(piece, keysPerGroup/2), linesPerCacheLine
	}
	pieces := blocksOf(o.length, piece)
	start, rest := pieces.at(pieces.count - 1)
	runOf := func(length int) int {
		if o.length <= tile.Keys {
			return ceilPowerOfTwo(length)
		}
		return networkRun(tile, length, o.wanted)
	}
	padded := func(length int) int { return roundUp(length, runOf(length)) }
	s := &sorter[K]{ordering: o, pitch: start + padded(rest), signedZeros: form == kernel.Reversible && o.from.DType.Is(dtype.Float)}
	keys := kernel.Keys{Form: form, Descending: o.descending, Pitch: s.pitch}
	s.encoder = g.keyCoder(o.from, keys, pieces, padded)
	keys.Decode = true
	s.decoder = g.keyCoder(o.to, keys, blocksOf(o.wanted, piece), nil)
	s.mergeSort = newMergeSort[K](g, tile, s.pitch, byLength[network]{piece, g.network(tile, runOf(pieces.size)), g.network(tile, runOf(rest))})

	groups := blocksOf(o.abreast, max(keysPerGroup/s.pitch, fewestLines))
	cycles := estimate(s.pitch, bits.Len(uint(s.pitch)), s.keyBytes/4)
	return g.linesStep(&o.from, lineWork{groups, pieces.count, cycles, s.scratchBytes(groups.size * s.pitch)}, s.run)
}

// networkRun returns how many keys of a piece the network sorts together. The piece is padded to whole runs,
// so a longer run must spare more merging than it adds padding. Merges, though, can skip unwanted keys.
func networkRun(tile kernel.Tile, length, wanted int) int {
	const mergesPerSort = 4 // about what a sort costs, in rounds of merging
	cost := func(run int) int { return roundUp(length, run) * (mergesPerSort + mergesFor(length, run)) }
	best := tile.Keys
	for run := 2 * best; run <= min(ceilPowerOfTwo(length), 4*wanted); run *= 2 {
		if cost(run) < cost(best) {
			best = run
		}
	}
	return best
}

func (s *sorter[K]) run(c *crew, group lineGroup) {
	sorted, ok := s.sort(c, newKeyLines[K](c.scratch, group.count, s.pitch, s.wanted), func(frame []uint64, piece int, keys []K) {
		convertPiece(s.encoder, c.Frame, frame, group, keys, piece)
	})
	if !ok {
		return
	}
	if s.signedZeros {
		s.restoreZeros(c, group, sorted)
	}
	convertAll(s.decoder, c, group, sorted.keys)
}

// restoreZeros puts -0 and +0, which are equal but have different keys, back in the order in which they came.
func (s *sorter[K]) restoreZeros(c *crew, group lineGroup, sorted keyLines[K]) {
	encoded := false
	for line := range group.count {
		keys := sorted.keys[line*s.pitch:][:s.length]
		if at := countNegative(keys); at == 0 || keys[at-1] != -1 || at == len(keys) || keys[at] != 0 {
			continue
		}
		if !encoded && !convertAll(s.encoder, c, group, sorted.spare) {
			return
		}
		encoded = true
		at, _ := slices.BinarySearch(keys, -1)
		for _, key := range sorted.spare[line*s.pitch:][:s.length] {
			if key == -1 || key == 0 {
				keys[at] = key
				at++
			}
		}
	}
}

// countNegative is a binary search without branches, which would cost a short line more than its sort.
func countNegative[K sortKey](sorted []K) (count int) {
	for size := len(sorted); size > 0; size /= 2 {
		count += (size - size/2) & int(int64(sorted[count+size/2])>>63)
	}
	return count
}
