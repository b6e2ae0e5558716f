package sort

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// tournament finds the first few positions of a long line in linear time, whatever its order. Each round
// keeps the least key of every heat of neighbours. The k first keys of a round all lie in the k first
// heats, so the way back from the last round to the elements looks into only k heats of each.
type tournament struct {
	*mergeSort[int64]
	ordering
	rounds           []round
	finalists        gen.Region
	keysPerTurn      int // of least
	least            *run.Code
	encoder, decoder *keyCoder

	// This is set if the first round compares floats where they lie. The encoder then takes one heat at a time.
	leastFloat *run.Code
}

// round is Comparable keys in the scratch memory, padded with the greatest.
type round struct {
	gen.Region
	count int
}

const heat = kernel.LeastOf

// worthARound reports whether so many keys have enough more heats than are wanted.
func worthARound(keys, wanted int) bool {
	const fewestKeys = 128
	return keys >= fewestKeys && keys/heat >= wanted+wanted/2
}

func tournamentStep(g *gen.Generator, o ordering) run.Step {
	t := &tournament{ordering: o, keysPerTurn: heat * g.VM.VectorBytes / 4, least: g.Code(kernel.Least{})}
	bytes, count := 0, o.length
	for more := true; more; count = tiling.CeilDiv(count, heat) {
		r := round{gen.Region{Start: bytes, Bytes: 4 * tiling.RoundUp(count, t.keysPerTurn)}, count}
		t.rounds = append(t.rounds, r)
		bytes += r.Bytes
		more = worthARound(count, o.wanted)
	}
	tile := kernel.TileFor(g.VM, dtype.I64, 2*o.wanted)
	most := tiling.RoundUp(max(heat*o.wanted, t.rounds[len(t.rounds)-1].count), tile.Keys)
	form := kernel.Keys{Form: kernel.Comparable, Descending: o.descending}
	encoded, unit := keysPerPiece, t.keysPerTurn
	if o.from.DType.Is(dtype.Float) && o.from.Along == 1 {
		t.leastFloat = g.Code(kernel.Least{Floats: o.from.DType, Descending: o.descending})
		encoded, unit = heat, heat
	}
	t.encoder = newKeyCoder(g, o.from, form, tiling.BySize(o.length, encoded),
		func(length int) int { return tiling.RoundUp(length, unit) })
	t.decoder = newKeyCoder(g, o.to, kernel.Keys{Form: kernel.Ranked, Decode: true},
		tiling.BySize(o.wanted, keysPerPiece), nil)
	tiles := newNetwork(g, tile, tile.Keys)
	networks := tiling.ByLength[network]{Size: keysPerPiece, Full: tiles, Last: tiles}
	t.mergeSort = newMergeSort[int64](g, tile, most, networks)
	t.finalists = gen.Region{Start: bytes, Bytes: t.scratchBytes(most)}
	work := gen.LineWork{
		Groups: tiling.BySize(o.sideBySide, 1), Pieces: tiling.CeilDiv(o.length, keysPerPiece),
		Cycles: o.length + 8*most, ScratchBytes: bytes + t.finalists.Bytes,
	}
	return g.LinesStep(&o.from, work, t.run)
}

func (r round) keys(team *gen.Team) []int32 {
	return memory.As[int32](team.Scratch[r.Start:][:r.Bytes])
}

func (t *tournament) run(team *gen.Team, line gen.LineGroup) {
	if !t.play(team, line) {
		return
	}
	last := t.rounds[len(t.rounds)-1]
	finalists := newKeyLines[int64](team.Scratch[t.finalists.Start:][:t.finalists.Bytes], 1, 0, t.wanted)
	for position, key := range last.keys(team)[:last.count] {
		finalists.keys[position] = rank(key, position)
	}
	finalists, ok := t.sortFinalists(team, finalists, last.count)
	for r := len(t.rounds) - 2; r >= 0 && ok; r-- {
		if r == 0 && t.leastFloat != nil {
			t.encodeHeats(team, line, finalists.keys[:t.wanted])
		}
		count := openHeats(finalists.spare, finalists.keys[:t.wanted], t.rounds[r].keys(team))
		finalists, ok = t.sortFinalists(team, finalists.swapped(), count)
	}
	if ok {
		convertAll(t.decoder, team, line, finalists.keys)
	}
}

// play fills in the keys of every round.
func (t *tournament) play(team *gen.Team, line gen.LineGroup) (ok bool) {
	for r, next := range t.rounds[1:] {
		keys, winners := t.rounds[r].keys(team), next.keys(team)
		pieces := tiling.BySize(len(keys), keysPerPiece)
		if !team.Each(pieces.Count, func(frame []uint64, piece int) {
			start, length := pieces.At(piece)
			if r == 0 && t.leastFloat != nil {
				done := t.playFloats(team, frame, line, start, length)
				start, length = start+done, length-done
			} else if r == 0 {
				convertPiece(t.encoder, team.Frame, frame, line, keys, piece)
			}
			if length == 0 {
				return
			}
			gen.CallWith(t.least, frame, gen.AddressOf(keys[start:]), gen.AddressOf(winners[start/heat:]),
				uint64(length/t.keysPerTurn))
		}) {
			return false
		}
		for i := next.count; i < len(winners); i++ {
			winners[i] = math.MaxInt32
		}
	}
	return true
}

// playFloats plays the whole turns in a piece of the first round, and returns their length. It encodes what is left.
func (t *tournament) playFloats(team *gen.Team, frame []uint64, line gen.LineGroup, start, length int) (done int) {
	keys, winners := t.rounds[0].keys(team), t.rounds[1].keys(team)
	turns := min(length, t.length-start) / t.keysPerTurn
	gen.CallWith(t.leastFloat, frame, t.from.At(team.Frame, line, start), gen.AddressOf(winners[start/heat:]),
		uint64(turns))
	done = turns * t.keysPerTurn
	for first := start + done; first < min(start+length, t.length); first += heat {
		convertPiece(t.encoder, team.Frame, frame, line, keys, first/heat)
	}
	return done
}

// encodeHeats gives the first round the keys of its winners' heats.
func (t *tournament) encodeHeats(team *gen.Team, line gen.LineGroup, winners []int64) {
	keys := t.rounds[0].keys(team)
	team.Each(1, func(frame []uint64, _ int) {
		for _, winner := range winners {
			convertPiece(t.encoder, team.Frame, frame, line, keys, int(int32(winner)))
		}
	})
}

// rank returns a key in the form kernel.Ranked.
func rank(key int32, position int) int64 { return int64(key)<<32 | int64(position) }

// openHeats lists the keys of the sorted winners' heats, but for those that the last winner beats.
func openHeats(finalists, winners []int64, keys []int32) (count int) {
	last := winners[len(winners)-1]
	bar := rank(int32(last>>32), (int(int32(last))+1)*heat)
	for _, winner := range winners {
		first := int(int32(winner)) * heat
		for i, key := range (*[heat]int32)(keys[first:]) {
			ranked := rank(key, first+i)
			finalists[count] = ranked
			var passes int
			if ranked < bar {
				passes = 1
			}
			count += passes
		}
	}
	return count
}

func (t *tournament) sortFinalists(team *gen.Team, l keyLines[int64], count int) (sorted keyLines[int64], ok bool) {
	l.pitch = tiling.RoundUp(count, t.tile)
	for i := count; i < l.pitch; i++ {
		l.keys[i] = math.MaxInt64
	}
	return t.sort(team, l, func(_ []uint64, piece int, keys []int64) {
		if start, length := tiling.BySize(l.pitch, keysPerPiece).At(piece); &keys[0] != &l.keys[0] {
			copy(keys[start:], l.keys[start:][:length])
		}
	})
}
