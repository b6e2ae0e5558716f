package native

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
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
	finalists        region
	keysPerTurn      int // of least
	least            *run.Code
	encoder, decoder *keyCoder
}

// round is Comparable keys in the scratch memory, padded with the greatest.
type round struct {
	region
	count int
}

const heat = kernel.LeastOf

// worthARound reports whether so many keys have enough more heats than are wanted.
func worthARound(keys, wanted int) bool {
	const fewestKeys = 128
	return keys >= fewestKeys && keys/heat >= wanted+wanted/2
}

func (g *generator) tournamentStep(o ordering) run.Step {
	t := &tournament{ordering: o, keysPerTurn: heat * g.machine.VectorBytes / 4, least: g.code(kernel.Least{})}
	bytes, count := 0, o.length
	for more := true; more; count = ceilDiv(count, heat) {
		r := round{region{bytes, 4 * roundUp(count, t.keysPerTurn)}, count}
		t.rounds, bytes, more = append(t.rounds, r), bytes+r.bytes, worthARound(count, o.wanted)
	}
	tile := kernel.TileFor(g.machine, dtype.I64, 2*o.wanted)
	most := roundUp(max(heat*o.wanted, t.rounds[len(t.rounds)-1].count), tile.Keys)
	t.encoder = g.keyCoder(o.from, kernel.Keys{Form: kernel.Comparable, Descending: o.descending}, blocksOf(o.length, keysPerPiece),
		func(length int) int { return roundUp(length, t.keysPerTurn) })
	t.decoder = g.keyCoder(o.to, kernel.Keys{Form: kernel.Ranked, Decode: true}, blocksOf(o.wanted, keysPerPiece), nil)
	tiles := g.network(tile, tile.Keys)
	t.mergeSort = newMergeSort[int64](g, tile, most, byLength[network]{keysPerPiece, tiles, tiles})
	t.finalists = region{bytes, t.scratchBytes(most)}
	return g.linesStep(&o.from, lineWork{blocksOf(o.abreast, 1), t.encoder.pieces.count, o.length + 8*most, bytes + t.finalists.bytes}, t.run)
}

func (r round) keys(c *crew) []int32 { return memory.As[int32](c.scratch[r.start:][:r.bytes]) }

func (t *tournament) run(c *crew, line lineGroup) {
	if !t.play(c, line) {
		return
	}
	last := t.rounds[len(t.rounds)-1]
	finalists := newKeyLines[int64](c.scratch[t.finalists.start:][:t.finalists.bytes], 1, 0, t.wanted)
	for position, key := range last.keys(c)[:last.count] {
		finalists.keys[position] = rank(key, position)
	}
	finalists, ok := t.sortFinalists(c, finalists, last.count)
	for r := len(t.rounds) - 2; r >= 0 && ok; r-- {
		count := openHeats(finalists.spare, finalists.keys[:t.wanted], t.rounds[r].keys(c))
		finalists, ok = t.sortFinalists(c, finalists.swapped(), count)
	}
	if ok {
		convertAll(t.decoder, c, line, finalists.keys)
	}
}

// play fills in the keys of every round.
func (t *tournament) play(c *crew, line lineGroup) (ok bool) {
	for r, next := range t.rounds[1:] {
		keys, winners := t.rounds[r].keys(c), next.keys(c)
		pieces := blocksOf(len(keys), keysPerPiece)
		if !c.each(pieces.count, func(frame []uint64, piece int) {
			if r == 0 {
				convertPiece(t.encoder, c.Frame, frame, line, keys, piece)
			}
			start, length := pieces.at(piece)
			callWith(t.least, frame, addressOf(keys[start:]), addressOf(winners[start/heat:]), uint64(length/t.keysPerTurn))
		}) {
			return false
		}
		for i := next.count; i < len(winners); i++ {
			winners[i] = math.MaxInt32
		}
	}
	return true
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

func (t *tournament) sortFinalists(c *crew, l keyLines[int64], count int) (sorted keyLines[int64], ok bool) {
	l.pitch = roundUp(count, t.tile)
	for i := count; i < l.pitch; i++ {
		l.keys[i] = math.MaxInt64
	}
	return t.sort(c, l, func(_ []uint64, piece int, keys []int64) {
		if start, length := blocksOf(l.pitch, keysPerPiece).at(piece); &keys[0] != &l.keys[0] {
			copy(keys[start:], l.keys[start:][:length])
		}
	})
}
