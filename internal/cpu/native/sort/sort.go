// Package sort runs Sort and ArgSort, by sorting networks and merges or, for the first few, by a tournament.
package sort

import (
	"math/bits"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// keysPerPiece keeps a task's keys in the second-level cache, and its kernel calls short.
const keysPerPiece = 1 << 14

// ordering is the arguments of a Sort or an ArgSort.
type ordering struct {
	from, to                   gen.Lines
	sideBySide, length, wanted int
	descending                 bool
}

// Prepare returns the step for a Sort or an ArgSort.
func Prepare(g *gen.Generator, call *plan.Call) run.Step {
	axis, descending := call.Def.Ordering()
	o := ordering{length: call.Args[0].Dims[axis], wanted: call.Def.Dims[axis], descending: descending}
	o.from, o.to, o.sideBySide = gen.LinesOf(call, axis)
	switch {
	case call.Def.Op == ir.ArgSort && worthARound(o.length, o.wanted):
		return tournamentStep(g, o)
	case call.Def.Op == ir.ArgSort:
		return sorterStep[int64](g, o, kernel.Ranked)
	case o.from.DType.Size() == 8:
		return sorterStep[int64](g, o, kernel.Reversible)
	}
	return sorterStep[int32](g, o, kernel.Reversible)
}

// keyCoder turns the pieces of lines into keys, or back.
type keyCoder struct {
	lines  gen.Lines
	pieces tiling.Axis
	codes  tiling.ByLength[*run.Code]
}

// newKeyCoder takes the length to which each piece is padded, or nil if it decodes.
func newKeyCoder(
	g *gen.Generator, l gen.Lines, k kernel.Keys, pieces tiling.Axis, padded func(length int) int,
) *keyCoder {
	return &keyCoder{l, pieces, tiling.ForLengths(pieces, func(length int) *run.Code {
		k.Elements, k.Length = l.Lines, length
		if padded != nil {
			k.Padded = padded(length)
		}
		return g.Code(k)
	})}
}

func convertPiece[K sortKey](k *keyCoder, f *run.Frame, frame []uint64, group gen.LineGroup, keys []K, piece int) {
	start, length := k.pieces.At(piece)
	gen.CallWith(k.codes.Of(length), frame, k.lines.At(f, group, start), gen.AddressOf(keys[start:]),
		uint64(group.Count), uint64(start))
}

func convertAll[K sortKey](k *keyCoder, team *gen.Team, group gen.LineGroup, keys []K) (ok bool) {
	return team.Each(k.pieces.Count, func(frame []uint64, piece int) {
		convertPiece(k, team.Frame, frame, group, keys, piece)
	})
}

// sorter turns a group of lines into keys, sorts those, and turns them back.
type sorter[K sortKey] struct {
	*mergeSort[K]
	ordering
	pitch            int
	encoder, decoder *keyCoder
	signedZeros      bool
}

func sorterStep[K sortKey](g *gen.Generator, o ordering, form kernel.KeyForm) run.Step {
	const keysPerGroup, fewestTiles, longestInterleaved = 1 << 12, 8, 1 << 16
	tile := kernel.TileFor(g.VM, form.Type(o.from.DType), tiling.Estimate(o.length, o.sideBySide))
	// A line a little short of a power of 2 is padded to it; any other leaves a last piece of its own.
	piece := min(max(ceilPowerOfTwo(o.length+o.length/4+1)/2, fewestTiles*tile.Keys), keysPerPiece)
	fewestLines := 1
	if (o.from.Interleaved() || o.to.Interleaved()) && o.length <= longestInterleaved {
		piece, fewestLines = min(piece, keysPerGroup/2), gen.LinesPerCacheLine
	}
	pieces := tiling.BySize(o.length, piece)
	start, rest := pieces.At(pieces.Count - 1)
	runOf := func(length int) int {
		if o.length <= tile.Keys {
			return ceilPowerOfTwo(length)
		}
		return networkRun(tile, length, o.wanted)
	}
	padded := func(length int) int { return tiling.RoundUp(length, runOf(length)) }
	s := &sorter[K]{
		ordering: o, pitch: start + padded(rest),
		signedZeros: form == kernel.Reversible && o.from.DType.Is(dtype.Float),
	}
	keys := kernel.Keys{Form: form, Descending: o.descending, Pitch: s.pitch}
	s.encoder = newKeyCoder(g, o.from, keys, pieces, padded)
	keys.Decode = true
	s.decoder = newKeyCoder(g, o.to, keys, tiling.BySize(o.wanted, piece), nil)
	networks := tiling.ByLength[network]{
		Size: piece, Full: newNetwork(g, tile, runOf(pieces.Size)), Last: newNetwork(g, tile, runOf(rest)),
	}
	s.mergeSort = newMergeSort[K](g, tile, s.pitch, networks)

	groups := tiling.BySize(o.sideBySide, max(keysPerGroup/s.pitch, fewestLines))
	cycles := tiling.Estimate(s.pitch, bits.Len(uint(s.pitch)), s.keyBytes/4)
	work := gen.LineWork{
		Groups: groups, Pieces: pieces.Count, Cycles: cycles, ScratchBytes: s.scratchBytes(groups.Size * s.pitch),
	}
	return g.LinesStep(&o.from, work, s.run)
}

// networkRun returns how many keys of a piece the network sorts together. The piece is padded to whole runs,
// so a longer run must spare more merging than it adds padding. Merges, though, can skip unwanted keys.
func networkRun(tile kernel.Tile, length, wanted int) int {
	const mergesPerSort = 4 // about what a sort costs, in rounds of merging
	cost := func(run int) int { return tiling.RoundUp(length, run) * (mergesPerSort + mergesFor(length, run)) }
	best := tile.Keys
	for run := 2 * best; run <= min(ceilPowerOfTwo(length), 4*wanted); run *= 2 {
		if cost(run) < cost(best) {
			best = run
		}
	}
	return best
}

func (s *sorter[K]) run(team *gen.Team, group gen.LineGroup) {
	lines := newKeyLines[K](team.Scratch, group.Count, s.pitch, s.wanted)
	sorted, ok := s.sort(team, lines, func(frame []uint64, piece int, keys []K) {
		convertPiece(s.encoder, team.Frame, frame, group, keys, piece)
	})
	if !ok {
		return
	}
	if s.signedZeros {
		s.restoreZeros(team, group, sorted)
	}
	convertAll(s.decoder, team, group, sorted.keys)
}

// restoreZeros puts -0 and +0, which are equal but have different keys, back in the order in which they came.
func (s *sorter[K]) restoreZeros(team *gen.Team, group gen.LineGroup, sorted keyLines[K]) {
	encoded := false
	for line := range group.Count {
		keys := sorted.keys[line*s.pitch:][:s.length]
		if at := countNegative(keys); at == 0 || keys[at-1] != -1 || at == len(keys) || keys[at] != 0 {
			continue
		}
		if !encoded && !convertAll(s.encoder, team, group, sorted.spare) {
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
