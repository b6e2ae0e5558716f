package attention

import (
	"cmp"
	"math"
	"unsafe"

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
	scale           *gen.Loop
	softcap, mask   *gen.Loop // nil if there is nothing for them to do
	score, softmax  *run.Code
	weightedSum     *run.Code
	table           gen.Region // of kernel.KeyRun

	keysAhead, runsAhead int
}

const (
	keysPerSplit = 128
	keysPerRun   = 16 // the most in one entry of the kernels' table
	// The kernels prefetch so far ahead, which covers the wait for memory, though by no more than a split.
	bytesAhead = 4096
	partState  = 2 // a part is the greatest score, the total weight, and the weighted values
)

// PrepareSingleQuery returns the step for attention of one query.
func PrepareSingleQuery(g *gen.Generator, p *plan.SingleQueryAttention) run.Step {
	a := &singleQuery{
		attention: attention{Attention: p.Attention},
		heads:     p.Heads, headAxis: p.HeadAxis, lanes: g.Machine.Lanes(dtype.F32),
	}
	a.keysAhead = min(tiling.CeilDiv(bytesAhead, a.Features*a.K.DType.Size()), keysPerSplit)
	a.runsAhead = tiling.CeilDiv(a.keysAhead, min(cmp.Or(a.PageSize, keysPerRun), keysPerRun))
	a.scores, a.queries = g.Reserve(4*a.heads*keysPerSplit), g.Reserve(4*a.heads*a.Features)
	a.table = g.Reserve((2*keysPerSplit + a.keysAhead) * int(unsafe.Sizeof(kernel.KeyRun{})))
	a.scale, a.softmax = g.Loop(a.scaleLoop(), 0), g.Code(kernel.RowSoftmax{})
	if a.Softcap != 0 {
		a.softcap = g.Loop(a.capLoop(), 0)
	}
	if a.Bias != nil || a.Mask != nil {
		a.mask = g.Loop(a.maskLoop(), 0)
	}
	a.score = g.Code(kernel.RunScores{KeyRuns: a.keyRuns(a.K, a.Features, a.Features)})
	a.weightedSum = g.Code(kernel.RunValues{KeyRuns: a.keyRuns(a.V, a.Values, partState+a.Values)})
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

func (a *singleQuery) keyRuns(o *plan.Operand, width, headStride int) kernel.KeyRuns {
	return kernel.KeyRuns{
		DType: o.DType, Width: width, RowStride: keyStride(o),
		Heads: a.heads, ScoreStride: keysPerSplit, HeadStride: headStride, Ahead: a.runsAhead,
	}
}

// scaleLoop copies the heads' queries, times the scale.
func (a *singleQuery) scaleLoop() *plan.Loop {
	l := &plan.Loop{Dims: []int{a.heads, a.Features}}
	q := l.Cast(l.Load(gen.Strided(a.Q.DType, a.headStride(&a.Q.Access), a.Q.LastStride())), dtype.F32)
	scale := l.Cast(l.Load(gen.Strided(a.Scale.DType, 0, 0)), dtype.F32)
	l.Store(l.Apply(ir.Mul, q, scale), gen.Strided(dtype.F32, a.Features, 1))
	return l
}

// capLoop applies the softcap to whole rows of scores, however many keys they have.
func (a *singleQuery) capLoop() *plan.Loop {
	l, scores := &plan.Loop{Dims: []int{a.heads, keysPerSplit}}, gen.Strided(dtype.F32, keysPerSplit, 1)
	share := l.Apply(ir.Tanh, l.Apply(ir.Mul, l.Load(scores), l.Const(dtype.F32, 1/a.Softcap)))
	l.Store(l.Apply(ir.Mul, share, l.Const(dtype.F32, a.Softcap)), scores)
	return l
}

// maskLoop reads the scores, and then the filler, the mask and the bias as it applies them. It writes the scores.
func (a *singleQuery) maskLoop() *plan.Loop {
	l, scores := &plan.Loop{Dims: []int{1, a.heads}}, gen.Strided(dtype.F32, 1, keysPerSplit)
	load := func(o *plan.Operand) int {
		return l.Load(gen.Strided(o.DType, o.LastStride(), a.headStride(&o.Access)))
	}
	score := l.Load(scores)
	if a.Filler != nil {
		filler := l.Cast(l.Load(gen.Strided(a.Filler.DType, 0, 0)), dtype.F32)
		score = l.Apply(ir.Select, load(a.Mask), score, filler)
	}
	if a.Bias != nil {
		score = l.Apply(ir.Add, score, l.Cast(load(a.Bias), dtype.F32))
	}
	if a.Mask != nil && a.Filler == nil {
		score = l.Apply(ir.Select, load(a.Mask), score, l.Const(dtype.F32, math.Inf(-1)))
	}
	l.Store(score, scores)
	return l
}

func (a *singleQuery) visible(f *run.Frame, entry int) keySpan {
	from, to := a.KeyRange(f.Buffers, entry*a.heads, 0)
	return keySpan{from, to}
}

func (a *singleQuery) part(f *run.Frame, task, head int) []float32 {
	return memory.As[float32](f.Shared)[(task*a.heads+head)*(partState+a.Values):][:partState+a.Values]
}

// listRuns adds the runs of some keys or values to a table.
func (a *singleQuery) listRuns(
	w *gen.Workspace, table []kernel.KeyRun, o *plan.Operand, batch int, keys keySpan,
) []kernel.KeyRun {
	rowBytes := keyStride(o) * o.DType.Size()
	for run := range a.runs(w, o, batch, keys) {
		for done := 0; done < run.count(); done += keysPerRun {
			table = append(table, kernel.KeyRun{
				Address: run.address + uint64(done*rowBytes), Rows: uint64(min(run.count()-done, keysPerRun)),
			})
		}
	}
	return table
}

// fillTable lists a split's keys, its values, and then what to prefetch for the next split.
func (a *singleQuery) fillTable(w *gen.Workspace, batch int, keys, visible keySpan) (ofK, ofV []kernel.KeyRun) {
	table := a.listRuns(w, memory.As[kernel.KeyRun](w.BytesOf(a.table))[:0], a.K, batch, keys)
	runs := len(table)
	table = a.listRuns(w, table, a.V, batch, keys)
	table = a.listRuns(w, table, a.K, batch, keySpan{keys.to, keys.to + a.keysAhead}.within(visible))
	for len(table) < 2*runs+a.runsAhead {
		table = append(table, table[len(table)-1])
	}
	return table[:runs], table[runs : 2*runs]
}

func (a *singleQuery) callOnRuns(w *gen.Workspace, code *run.Code, runs []kernel.KeyRun, heads uint64) {
	w.Args[kernel.RunsTable], w.Args[kernel.RunsCount] = gen.AddressOf(runs), uint64(len(runs))
	w.Args[kernel.RunsScores], w.Args[kernel.RunsHeads] = w.AddressOf(a.scores), heads
	code.Call(w.Args)
}

func (a *singleQuery) applyMask(w *gen.Workspace, batch int, keys keySpan) {
	var storage [5]uint64
	pointers := append(storage[:0], w.AddressOf(a.scores))
	perScore := [...]*plan.Operand{a.Bias, a.Mask}
	if a.Filler != nil {
		pointers = append(pointers, gen.Locate(w.Frame.Buffers, &a.Filler.Access, 0))
		perScore = [...]*plan.Operand{a.Mask, a.Bias}
	}
	for _, o := range perScore {
		if o != nil {
			pointers = append(pointers, a.at(w, &o.Access, batch, 0, keys.from))
		}
	}
	a.mask.Call(w.Args, keys.count(), append(pointers, w.AddressOf(a.scores))...)
}

func (a *singleQuery) attendSplit(w *gen.Workspace, task, splits int) {
	batch, visible := task/splits*a.heads, a.visible(w.Frame, task/splits)
	first := visible.from + task%splits*keysPerSplit
	keys := keySpan{first, first + keysPerSplit}.within(visible)
	count := keys.count()
	if count == 0 {
		return
	}
	keyRuns, valueRuns := a.fillTable(w, batch, keys, visible)
	a.scale.Call(w.Args, a.heads, a.at(w, &a.Q.Access, batch, 0, 0),
		gen.Locate(w.Frame.Buffers, &a.Scale.Access, 0), w.AddressOf(a.queries))
	a.callOnRuns(w, a.score, keyRuns, w.AddressOf(a.queries))
	if a.softcap != nil {
		a.softcap.Call(w.Args, a.heads, w.AddressOf(a.scores), w.AddressOf(a.scores))
	}
	if a.mask != nil {
		a.applyMask(w, batch, keys)
	}

	for head := range a.heads {
		row := memory.As[float32](w.BytesOf(a.scores))[head*keysPerSplit:]
		for i := count; i < tiling.RoundUp(count, a.lanes); i++ {
			row[i] = float32(math.Inf(-1))
		}
		part := a.part(w.Frame, task, head)
		clear(part)
		w.Args[kernel.RowScores] = gen.AddressOf(row)
		w.Args[kernel.RowVectors] = uint64(tiling.CeilDiv(count, a.lanes))
		w.Args[kernel.RowState] = gen.AddressOf(part)
		a.softmax.Call(w.Args)
	}
	a.callOnRuns(w, a.weightedSum, valueRuns, gen.AddressOf(a.part(w.Frame, task, 0)[partState:]))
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
