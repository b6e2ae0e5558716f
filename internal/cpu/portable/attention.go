package portable

import (
	"math"

	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

func attention(f *run.Frame, def *ir.Def, args []array, out array) error {
	queries, keys := def.Dims[def.Rank()-2], keyCount(ir.UnpackAttention(def, args))
	rows := def.Count() / def.Dims[def.Rank()-1]
	return forRanges(f, out, rows, keys*8, func(start, end int) {
		a := newAttender(def, args, out)
		for row := start; row < end && !f.Cancelled(); row++ {
			a.attend(row/queries, row%queries)
		}
	})
}

func keyCount(a ir.AttentionArgs[array]) int {
	if a.Pages.data != nil {
		return ir.PagedKeys(a.Pages.dims, a.K.dims)
	}
	return a.K.dims[len(a.K.dims)-2]
}

// AttendRows computes some queries of one batch entry of an Attention call. It never reads a hidden key or value.
func AttendRows(f *run.Frame, call *plan.Call, batch, firstQuery, queries int) {
	args, results := arraysOf(f, call)
	a := newAttender(&call.Def, args, results[0])
	for query := firstQuery; query < firstQuery+queries && !f.Cancelled(); query++ {
		a.attend(batch, query)
	}
}

// attender works out attention one query at a time.
type attender struct {
	ir.AttentionArgs[array]
	out                 array
	batchRank           int
	def                 *ir.Def
	query, line, result []float64
	scores, bias        []float64
	scale, filler       [1]float64
	visible             []int64
	integer             [1]int64
}

func newAttender(def *ir.Def, args []array, out array) *attender {
	a := &attender{AttentionArgs: ir.UnpackAttention(def, args), out: out, batchRank: def.Rank() - 2, def: def}
	keys, features, values := keyCount(a.AttentionArgs), a.Q.dims[a.batchRank+1], def.Dims[a.batchRank+1]
	a.query = make([]float64, features)
	a.line = make([]float64, max(features, values))
	a.result = make([]float64, values)
	a.scores = make([]float64, keys)
	a.bias = make([]float64, keys)
	a.visible = make([]int64, keys)
	loadFloats(a.scale[:], &a.Scale, a.Scale.start, 0)
	if a.Filler.data != nil {
		loadFloats(a.filler[:], &a.Filler, a.Filler.start, 0)
	}
	return a
}

// batchStart returns where x's part for one batch entry starts.
//
//go:noinline
func (a *attender) batchStart(x *array, batch int) int {
	batches := array{dims: x.dims[:a.batchRank], strides: x.strides, start: x.start}
	return batches.offset(batch)
}

//go:noinline
func (a *attender) rowStart(x *array, batch, row int) int {
	return a.batchStart(x, batch) + row*x.strides[a.batchRank]
}

func (a *attender) integerAt(x *array, offset int) int64 {
	loadIntegers(a.integer[:], x, offset, 0)
	return a.integer[0]
}

// keyOffset returns how far past its batch entry's start a key lies in x, which is K or V.
func (a *attender) keyOffset(x *array, batch, key int) int {
	if a.Pages.data == nil {
		return key * x.strides[a.batchRank]
	}
	size := x.dims[a.batchRank+1]
	page := int(a.integerAt(&a.Pages, a.rowStart(&a.Pages, batch, key/size)))
	return page*x.strides[a.batchRank] + key%size*x.strides[a.batchRank+1]
}

// keysInReach returns the range of keys that a query sees, the mask aside.
func (a *attender) keysInReach(batch, query int) (from, to int) {
	keys := int64(len(a.scores))
	if a.KeyFrom.data != nil {
		bound := func(x *array) int { return int(min(max(a.integerAt(x, a.rowStart(x, batch, query)), 0), keys)) }
		return bound(&a.KeyFrom), bound(&a.KeyTo)
	}
	if a.KeyLength.data != nil {
		keys = a.integerAt(&a.KeyLength, a.batchStart(&a.KeyLength, batch))
	}
	if a.QueryStart.data != nil {
		start := a.integerAt(&a.QueryStart, a.batchStart(&a.QueryStart, batch))
		keys = max(min(min(start, keys)+int64(query)+1, keys), 0)
	}
	return 0, int(keys)
}

func (a *attender) masked(key int) bool { return a.Mask.data != nil && a.visible[key] == 0 }

func (a *attender) hidden(key int) bool { return a.masked(key) && a.Filler.data == nil }

// score fills in the scores of the visible keys, and returns the greatest.
func (a *attender) score(batch, query, from, to int) float64 {
	loadFloats(a.query, &a.Q, a.rowStart(&a.Q, batch, query), a.Q.innerStride())
	if a.Mask.data != nil {
		loadIntegers(a.visible[:to], &a.Mask, a.rowStart(&a.Mask, batch, query), a.Mask.innerStride())
	}
	if a.Bias.data != nil {
		loadFloats(a.bias[:to], &a.Bias, a.rowStart(&a.Bias, batch, query), a.Bias.innerStride())
	}
	peak := math.Inf(-1)
	start := a.batchStart(&a.K, batch)
	for key := from; key < to; key++ {
		if a.hidden(key) {
			continue
		}
		loadFloats(a.line[:len(a.query)], &a.K, start+a.keyOffset(&a.K, batch, key), a.K.innerStride())
		product := 0.0
		for i, q := range a.query {
			product += q * a.line[i]
		}
		product *= a.scale[0]
		if a.Softcap != 0 {
			product = a.Softcap * math.Tanh(product/a.Softcap)
		}
		if a.masked(key) {
			product = a.filler[0]
		}
		// A large bias masks by absorbing the score, which depends on the type.
		a.scores[key] = a.def.DType.Round(product + a.bias[key])
		peak = max(peak, a.scores[key])
	}
	return peak
}

func (a *attender) attend(batch, query int) {
	from, to := a.keysInReach(batch, query)
	peak := a.score(batch, query, from, to)
	total := 0.0
	start := a.batchStart(&a.V, batch)
	clear(a.result)
	zeroed := a.def.AttentionForm() == ir.GuardedSoftmax && (math.IsInf(peak, 0) || math.IsNaN(peak))
	for key := from; key < to; key++ {
		if a.hidden(key) {
			continue
		}
		weight := math.Exp(a.scores[key] - peak)
		total += weight
		if zeroed {
			weight, total = 0, 1
		}
		loadFloats(a.line[:len(a.result)], &a.V, start+a.keyOffset(&a.V, batch, key), a.V.innerStride())
		for i := range a.result {
			a.result[i] += weight * a.line[i]
		}
	}
	for i := range a.result {
		a.result[i] /= total
		if math.IsInf(peak, -1) && !zeroed {
			a.result[i] = a.def.EmptyRowValue()
		}
	}
	storeFloats(&a.out, a.rowStart(&a.out, batch, query), a.out.innerStride(), a.result)
}
