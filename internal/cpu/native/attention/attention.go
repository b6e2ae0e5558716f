// Package attention runs attention and its gradient without storing all the scores.
package attention

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/cpu/portable"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// attention takes a few panels of queries at a time through the keys, a tile at a time, so it
// holds only one small tile of scores. Vectors run along the queries: both products then read
// the keys and the values where they lie, and the softmax never looks across lanes.
type attention struct {
	plan.Attention
	panel, lanes int
	kernels      []*panelKernels // by width

	// These have rows one panel wide. All but scores have a part for each panel of a group.
	queries, results, states, scores gen.Region
	ranges                           gen.Region // see sight
	check                            gen.Region
	stagedK, stagedV                 *stagedRows

	skipsLone bool // see plan.TiledAttention.Lone
}

// keysPerTile is how many keys have their scores in memory at once: whole register tiles, within the nearest cache.
const keysPerTile = 16 * kernel.TileRows

func newAttention(g *gen.Generator, p *plan.Attention, panel int) attention {
	a := attention{Attention: *p, panel: panel, lanes: g.Machine.Lanes(dtype.F32)}
	a.stagedK, a.stagedV = newStagedRows(g, p.K, p.Pages != nil), newStagedRows(g, p.V, p.Pages != nil)
	return a
}

// PrepareTiled returns the step for attention of any number of queries.
func PrepareTiled(g *gen.Generator, p *plan.TiledAttention) run.Step {
	a := new(newAttention(g, &p.Attention, p.Panel))
	a.skipsLone = p.Lone != nil

	perRow := tiling.CeilDiv(p.Tasks.Size, a.panel) * a.rowBytes()
	a.queries = g.Reserve(a.Features * perRow)
	a.results = g.Reserve(a.Values * perRow)
	a.states, a.ranges = g.Reserve(2*perRow), g.Reserve(2*perRow)
	a.scores, a.check = g.Reserve(keysPerTile*a.rowBytes()), g.Reserve(4)
	a.kernels = byWidth(a, func(width int) *panelKernels { return newPanelKernels(g, a, width) })
	var single *singleQuery
	if p.Lone != nil {
		single = newSingleQuery(g, p.Lone)
	}
	return a.forNeeded(func(n *needed) run.Step {
		groups := tiling.Evenly(n.queries, p.Tasks.Size, a.panel)
		panels := g.Step(ir.Product(n.batches)*groups.Count, a.cyclesFor(n, p.Cycles), func(w gen.Workspace, task int) {
			// Later queries see more keys, and the workers end together if short tasks come last.
			first, count := groups.At(groups.Count - 1 - task%groups.Count)
			a.run(w, n, n.entry(task/groups.Count), first, count)
		})
		if single == nil {
			return panels
		}
		return gen.After(panels, func(f *run.Frame) error {
			var storage [64]int
			return single.attendEach(f, n, a.loneQueries(f, n, storage[:0]))
		})
	})
}

func (a *attention) rowBytes() int { return 4 * a.panel }

// at returns the address of an element of an operand with two axes after the batch ones.
func (a *attention) at(w *gen.Workspace, o *plan.Access, batch, row, column int) uint64 {
	rowAxis := len(a.Batches)
	offset := plan.OffsetOf(batch, a.Batches, o.Strides) + row*o.Strides[rowAxis] + column*o.Strides[rowAxis+1]
	return gen.Locate(w.Frame.Buffers, o, offset)
}

// queryPanel is one panel of a task, with the addresses of its parts of the scratch memory.
type queryPanel struct {
	*panelKernels
	batch, first, count    int
	width                  int // see widthOf
	queries, result, state uint64
	fresh                  bool // it has met no key, and its result holds anything
	sight
}

// run computes count queries of one batch entry, from first on.
func (a *attention) run(w gen.Workspace, n *needed, batch, first, count int) {
	var storage [plan.MostPanelsPerTask]queryPanel
	panels := storage[:tiling.CeilDiv(count, a.panel)]
	for i := range panels {
		p := &panels[i]
		p.batch, p.fresh = batch, true
		p.first = first + i*a.panel
		p.count = min(count-i*a.panel, a.panel)
		p.width = a.widthOf(p.first, p.count)
		p.panelKernels = a.kernels[p.width]
		p.sight = a.sightOf(&w, n, batch, p.first, p.count, i)
		a.begin(&w, p, i)
	}
	for tile := nextTile(panels, 0); tile.count() > 0 && !w.Frame.Cancelled(); {
		k, v := a.stage(&w, a.stagedK, batch, tile), a.stage(&w, a.stagedV, batch, tile)
		next := nextTile(panels, tile.to)
		ahead := a.aheadOf(&w, &panels[0], count, tile, next)
		for i := range panels {
			if seen := tile.within(panels[i].reach); seen.count() > 0 {
				skipped := seen.from - tile.from
				keys, values := k+a.stagedK.bytes(skipped), v+a.stagedV.bytes(skipped)
				a.attend(&w, &panels[i], keys, values, seen, &ahead)
			}
		}
		tile = next
	}
	for i := range panels {
		if panels[i].fresh {
			clear(w.BytesOf(a.results)[i*a.Values*a.rowBytes():][:a.Values*a.rowBytes()])
		}
		a.finish(&w, &panels[i])
	}
}

// begin gives a panel its place in the scratch memory, its scaled queries and its first state.
func (a *attention) begin(w *gen.Workspace, p *queryPanel, place int) {
	row := a.rowBytes()
	p.queries = w.AddressOf(a.queries) + uint64(place*a.Features*row)
	p.result = w.AddressOf(a.results) + uint64(place*a.Values*row)
	p.state = w.AddressOf(a.states) + uint64(place*2*row)
	state := memory.As[float32](w.BytesOf(a.states))[place*2*a.panel:]
	for lane := range a.panel {
		state[lane], state[a.panel+lane] = float32(math.Inf(-1)), 0
	}
	if p.width < a.panel {
		clear(w.BytesOf(a.queries)[place*a.Features*row:][:a.Features*row])
	}
	p.scale.Call(w.Args, a.Features, a.at(w, &a.Q.Access, p.batch, p.first, 0),
		gen.Locate(w.Frame.Buffers, &a.Scale.Access, 0), uint64(-p.count), p.queries)
}

// attend takes a panel through some keys, which lie at k and their values at v.
func (a *attention) attend(w *gen.Workspace, p *queryPanel, k, v uint64, keys keySpan, ahead *prefetches) {
	scores, frame := w.AddressOf(a.scores), w.Args
	score := gen.MicrokernelArgs{A: k, B: p.queries, C: scores, Rows: keys.count(), Depth: a.Features}
	ahead.giveTo(&score)
	p.score.Call(frame, &score)
	a.applySoftmax(w, p.softmax, p, keys.from, keys.count())
	sum := gen.MicrokernelArgs{A: v, B: scores, C: p.result, Rows: a.Values, Depth: keys.count(), Accumulate: !p.fresh}
	ahead.giveTo(&sum)
	p.weightedSum.Call(frame, &sum)
	p.fresh = false
}

// applySoftmax turns the scores of count keys from key on into weights.
func (a *attention) applySoftmax(w *gen.Workspace, code *run.Code, p *queryPanel, key, count int) {
	scores, frame := w.AddressOf(a.scores), w.Args
	frame[kernel.SoftmaxScores] = scores
	frame[kernel.SoftmaxKeys] = uint64(count)
	frame[kernel.SoftmaxTurns] = uint64(count / kernel.SoftmaxUnroll)
	frame[kernel.SoftmaxRest] = uint64(count % kernel.SoftmaxUnroll)
	frame[kernel.SoftmaxState], frame[kernel.SoftmaxResult] = p.state, p.result
	frame[kernel.SoftmaxResume] = 1
	if p.fresh {
		frame[kernel.SoftmaxResume] = 0
	}
	if a.Bias != nil {
		frame[kernel.SoftmaxBias] = a.at(w, &a.Bias.Access, p.batch, p.first, key)
	}
	if a.Mask != nil {
		frame[kernel.SoftmaxMask] = a.at(w, &a.Mask.Access, p.batch, p.first, key)
	}
	if a.Filler != nil {
		frame[kernel.SoftmaxFiller] = gen.Locate(w.Frame.Buffers, &a.Filler.Access, 0)
	}
	seenByAll := min(max(p.lastSeen+1-key, 0), count)
	frame[kernel.SoftmaxEdge] = scores + uint64(seenByAll*a.rowBytes())
	frame[kernel.SoftmaxEdgeKeys] = uint64(count - seenByAll)
	frame[kernel.SoftmaxEdgeQuery] = uint64(key + seenByAll - p.lastSeen)
	if a.KeyFrom != nil {
		frame[kernel.SoftmaxRanges], frame[kernel.SoftmaxFirstKey] = gen.AddressOf(p.from), uint64(key)
		frame[kernel.SoftmaxCutKeys] = uint64(count)
		if key >= p.common.from && key+count <= p.common.to {
			frame[kernel.SoftmaxCutKeys] = 0
		}
	}
	code.Call(frame)
}

func (a *attention) finish(w *gen.Workspace, p *queryPanel) {
	if p.sum != nil {
		// A weight of zero does not hide a value that is NaN or infinite, and a guard makes zeros of NaN weights,
		// so do such rows the careful way.
		p.sum.Call(w.Args, 1, p.result, uint64(-p.count), w.AddressOf(a.check))
		if sum := memory.As[float32](w.BytesOf(a.check))[0]; math.IsNaN(float64(sum)) {
			portable.AttendRows(w.Frame, a.Call, p.batch, p.first, p.count)
			return
		}
	}
	p.divide.Call(w.Args, p.width, p.result, p.state+uint64(a.rowBytes()), a.at(w, &a.Call.Out, p.batch, p.first, 0))
}
