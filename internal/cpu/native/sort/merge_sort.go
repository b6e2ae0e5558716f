package sort

import (
	"math/bits"

	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

type sortKey interface{ int32 | int64 }

// mergeSort sorts short runs by a network, and then merges runs of doubling length. Searches find which keys
// each tile of a merged run takes, so tiles are independent and the time does not depend on the keys.
type mergeSort[K sortKey] struct {
	tile, keyBytes int
	networks       tiling.ByLength[network] // for a piece, which is the keys of a line that one task takes
	mergeTiles     *run.Code
}

// network is the kernel that sorts each run of keys among so many, which are a tile or more.
type network struct {
	code *run.Code
	keys int
}

func newNetwork(g *gen.Generator, tile kernel.Tile, run int) network {
	if run > tile.Keys {
		return network{g.Code(kernel.SortRuns{Tile: tile, Run: run}), run}
	}
	return network{g.Code(kernel.SortTiles{Tile: tile, Run: run}), tile.Keys}
}

// keyLines is lines of keys, and as much memory again for merging. Each has a tile to spare at its end.
type keyLines[K sortKey] struct {
	keys, spare []K
	count       int
	pitch       int // a power of 2 within a tile, or else a multiple of a network's keys
	wanted      int // the keys at the start of each line that must come out right
}

// newMergeSort prepares for lines of up to pitch keys. A full piece must be a power of 2.
// The step must generate no kernel after this.
func newMergeSort[K sortKey](
	g *gen.Generator, tile kernel.Tile, pitch int, networks tiling.ByLength[network],
) *mergeSort[K] {
	m := &mergeSort[K]{tile: tile.Keys, keyBytes: tile.Key.Size(), networks: networks}
	if pitch > networks.Of(min(pitch, networks.Size)).keys {
		m.mergeTiles = g.Code(kernel.MergeTiles{Tile: tile})
		g.FrameBytes += splitListBytes
	}
	return m
}

// scratchBytes returns the memory that keyLines of so many keys in all need.
func (m *mergeSort[K]) scratchBytes(keys int) int {
	return 2 * (tiling.RoundUp(keys, m.tile) + m.tile) * m.keyBytes
}

func newKeyLines[K sortKey](scratch []byte, count, pitch, wanted int) keyLines[K] {
	keys := memory.As[K](scratch)
	return keyLines[K]{keys[:len(keys)/2], keys[len(keys)/2:], count, pitch, wanted}
}

func (l keyLines[K]) swapped() keyLines[K] {
	l.keys, l.spare = l.spare, l.keys
	return l
}

// filler writes one piece of some lines into keys.
type filler[K sortKey] func(frame []uint64, piece int, keys []K)

// sort has fill write each piece of the lines just before it needs it. It reports false if it was stopped.
func (m *mergeSort[K]) sort(team *gen.Team, l keyLines[K], fill filler[K]) (sorted keyLines[K], ok bool) {
	pieces := tiling.BySize(l.pitch, m.networks.Size)
	ok = team.Each(pieces.Count, func(frame []uint64, piece int) { m.sortPiece(frame, l, pieces, piece, fill) })
	sorted = l
	for run := pieces.Size; run < l.pitch && ok; run *= 2 {
		from := sorted
		ok = team.Each(pieces.Count, func(frame []uint64, piece int) {
			start, length := pieces.At(piece)
			m.mergePiece(frame, from, run, start, start+length)
		})
		sorted = sorted.swapped()
	}
	return sorted, ok
}

// sortPiece starts in whichever memory makes it end in l's keys.
func (m *mergeSort[K]) sortPiece(frame []uint64, l keyLines[K], pieces tiling.Axis, piece int, fill filler[K]) {
	start, length := pieces.At(piece)
	n := m.networks.Of(length)
	merges := mergesFor(length, n.keys)
	if merges%2 == 0 {
		l = l.swapped()
	}
	fill(frame, piece, l.keys)
	stretches, keys := l.count, length
	if length == l.pitch {
		stretches, keys = 1, l.count*length
	}
	for i := range stretches {
		at := i*l.pitch + start
		gen.CallWith(n.code, frame, gen.AddressOf(l.keys[at:]), gen.AddressOf(l.spare[at:]),
			uint64(tiling.CeilDiv(keys, n.keys)))
	}
	for round := range merges {
		l = l.swapped()
		m.mergePiece(frame, l, n.keys<<round, start, start+length)
	}
}

// mergesFor returns the rounds of merging that make one run out of so many keys.
func mergesFor(keys, run int) int { return bits.Len(uint(tiling.CeilDiv(keys, run) - 1)) }

// tilesPerMerge is how many tiles' searches go on at once, which hides their latency.
const tilesPerMerge = 32

// splitListBytes is the room for their splits, at the end of the frame.
const splitListBytes = tilesPerMerge * kernel.SplitBytes

// mergePiece writes a range of each line into the spare memory, merging runs in pairs.
func (m *mergeSort[K]) mergePiece(frame []uint64, l keyLines[K], run, start, end int) {
	wanted := tiling.RoundUp(l.wanted, m.tile)
	for line := range l.count {
		from, to := l.keys[line*l.pitch:], l.spare[line*l.pitch:]
		for at := start; at < end; {
			pair, stop := at&^(2*run-1), min(at+tilesPerMerge*m.tile, end)
			if wanted < 2*run {
				stop = min(stop, pair+wanted)
			}
			if stop <= at {
				at = pair + 2*run
				continue
			}
			m.merge(frame, from, to, l.pitch, run, at, (stop-at)/m.tile)
			at = stop
		}
	}
}

// cut is the search for how far into the first run of a pair the keys before some place in the merged run reach.
type cut struct {
	low, high int // the answer's bounds
	sum       int // the answer, plus the like place in the second run
}

func (m *mergeSort[K]) merge(frame []uint64, from, to []K, total, run, start, tiles int) {
	var allCuts [tilesPerMerge + 1]cut
	cuts := allCuts[:tiles+1]
	for i := range cuts {
		at := start + i*m.tile
		pair := at &^ (2*run - 1)
		middle, end := min(pair+run, total), min(pair+2*run, total)
		cuts[i] = cut{max(pair, at-(end-middle)), min(at, middle), middle + at}
	}
	reach := run
	if span := tilesPerMerge * m.tile; run > span && start/run/2 == (start+tiles*m.tile)/run/2 {
		search(cuts[:1], from, run) // which bounds the others, and spares them the probes that miss the cache
		for i := range cuts {
			cuts[i].low = max(cuts[i].low, cuts[0].low)
			cuts[i].high = min(cuts[i].high, cuts[0].low+i*m.tile)
		}
		reach = span
	}
	search(cuts, from, reach)
	splits := memory.As[kernel.Split](memory.BytesOf(frame[len(frame)-splitListBytes/8:]))
	base := gen.AddressOf(from)
	for i, c := range cuts[:tiles] {
		at, next := start+i*m.tile, cuts[i+1].low
		if (at+m.tile)&(2*run-1) == 0 {
			next = c.sum - at // the end of the first run
		}
		splits[i] = kernel.Split{
			First: base + uint64(c.low*m.keyBytes), Second: base + uint64((c.sum-c.low)*m.keyBytes),
			FromFirst: uint64(next - c.low),
		}
	}
	gen.CallWith(m.mergeTiles, frame, gen.AddressOf(splits), gen.AddressOf(to[start:]), uint64(tiles))
}

// search settles cuts whose bounds lie no more than reach, a power of 2, apart.
func search[K sortKey](cuts []cut, keys []K, reach int) {
	for step := reach; step > 0; step /= 2 {
		narrow(cuts, keys, step)
	}
}

// narrow takes one step of each search, without a branch that depends on the keys.
func narrow[K sortKey](cuts []cut, keys []K, step int) {
	for i := range cuts {
		c := &cuts[i]
		low, probe := c.low, min(c.low+step, c.high)
		var passed int
		if keys[max(probe-1, 0)] <= keys[c.sum-probe] {
			passed = 1
		}
		c.low = low + (probe-low)&-passed
	}
}

func ceilPowerOfTwo(n int) int { return 1 << bits.Len(uint(n-1)) }
