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

// singleQuery is attention for one query, as in decoding, where reading the keys and values
// is all the cost. Vectors run along the features. A task takes one split of the visible
// keys through all the heads that share them, and leaves a part of the result for each head.
type singleQuery struct {
	attention
	heads, headAxis int
	lanes           int
	score           *gen.Loop
	softmax         *run.Code
	weightedSum     tiling.ByLength[*gen.Microkernel]
}

const (
	keysPerSplit = 128
	partState    = 2 // a part is the greatest score, the total weight, and the weighted values
)

// PrepareSingleQuery returns the step for attention of one query.
func PrepareSingleQuery(g *gen.Generator, p *plan.SingleQueryAttention) run.Step {
	a := &singleQuery{
		attention: newAttention(g, &p.Attention, p.Panel),
		heads:     p.Heads, headAxis: p.HeadAxis, lanes: g.Machine.Lanes(dtype.F32),
	}
	a.scores = g.Reserve(4 * a.heads * keysPerSplit)
	a.score, a.softmax = g.Loop(a.scoreLoop(), 0), g.Code(kernel.RowSoftmax{})
	a.weightedSum = tiling.ForLengths(tiling.BySize(a.Values, a.panel), func(columns int) *gen.Microkernel {
		return g.Microkernel(kernel.GEMM{
			DType: dtype.F32, BType: a.V.DType, Columns: columns,
			ARow: keysPerSplit, ADepth: 1, BDepth: keyStride(a.V), CRow: partState + a.Values,
		}, a.heads)
	})
	entries, sized := ir.Product(a.Batches)/a.heads, *g
	return func(f *run.Frame) error {
		longest := 0
		for entry := range entries {
			longest = max(longest, a.visible(f, entry).count())
		}
		splits := max(tiling.CeilDiv(longest, keysPerSplit), 1)
		if err := f.Share(tiling.Estimate(4, entries*splits, a.heads, partState+a.Values)); err != nil {
			return err
		}
		cycles := tiling.Estimate(entries, longest, p.CyclesPerKey)
		err := sized.Step(entries*splits, cycles, func(w gen.Workspace, task int) {
			a.attendSplit(&w, task, splits)
		})(f)
		for entry := 0; entry < entries && err == nil; entry++ {
			a.join(f, entry, splits)
		}
		return err
	}
}

func (a *singleQuery) headStride(o *plan.Access) int {
	if a.heads == 1 {
		return 0
	}
	return o.Strides[a.headAxis]
}

// scoreLoop reads the queries, the keys, the scale and then its other operands as it applies them.
// It writes a row of scores for each head.
func (a *singleQuery) scoreLoop() *plan.Loop {
	l, rowAxis := &plan.Loop{Dims: []int{1, a.heads, a.Features}, Reduced: 1}, len(a.Batches)
	load := func(o *plan.Operand, key, feature int) int {
		return l.Load(gen.Strided(o.DType, key, a.headStride(&o.Access), feature))
	}
	q := l.Cast(load(a.Q, 0, a.Q.Strides[rowAxis+1]), dtype.F32)
	k := l.Cast(load(a.K, keyStride(a.K), 1), dtype.F32)
	score := l.Sum(l.Apply(ir.Mul, q, k))
	score = l.Apply(ir.Mul, score, l.Cast(l.Load(gen.Strided(a.Scale.DType, 0, 0, 0)), dtype.F32))
	if a.Softcap != 0 {
		share := l.Apply(ir.Tanh, l.Apply(ir.Mul, score, l.Const(dtype.F32, 1/a.Softcap)))
		score = l.Apply(ir.Mul, share, l.Const(dtype.F32, a.Softcap))
	}
	if a.Filler != nil {
		filler := l.Cast(l.Load(gen.Strided(a.Filler.DType, 0, 0, 0)), dtype.F32)
		score = l.Apply(ir.Select, load(a.Mask, a.Mask.Strides[rowAxis+1], 0), score, filler)
	}
	if a.Bias != nil {
		score = l.Apply(ir.Add, score, l.Cast(load(a.Bias, a.Bias.Strides[rowAxis+1], 0), dtype.F32))
	}
	if a.Mask != nil && a.Filler == nil {
		score = l.Apply(ir.Select, load(a.Mask, a.Mask.Strides[rowAxis+1], 0), score, l.Const(dtype.F32, math.Inf(-1)))
	}
	l.Store(score, gen.Strided(dtype.F32, 1, keysPerSplit, 0))
	return l
}

func (a *singleQuery) visible(f *run.Frame, entry int) keySpan {
	from, to := a.KeyRange(f.Buffers, entry*a.heads, 0)
	return keySpan{from, to}
}

func (a *singleQuery) part(f *run.Frame, task, head int) []float32 {
	return memory.As[float32](f.Shared)[(task*a.heads+head)*(partState+a.Values):][:partState+a.Values]
}

// scoreKeys leaves a row of scores for each head.
func (a *singleQuery) scoreKeys(w *gen.Workspace, batch int, keys keySpan) {
	const ofK = 1 // its place among the pointers
	var storage [7]uint64
	pointers := append(storage[:0], a.at(w, &a.Q.Access, batch, 0, 0), 0,
		gen.Locate(w.Frame.Buffers, &a.Scale.Access, 0))
	perScore := [...]*plan.Operand{a.Bias, a.Mask}
	if a.Filler != nil {
		pointers = append(pointers, gen.Locate(w.Frame.Buffers, &a.Filler.Access, 0))
		perScore = [...]*plan.Operand{a.Mask, a.Bias}
	}
	for run := range a.runs(w, a.K, batch, keys) {
		pointers[ofK] = run.address
		all := pointers
		for _, o := range perScore {
			if o != nil {
				all = append(all, a.at(w, &o.Access, batch, 0, run.from))
			}
		}
		a.score.Call(w.Args, run.count(), append(all, w.AddressOf(a.scores)+uint64(4*(run.from-keys.from)))...)
	}
}

func (a *singleQuery) attendSplit(w *gen.Workspace, task, splits int) {
	batch, keys := task/splits*a.heads, a.visible(w.Frame, task/splits)
	keys.from += task % splits * keysPerSplit
	keys.to = min(keys.to, keys.from+keysPerSplit)
	count := keys.count()
	if count == 0 {
		return
	}
	a.scoreKeys(w, batch, keys)

	stateOf := func(head int) uint64 { return uint64(memory.Address(memory.BytesOf(a.part(w.Frame, task, head)))) }
	for head := range a.heads {
		row := memory.As[float32](w.BytesOf(a.scores))[head*keysPerSplit:]
		for i := count; i < tiling.RoundUp(count, a.lanes); i++ {
			row[i] = float32(math.Inf(-1))
		}
		w.Args[kernel.RowScores] = w.AddressOf(a.scores) + uint64(4*head*keysPerSplit)
		w.Args[kernel.RowVectors] = uint64(tiling.CeilDiv(count, a.lanes))
		w.Args[kernel.RowState] = stateOf(head)
		a.softmax.Call(w.Args)
	}
	result, valueBytes := stateOf(0)+4*partState, a.V.DType.Size()
	for run := range a.runs(w, a.V, batch, keys) {
		weights := w.AddressOf(a.scores) + uint64(4*(run.from-keys.from))
		for first := 0; first < a.Values; first += a.panel {
			a.weightedSum.Of(min(a.Values-first, a.panel)).Call(w.Args, &gen.MicrokernelArgs{
				A: weights, B: run.address + uint64(first*valueBytes), C: result + uint64(4*first),
				Rows: a.heads, Depth: run.count(), Accumulate: run.from > keys.from,
			})
		}
	}
}

// join adds up the parts of each of an entry's heads, in the first of them, and writes the result.
func (a *singleQuery) join(f *run.Frame, entry, splits int) {
	out, used := &a.Call.Out, tiling.CeilDiv(a.visible(f, entry).count(), keysPerSplit)
	results, stride := memory.As[float32](f.Buffers[out.Buffer]), out.Strides[len(a.Batches)+1]
	for head := range a.heads {
		whole := a.part(f, entry*splits, head)
		if used == 0 {
			clear(whole)
		}
		for i := 1; i < used; i++ {
			mergeParts(whole, a.part(f, entry*splits+i, head))
		}
		batch, share, isFinite := entry*a.heads+head, 1/whole[1], true
		at := out.Start(f.Buffers) + plan.OffsetOf(batch, a.Batches, out.Strides)
		for i, v := range whole[partState:] {
			isFinite = isFinite && v-v == 0
			results[at+i*stride] = v * share
			if whole[1] == 0 {
				results[at+i*stride] = float32(a.Call.Def.EmptyRowValue())
			}
		}
		// A weight of zero does not hide a value that is not finite, and a guard makes zeros of NaN weights.
		if !isFinite && (a.Mask != nil || a.Call.Def.AttentionForm() == ir.GuardedSoftmax) {
			portable.AttendRows(f, a.Call, batch, 0, 1)
		}
	}
}

func mergeParts(whole, part []float32) {
	keep, add := float32(1), float32(1)
	switch {
	case part[0] > whole[0]:
		keep, whole[0] = float32(math.Exp(float64(whole[0]-part[0]))), part[0]
	case part[0] < whole[0]:
		add = float32(math.Exp(float64(part[0] - whole[0])))
	}
	for i := 1; i < len(whole); i++ {
		whole[i] = keep*whole[i] + add*part[i]
	}
}
