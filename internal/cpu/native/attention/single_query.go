package attention

import (
	"cmp"
	"math"
	"sync/atomic"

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
	scale           *gen.Loop
	softcap, mask   *gen.Loop // nil if there is nothing for them to do
	score, softmax  *run.Code
	weightedSum     *run.Code
	merge           *run.Code
	table           gen.Region // of kernel.KeyRun

	keysAhead, runsAhead int

	cyclesPerKey int
	sized        gen.Generator // as it was once everything was generated and reserved
	spare        atomic.Pointer[sweep]
}

const (
	keysPerSplit = 128
	keysPerRun   = 16 // the most in one entry of the kernels' table
	// The kernels prefetch so far ahead, which covers the wait for memory, though by no more than a split.
	bytesAhead  = 4096
	mostStreams = 4 // see kernel.KeyRuns
	partState   = 2 // a part is the greatest score, the total weight, and the weighted values

	cyclesPerResult = 4 // for join to write one
)

// PrepareSingleQuery returns the step for attention of one query.
func PrepareSingleQuery(g *gen.Generator, p *plan.SingleQueryAttention) run.Step {
	a, only := newSingleQuery(g, p), []int{0}
	return a.forNeeded(func(n *needed) run.Step {
		return func(f *run.Frame) error { return a.attendEach(f, n, only) }
	})
}

func newSingleQuery(g *gen.Generator, p *plan.SingleQueryAttention) *singleQuery {
	a := &singleQuery{
		attention: attention{Attention: p.Attention, lanes: g.Machine.Lanes(dtype.F32)},
		heads:     p.Heads, headAxis: p.HeadAxis,
	}
	a.keysAhead = min(tiling.CeilDiv(bytesAhead, a.Features*a.K.DType.Size()), keysPerSplit)
	a.runsAhead = tiling.CeilDiv(a.keysAhead, a.runRows())
	a.keysAhead += (mostStreams - 1) * a.runRows()
	a.scores, a.queries = g.Reserve(4*a.heads*keysPerSplit), g.Reserve(4*a.heads*a.Features)
	a.table = g.Reserve((2*keysPerSplit + a.keysAhead + mostStreams) * keyRunBytes)
	a.scale, a.softmax = g.Loop(a.scaleLoop(), 0), g.Code(kernel.RowSoftmax{})
	if a.Softcap != 0 {
		a.softcap = g.Loop(a.capLoop(), 0)
	}
	if a.Bias != nil || a.Mask != nil {
		a.mask = g.Loop(a.maskLoop(), 0)
	}
	a.score = g.Code(kernel.RunScores{KeyRuns: a.keyRuns(a.K, a.Features, a.Features)})
	a.weightedSum = g.Code(kernel.RunValues{KeyRuns: a.keyRuns(a.V, a.Values, partState+a.Values)})
	a.merge = g.Code(kernel.RunValues{KeyRuns: kernel.KeyRuns{
		DType: dtype.F32, Width: a.Values, RowStride: a.heads * (partState + a.Values), Heads: 1,
	}})
	a.cyclesPerKey, a.sized = p.CyclesPerKey, *g
	return a
}

func (a *singleQuery) runRows() int { return min(cmp.Or(a.PageSize, keysPerRun), keysPerRun) }

// queryRow is one query of the heads that share their keys.
type queryRow struct {
	batch, query int // of the first head
	visible      keySpan
	firstTask    int
}

func (r queryRow) splits() int { return max(tiling.CeilDiv(r.visible.count(), keysPerSplit), 1) }

// neededHeads returns how many of the heads that share their keys are not padding.
func (a *singleQuery) neededHeads(n *needed) int {
	if a.heads == 1 {
		return 1
	}
	return n.batches[a.headAxis]
}

// rowAt numbers the given queries of each needed batch entry, with one row for the heads that share their keys.
func (a *singleQuery) rowAt(f *run.Frame, n *needed, queries []int, number int) queryRow {
	r := queryRow{batch: n.entry(number / len(queries) * a.neededHeads(n)), query: queries[number%len(queries)]}
	r.visible.from, r.visible.to = a.KeyRange(f.Buffers, r.batch, r.query)
	return r
}

// A sweep is the working memory of one run of the step. It is kept, since decoding runs it for every layer and token.
type sweep struct {
	rows        []queryRow
	tasks       []int32 // the row of each
	heads       int
	split, join func(w *run.Worker, task int)
}

func (a *singleQuery) newSweep() *sweep {
	s := new(sweep)
	s.split = a.sized.Task(func(w gen.Workspace, task int) {
		r := s.rows[s.tasks[task]]
		a.attendSplit(&w, r, task-r.firstTask, task)
	})
	s.join = a.sized.Task(func(w gen.Workspace, row int) { a.join(&w, s.rows[row], s.heads) })
	return s
}

// attendEach computes the given queries of each needed batch entry.
func (a *singleQuery) attendEach(f *run.Frame, n *needed, queries []int) error {
	if len(queries) == 0 {
		return nil
	}
	s := a.spare.Swap(nil)
	if s == nil {
		s = a.newSweep()
	}
	defer a.spare.Store(s)
	s.rows, s.tasks, s.heads = s.rows[:0], s.tasks[:0], a.neededHeads(n)
	keys := 0
	for row := range ir.Product(n.batches) / max(s.heads, 1) * len(queries) {
		r := a.rowAt(f, n, queries, row)
		r.firstTask = len(s.tasks)
		s.rows, keys = append(s.rows, r), keys+r.visible.count()
		for range r.splits() {
			s.tasks = append(s.tasks, int32(row))
		}
	}
	partsSize := tiling.Estimate(len(s.tasks), a.heads, partState+a.Values)
	if err := f.Share(tiling.Estimate(4, partsSize)); err != nil {
		return err
	}
	if err := gen.RunTasks(f, len(s.tasks), tiling.Estimate(keys, a.cyclesPerKey), s.split); err != nil {
		return err
	}
	joinCycles := partsSize + tiling.Estimate(len(s.rows), a.heads, a.Values, cyclesPerResult)
	return gen.RunTasks(f, len(s.rows), joinCycles, s.join)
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
	for len(table) < 2*runs+a.runsAhead+mostStreams-1 {
		table = append(table, table[len(table)-1])
	}
	return table[:runs], table[runs : 2*runs]
}

func (a *attention) callOnRuns(w *gen.Workspace, code *run.Code, runs []kernel.KeyRun, heads uint64) {
	w.Args[kernel.RunsTable], w.Args[kernel.RunsCount] = gen.AddressOf(runs), uint64(len(runs))
	w.Args[kernel.RunsScores], w.Args[kernel.RunsHeads] = w.AddressOf(a.scores), heads
	code.Call(w.Args)
}

func (a *singleQuery) applyMask(w *gen.Workspace, r queryRow, keys keySpan) {
	var storage [5]uint64
	pointers := append(storage[:0], w.AddressOf(a.scores))
	perScore := [...]*plan.Operand{a.Bias, a.Mask}
	if a.Filler != nil {
		pointers = append(pointers, gen.Locate(w.Frame.Buffers, &a.Filler.Access, 0))
		perScore = [...]*plan.Operand{a.Mask, a.Bias}
	}
	for _, o := range perScore {
		if o != nil {
			pointers = append(pointers, a.at(w, &o.Access, r.batch, r.query, keys.from))
		}
	}
	a.mask.Call(w.Args, keys.count(), append(pointers, w.AddressOf(a.scores))...)
}

func (a *singleQuery) attendSplit(w *gen.Workspace, r queryRow, split, task int) {
	first := r.visible.from + split*keysPerSplit
	keys := keySpan{first, first + keysPerSplit}.within(r.visible)
	count := keys.count()
	if count == 0 {
		return
	}
	keyRuns, valueRuns := a.fillTable(w, r.batch, keys, r.visible)
	a.scale.Call(w.Args, a.heads, a.at(w, &a.Q.Access, r.batch, r.query, 0),
		gen.Locate(w.Frame.Buffers, &a.Scale.Access, 0), w.AddressOf(a.queries))
	a.callOnRuns(w, a.score, keyRuns, w.AddressOf(a.queries))
	if a.softcap != nil {
		a.softcap.Call(w.Args, a.heads, w.AddressOf(a.scores), w.AddressOf(a.scores))
	}
	if a.mask != nil {
		a.applyMask(w, r, keys)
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

// join adds up the parts of each of a row's first heads, in the first of them, and writes the result.
func (a *singleQuery) join(w *gen.Workspace, r queryRow, heads int) {
	f, out := w.Frame, &a.Call.Out
	results, stride := memory.As[float32](f.Buffers[out.Buffer]), out.Strides[len(a.Batches)+1]
	for head := range heads {
		whole := a.mergeParts(w, r, head)
		batch, share, isFinite := r.batch+head, 1/whole[1], true
		at := out.Start(f.Buffers) + plan.OffsetOf(batch, a.Batches, out.Strides) + r.query*out.Strides[len(a.Batches)]
		for i, v := range whole[partState:] {
			isFinite = isFinite && v-v == 0
			results[at+i*stride] = v * share
			if whole[1] == 0 {
				results[at+i*stride] = float32(a.Call.Def.EmptyRowValue())
			}
		}
		// A weight of zero does not hide a value that is not finite, and a guard makes zeros of NaN weights.
		if !isFinite && (a.Mask != nil || a.Call.Def.AttentionForm() == ir.GuardedSoftmax) {
			portable.AttendRows(f, a.Call, batch, r.query, 1)
		}
	}
}

// mergeParts adds a head's later parts to its first, each scaled to the greatest score of all, and returns that.
func (a *singleQuery) mergeParts(w *gen.Workspace, r queryRow, head int) []float32 {
	part := func(split int) []float32 { return a.part(w.Frame, r.firstTask+split, head) }
	whole, splits := part(0), r.splits()
	if r.visible.count() == 0 {
		clear(whole)
	}
	greatest := whole[0]
	for split := 1; split < splits; split++ {
		if score := part(split)[0]; score > greatest {
			greatest = score
		}
	}
	scale := func(score float32) float32 {
		if score < greatest {
			return float32(math.Exp(float64(score - greatest)))
		}
		return 1
	}
	if keep := scale(whole[0]); keep != 1 {
		for i := 1; i < len(whole); i++ {
			whole[i] *= keep
		}
	}
	table, scales := memory.As[kernel.KeyRun](w.BytesOf(a.table))[:1], memory.As[float32](w.BytesOf(a.scores))
	for first := 1; first < splits; first += keysPerSplit {
		count := min(splits-first, keysPerSplit)
		for i := range count {
			scales[i] = scale(part(first + i)[0])
			whole[1] += scales[i] * part(first + i)[1]
		}
		table[0] = kernel.KeyRun{Address: gen.AddressOf(part(first)[partState:]), Rows: uint64(count)}
		a.callOnRuns(w, a.merge, table, gen.AddressOf(whole[partState:]))
	}
	return whole
}
