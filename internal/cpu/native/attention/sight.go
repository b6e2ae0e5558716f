package attention

import (
	"math"

	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// keySpan is the keys from one on and before another. It is empty if they are the wrong way round.
type keySpan struct{ from, to int }

func (s keySpan) count() int { return max(s.to-s.from, 0) }

func (s keySpan) within(other keySpan) keySpan {
	return keySpan{max(s.from, other.from), min(s.to, other.to)}
}

// keyRanges is the range of keys of each query of one batch entry.
type keyRanges struct {
	from, to      plan.IntegerRow
	queries, keys int
}

func (a *attention) rangesOf(buffers [][]byte, n *needed, batch int) keyRanges {
	return keyRanges{a.Row(buffers, a.KeyFrom, batch), a.Row(buffers, a.KeyTo, batch), n.queries, a.Keys}
}

// of returns the zero span for a query that sees nothing, or that does not exist.
func (r *keyRanges) of(query int) keySpan {
	if query < 0 || query >= r.queries {
		return keySpan{}
	}
	from, to := max(r.from.At(query), 0), min(r.to.At(query), int64(r.keys))
	if from >= to {
		return keySpan{}
	}
	return keySpan{int(from), int(to)}
}

// isLone reports whether a query sees some keys, and its neighbours see none of them.
func (r *keyRanges) isLone(query int) bool {
	own := r.of(query)
	return own.count() > 0 && own.within(r.of(query-1)).count() == 0 && own.within(r.of(query+1)).count() == 0
}

func (a *attention) loneQueries(f *run.Frame, n *needed, lone []int) []int {
	ranges := a.rangesOf(f.Buffers, n, 0)
	for query := range n.queries {
		if ranges.isLone(query) {
			lone = append(lone, query)
		}
	}
	return lone
}

// sight is which keys a panel of queries sees, the mask aside.
type sight struct {
	reach    keySpan // from the first key that any query sees to the last
	lastSeen int     // the last key that causality lets the first query see

	// These are set if each query has a range of its own.
	from, to []int32 // two rows of the scratch memory, one after the other
	common   keySpan // the keys that every query sees
}

// sightOf reads what count queries from first on see. Their ranges go in the given place of the scratch memory.
func (a *attention) sightOf(w *gen.Workspace, n *needed, batch, first, count, place int) sight {
	buffers := w.Frame.Buffers
	s := sight{lastSeen: a.LastSeen(buffers, batch) + first}
	if a.KeyFrom == nil {
		s.reach.to = min(a.KeyCount(buffers, batch), s.lastSeen+count)
		return s
	}
	rows := memory.As[int32](w.BytesOf(a.ranges))[2*place*a.panel:][:2*a.panel]
	clear(rows)
	s.from, s.to = rows[:count], rows[a.panel:][:count]
	s.reach, s.common = keySpan{a.Keys, 0}, keySpan{0, a.Keys}
	ranges := a.rangesOf(buffers, n, batch)
	for i := range count {
		own := ranges.of(first + i)
		if a.skipsLone && ranges.isLone(first+i) {
			own = keySpan{}
		}
		if own.count() > 0 {
			s.reach = keySpan{min(s.reach.from, own.from), max(s.reach.to, own.to)}
		}
		s.from[i], s.to[i] = int32(own.from), int32(own.to)
		s.common = s.common.within(own)
	}
	return s
}

// nextTile returns the next keys, from key on, of which each is seen by some query of a task.
func nextTile(panels []queryPanel, key int) keySpan {
	if last := &panels[len(panels)-1]; last.from == nil {
		return keySpan{key, min(last.reach.to, key+keysPerTile)}
	}
	start := math.MaxInt32
	for i := range panels {
		for query, to := range panels[i].to {
			if int(to) > key {
				start = min(start, max(int(panels[i].from[query]), key))
			}
		}
	}
	end := start
	for i := range panels {
		for query, from := range panels[i].from {
			if int(from) <= end {
				end = max(end, int(panels[i].to[query]))
			}
		}
	}
	return keySpan{start, start + min(end-start, keysPerTile)}
}
