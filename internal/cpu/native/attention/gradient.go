package attention

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// gradient takes one panel of queries at a time through the keys that they see. It first works
// out all their weights again, a panel's width for each key, and then goes through those a tile at a
// time. One task has a whole batch entry, so the sums over queries keep their order.
type gradient struct {
	attention
	result, cotangent *plan.Operand
	kernels           []*gradientKernels // by width
	finiteKeys        *gen.Loop

	// These have rows one panel wide, as do the attention's queries, states and scores.
	cotangents, dScores, dQueries, deltas gen.Region
	// These have a row for each query of a panel, and for each key.
	queryRows, cotangentRows, keyRows gen.Region
}

// PrepareGradient returns the step for the gradients of attention's queries, keys and values.
func PrepareGradient(g *gen.Generator, p *plan.AttentionGradient) run.Step {
	args := p.Call.Args
	a := &gradient{
		attention: newAttention(g, &p.Attention, p.Panel), result: &args[len(args)-2], cotangent: &args[len(args)-1],
	}
	row := a.rowBytes()

	a.queries = g.Reserve(a.Features * row)
	a.dQueries = g.Reserve(a.Features * row)
	a.queryRows = g.Reserve(a.Features * row)
	a.cotangents = g.Reserve(a.Values * row)
	a.cotangentRows = g.Reserve(a.Values * row)
	a.states, a.deltas = g.Reserve(2*row), g.Reserve(row)
	a.ranges = g.Reserve(2 * row)
	a.scores = g.Reserve(a.Keys * row)
	a.dScores = g.Reserve(keysPerTile * row)
	a.keyRows = g.Reserve(a.Keys * a.Features * 4)
	a.finiteKeys = g.Loop(a.finiteRows(a.K, 1), 0)
	a.kernels = byWidth(&a.attention, func(width int) *gradientKernels { return newGradientKernels(g, a, width) })
	return a.forNeeded(func(n *needed) run.Step {
		return g.Step(ir.Product(n.batches), a.cyclesFor(n, p.Cycles), func(w gen.Workspace, task int) {
			a.run(w, n, n.entry(task))
		})
	})
}

// gradPanel is the panel of queries at hand, and where its batch entry's gradients go.
type gradPanel struct {
	*gradientKernels
	batch, first, count int
	width               int // see widthOf. Only count queries add to the sums over them
	dQ, dK, dV          uint64
	sight
}

func (a *gradient) run(w gen.Workspace, n *needed, batch int) {
	rowBytes := 4 * a.Features
	dQ := a.resultOf(&w, 0, batch, a.Queries*rowBytes)
	dK := a.resultOf(&w, 1, batch, a.Keys*rowBytes)
	dV := a.resultOf(&w, 2, batch, a.Keys*4*a.Values)
	clear(dK)
	clear(dV)
	p := gradPanel{batch: batch, dQ: gen.AddressOf(dQ), dK: gen.AddressOf(dK), dV: gen.AddressOf(dV)}

	length := a.KeyCount(w.Frame.Buffers, batch)
	a.finiteKeys.Call(w.Args, length, a.at(&w, &a.K.Access, batch, 0, 0), w.AddressOf(a.keyRows))
	for ; p.first < n.queries && !w.Frame.Cancelled(); p.first += a.panel {
		p.count = min(n.queries-p.first, a.panel)
		p.width = a.widthOf(p.first, p.count)
		p.gradientKernels = a.kernels[p.width]
		p.sight = a.sightOf(&w, n, batch, p.first, p.count, 0)
		a.stagePanel(&w, &p)
		a.recomputeWeights(&w, &p)
		for key := p.reach.from; key < p.reach.to; key += keysPerTile {
			a.backwardTile(&w, &p, key, min(p.reach.to-key, keysPerTile))
		}
		p.storeQueries.Call(w.Args, p.width, w.AddressOf(a.dQueries), p.dQ+uint64(p.first*rowBytes))
	}
}

// resultOf returns one batch entry's part of a result, which has so many bytes.
func (a *gradient) resultOf(w *gen.Workspace, result, batch, bytes int) []byte {
	return w.Frame.Buffers[a.Call.Results[result].Buffer][batch*bytes:][:bytes]
}

// stagePanel lays the queries and their cotangents out both ways.
func (a *gradient) stagePanel(w *gen.Workspace, p *gradPanel) {
	clear(w.BytesOf(a.dQueries))
	if p.width < a.panel {
		clear(w.BytesOf(a.queries))
		clear(w.BytesOf(a.cotangents))
	}
	q := a.at(w, &a.Q.Access, p.batch, p.first, 0)
	cotangent := a.at(w, &a.cotangent.Access, p.batch, p.first, 0)
	p.scale.Call(w.Args, a.Features, q, gen.Locate(w.Frame.Buffers, &a.Scale.Access, 0), uint64(-p.count),
		w.AddressOf(a.queries))
	p.finiteQueries.Call(w.Args, p.width, q, w.AddressOf(a.queryRows))
	p.copyCotangents.Call(w.Args, p.width, cotangent, w.AddressOf(a.cotangentRows))
	p.transposeCotangents.Call(w.Args, a.Values, w.AddressOf(a.cotangentRows), w.AddressOf(a.cotangents))
	p.delta.Call(w.Args, p.width, a.at(w, &a.result.Access, p.batch, p.first, 0), w.AddressOf(a.cotangentRows),
		w.AddressOf(a.deltas))
}

// recomputeWeights leaves the weights in scores, not yet divided by their totals.
func (a *gradient) recomputeWeights(w *gen.Workspace, p *gradPanel) {
	for key := p.reach.from; key < p.reach.to; key += keysPerTile {
		keys := min(p.reach.to-key, keysPerTile)
		k := a.stage(w, a.stagedK, p.batch, keySpan{key, key + keys})
		p.score.Call(w.Args, &gen.MicrokernelArgs{
			A: k, B: w.AddressOf(a.queries), C: a.weightsAt(w, p, key), Rows: keys, Depth: a.Features,
		})
	}
	state := memory.As[float32](w.BytesOf(a.states))
	peaks, totals := state[:a.panel], state[a.panel:]
	for lane := range a.panel {
		peaks[lane], totals[lane] = float32(math.Inf(-1)), 0
	}
	a.applySoftmax(w, p.softmax, &queryPanel{
		batch: p.batch, first: p.first, sight: p.sight, state: w.AddressOf(a.states),
	}, p.reach.from, p.reach.count())
	for lane, total := range totals {
		if total != 0 {
			totals[lane] = 1 / total
		}
	}
}

func (a *gradient) weightsAt(w *gen.Workspace, p *gradPanel, key int) uint64 {
	return w.AddressOf(a.scores) + uint64((key-p.reach.from)*a.rowBytes())
}

// backwardTile adds what count keys from key on give to each gradient.
func (a *gradient) backwardTile(w *gen.Workspace, p *gradPanel, key, count int) {
	weights, dScores := a.weightsAt(w, p, key), w.AddressOf(a.dScores)
	v := a.stage(w, a.stagedV, p.batch, keySpan{key, key + count})
	p.toWeights.Call(w.Args, &gen.MicrokernelArgs{
		A: v, B: w.AddressOf(a.cotangents), C: dScores, Rows: count, Depth: a.Values,
	})

	var mask uint64
	if a.Mask != nil {
		mask = a.at(w, &a.Mask.Access, p.batch, p.first, key)
	}
	ranges, row := w.AddressOf(a.ranges), uint64(a.rowBytes())
	p.toScores.Call(w.Args, count, weights, w.AddressOf(a.states)+row, dScores, w.AddressOf(a.deltas),
		gen.Locate(w.Frame.Buffers, &a.Scale.Access, 0), uint64(key-p.lastSeen), mask,
		uint64(key), ranges, ranges+row, weights, dScores)

	keyOffset := uint64(4 * key * a.Features)
	p.toQueries.Call(w.Args, &gen.MicrokernelArgs{
		A: w.AddressOf(a.keyRows) + keyOffset, B: dScores, C: w.AddressOf(a.dQueries), Rows: a.Features,
		Depth: count, Accumulate: true,
	})
	p.toKeys.add(w.Args, gen.MicrokernelArgs{
		A: dScores, B: w.AddressOf(a.queryRows), C: p.dK + keyOffset, Rows: count, Depth: p.count,
	})
	p.toValues.add(w.Args, gen.MicrokernelArgs{
		A: weights, B: w.AddressOf(a.cotangentRows), C: p.dV + uint64(4*key*a.Values), Rows: count, Depth: p.count,
	})
}

// wideProduct multiplies rows that are one panel wide by a dense F32 matrix of any width.
type wideProduct struct {
	strips   tiling.Axis
	products tiling.ByLength[*gen.Microkernel]
}

func newWideProduct(g *gen.Generator, panel, columns int) *wideProduct {
	strips := tiling.BySize(columns, panel)
	return &wideProduct{strips, tiling.ForLengths(strips, func(width int) *gen.Microkernel {
		tile := kernel.GEMM{
			DType: dtype.F32, BType: dtype.F32, Columns: width, ARow: panel, ADepth: 1, BDepth: columns, CRow: columns,
		}
		return g.Microkernel(tile, ir.Span(1, kernel.TileRows+1)...)
	})}
}

// add adds the product to C.
func (p *wideProduct) add(frame []uint64, args gen.MicrokernelArgs) {
	args.Accumulate = true
	for i := range p.strips.Count {
		_, width := p.strips.At(i)
		p.products.Of(width).Call(frame, &args)
		args.B, args.C = args.B+uint64(4*width), args.C+uint64(4*width)
	}
}
