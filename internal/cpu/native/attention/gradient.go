package native

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/codegen/vecmath"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// attentionGrad takes one panel of queries at a time through the keys that they see. It first works
// out all their weights again, a panel's width for each key, and then goes through those a block at a
// time. One task has a whole batch entry, so the sums over queries keep their order.
type attentionGrad struct {
	attention
	result, cotangent *plan.Operand
	kernels           byLength[*attentionGradKernels]
	finiteKeys        *loop

	// These have rows one panel wide, as do the attention's queries, states and scores.
	cotangents, dScores, dQueries, expected region
	// These have a row for each query of a panel, and for each key.
	queryRows, cotangentRows, keyRows region
}

// mostGradKeys bounds the weights that a worker holds, and the time of the call that makes them.
const mostGradKeys = 1 << 16

// hasAttentionGrad reports whether the template takes an AttentionGrad, which must otherwise be decomposed.
func hasAttentionGrad(n *ir.Node) bool {
	unfit := func(arg *ir.Node) bool {
		for arg.Count() > 0 && (arg.Op.Class() == ir.View || arg.Widens()) {
			arg = arg.Arg(0)
		}
		return arg.Count() == 0 || !vecmath.Holds(arg.DType)
	}
	k, v, last := n.Arg(1), n.Arg(2), n.Rank()
	return n.DType == dtype.F32 && k.Dims[last-1] <= mostGradKeys && max(k.Dims[last], v.Dims[last]) <= widestHead &&
		!slices.ContainsFunc(n.Args(), unfit)
}

func (g *generator) attentionGradStep(call *plan.Call) run.Step {
	a := &attentionGrad{attention: g.attentionOf(call), result: &call.Args[len(call.Args)-2], cotangent: &call.Args[len(call.Args)-1]}
	queries, row := a.Q.Dims[len(a.batches)], a.rowBytes()
	a.groups = blocksOf(queries, a.panel)

	a.queries, a.dQueries, a.queryRows = g.reserve(a.features*row), g.reserve(a.features*row), g.reserve(a.features*row)
	a.cotangents, a.cotangentRows = g.reserve(a.values*row), g.reserve(a.values*row)
	a.states, a.expected = g.reserve(2*row), g.reserve(row)
	a.scores, a.dScores, a.keyRows = g.reserve(a.keys*row), g.reserve(keysPerBlock*row), g.reserve(a.keys*a.features*4)
	a.finiteKeys = g.loop(a.finiteRows(a.K, 1), 0)
	a.kernels = forLengths(a.groups, func(count int) *attentionGradKernels { return g.attentionGradKernels(a, count) })
	batches := ir.Product(a.batches)
	return g.step(batches, estimate(batches, a.groups.count, a.keys, 3*a.features+2*a.values+32), a.run)
}

// gradPanel is the panel of queries at hand, and where its batch entry's gradients go.
type gradPanel struct {
	*attentionGradKernels
	batch, first, count int
	lastSeen, reach     int // as in a queryPanel
	dQ, dK, dV          uint64
}

func (a *attentionGrad) run(w workspace, batch int) {
	out, rowBytes := &a.call.Out, 4*a.features
	p := gradPanel{batch: batch, dQ: locate(w.Frame.Buffers, out, offsetOf(batch, a.batches, out.Strides))}
	p.dK = p.dQ + uint64(a.groups.total*rowBytes)
	p.dV = p.dK + uint64(a.keys*rowBytes)
	whole := w.Frame.Buffers[out.Buffer]
	clear(whole[p.dK-uint64(memory.Address(whole)):][:a.keys*(rowBytes+4*a.values)])

	length, start := a.limit(&w, a.KeyLength, batch), a.limit(&w, a.QueryStart, batch)
	a.finiteKeys.call(w.frame, max(length, 0), a.at(&w, &a.K.Access, batch, 0, 0), w.addressOf(a.keyRows))
	for i := 0; i < a.groups.count && !w.Frame.Cancelled(); i++ {
		p.first, p.count = a.groups.at(i)
		p.attentionGradKernels, p.lastSeen = a.kernels.of(p.count), start+p.first
		p.reach = max(min(length, p.lastSeen+p.count), 0)
		a.stagePanel(&w, &p)
		a.weighPanel(&w, &p)
		for key := 0; key < p.reach; key += keysPerBlock {
			a.pullBlock(&w, &p, key, min(p.reach-key, keysPerBlock))
		}
		p.storeQueries.call(w.frame, p.count, w.addressOf(a.dQueries), p.dQ+uint64(p.first*rowBytes))
	}
}

// stagePanel lays the queries and their cotangents out both ways.
func (a *attentionGrad) stagePanel(w *workspace, p *gradPanel) {
	clear(w.bytesOf(a.dQueries))
	if p.count < a.panel {
		clear(w.bytesOf(a.queries))
		clear(w.bytesOf(a.cotangents))
	}
	q, cotangent := a.at(w, &a.Q.Access, p.batch, p.first, 0), a.at(w, &a.cotangent.Access, p.batch, p.first, 0)
	p.scale.call(w.frame, a.features, q, locate(w.Frame.Buffers, &a.Scale.Access, 0), w.addressOf(a.queries))
	p.finiteQueries.call(w.frame, p.count, q, w.addressOf(a.queryRows))
	p.copyCotangents.call(w.frame, p.count, cotangent, w.addressOf(a.cotangentRows))
	p.transposeCotangents.call(w.frame, a.values, w.addressOf(a.cotangentRows), w.addressOf(a.cotangents))
	p.expect.call(w.frame, p.count, a.at(w, &a.result.Access, p.batch, p.first, 0), w.addressOf(a.cotangentRows), w.addressOf(a.expected))
}

// weighPanel leaves the weights in scores, not yet divided by their totals.
func (a *attentionGrad) weighPanel(w *workspace, p *gradPanel) {
	for key := 0; key < p.reach; key += keysPerBlock {
		keys := min(p.reach-key, keysPerBlock)
		k := a.stagedK.stage(w, a.at(w, &a.K.Access, p.batch, key, 0), keys)
		p.score.call(w.frame, &productArgs{a: k, b: w.addressOf(a.queries), c: a.weightsAt(w, key), rows: keys, depth: a.features})
	}
	state := memory.As[float32](w.bytesOf(a.states))
	peaks, totals := state[:a.panel], state[a.panel:]
	for lane := range a.panel {
		peaks[lane], totals[lane] = float32(math.Inf(-1)), 0
	}
	a.weigh(w, p.weigh, &queryPanel{batch: p.batch, first: p.first, lastSeen: p.lastSeen, state: w.addressOf(a.states)}, 0, p.reach)
	for lane, total := range totals {
		if total != 0 {
			totals[lane] = 1 / total
		}
	}
}

func (a *attentionGrad) weightsAt(w *workspace, key int) uint64 {
	return w.addressOf(a.scores) + uint64(key*a.rowBytes())
}

// pullBlock adds what count keys from key on give to each gradient.
func (a *attentionGrad) pullBlock(w *workspace, p *gradPanel, key, count int) {
	weights, dScores := a.weightsAt(w, key), w.addressOf(a.dScores)
	v := a.stagedV.stage(w, a.at(w, &a.V.Access, p.batch, key, 0), count)
	p.pullWeights.call(w.frame, &productArgs{a: v, b: w.addressOf(a.cotangents), c: dScores, rows: count, depth: a.values})

	var mask uint64
	if a.Mask != nil {
		mask = a.at(w, &a.Mask.Access, p.batch, p.first, key)
	}
	p.pullScores.call(w.frame, count, weights, w.addressOf(a.states)+uint64(a.rowBytes()), dScores, w.addressOf(a.expected),
		locate(w.Frame.Buffers, &a.Scale.Access, 0), uint64(key-p.lastSeen), mask, weights, dScores)

	keyOffset := uint64(4 * key * a.features)
	p.pullQueries.call(w.frame, &productArgs{
		a: w.addressOf(a.keyRows) + keyOffset, b: dScores, c: w.addressOf(a.dQueries), rows: a.features, depth: count, accumulate: true,
	})
	p.pullKeys.add(w.frame, productArgs{a: dScores, b: w.addressOf(a.queryRows), c: p.dK + keyOffset, rows: count, depth: p.count})
	p.pullValues.add(w.frame, productArgs{a: weights, b: w.addressOf(a.cotangentRows), c: p.dV + uint64(4*key*a.values), rows: count, depth: p.count})
}

// wideProduct multiplies rows that are one panel wide by a dense F32 matrix of any width.
type wideProduct struct {
	strips   blocks
	products byLength[*product]
}

func (g *generator) wideProduct(panel, columns int) *wideProduct {
	strips := blocksOf(columns, panel)
	return &wideProduct{strips, forLengths(strips, func(width int) *product {
		tile := kernel.Product{DType: dtype.F32, BType: dtype.F32, Columns: width, ARow: panel, ADepth: 1, BDepth: columns, CRow: columns}
		return g.product(tile, ir.Span(1, kernel.TileRows+1)...)
	})}
}

// add adds the product to C.
func (p *wideProduct) add(frame []uint64, args productArgs) {
	args.accumulate = true
	for i := range p.strips.count {
		_, width := p.strips.at(i)
		p.products.of(width).call(frame, &args)
		args.b, args.c = args.b+uint64(4*width), args.c+uint64(4*width)
	}
}
