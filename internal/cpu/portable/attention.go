package portable

import (
	"math"

	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

func attention(f *run.Frame, def *ir.Def, args []array, out array) error {
	queries, keys := def.Dims[def.Rank()-2], args[1].dims[def.Rank()-2]
	rows := def.Count() / def.Dims[def.Rank()-1]
	return forRanges(f, out, rows, keys*8, func(start, end int) {
		a := newAttender(def, args, out)
		for row := start; row < end && !f.Cancelled(); row++ {
			a.attend(row/queries, row%queries)
		}
	})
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
}

func newAttender(def *ir.Def, args []array, out array) *attender {
	a := &attender{AttentionArgs: ir.UnpackAttention(def, args), out: out, batchRank: def.Rank() - 2, def: def}
	keys, features, values := a.K.dims[a.batchRank], a.K.dims[a.batchRank+1], a.V.dims[a.batchRank+1]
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
func (a *attender) batchStart(x *array, batch int) int {
	batches := array{dims: x.dims[:a.batchRank], strides: x.strides, start: x.start}
	return batches.offset(batch)
}

func (a *attender) rowStart(x *array, batch, row int) int {
	return a.batchStart(x, batch) + row*x.strides[a.batchRank]
}

// keysInReach returns how many keys a query sees, the mask aside.
func (a *attender) keysInReach(batch, query int) int {
	keys := int64(len(a.scores))
	var value [1]int64
	if a.KeyLength.data != nil {
		loadIntegers(value[:], &a.KeyLength, a.batchStart(&a.KeyLength, batch), 0)
		keys = value[0]
	}
	if a.QueryStart.data != nil {
		loadIntegers(value[:], &a.QueryStart, a.batchStart(&a.QueryStart, batch), 0)
		keys = max(min(min(value[0], keys)+int64(query)+1, keys), 0)
	}
	return int(keys)
}

func (a *attender) masked(key int) bool { return a.Mask.data != nil && a.visible[key] == 0 }

func (a *attender) hidden(key int) bool { return a.masked(key) && a.Filler.data == nil }

// score fills in the scores of the visible keys, and returns the greatest.
func (a *attender) score(batch, query, keys int) float64 {
	loadFloats(a.query, &a.Q, a.rowStart(&a.Q, batch, query), a.Q.innerStride())
	if a.Mask.data != nil {
		loadIntegers(a.visible[:keys], &a.Mask, a.rowStart(&a.Mask, batch, query), a.Mask.innerStride())
	}
	if a.Bias.data != nil {
		loadFloats(a.bias[:keys], &a.Bias, a.rowStart(&a.Bias, batch, query), a.Bias.innerStride())
	}
	peak := math.Inf(-1)
	start := a.batchStart(&a.K, batch)
	for key := range keys {
		if a.hidden(key) {
			continue
		}
		loadFloats(a.line[:len(a.query)], &a.K, start+key*a.K.strides[a.batchRank], a.K.innerStride())
		product := 0.0
		for i, q := range a.query {
			product += q * a.line[i]
		}
		product *= a.scale[0]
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
	keys := a.keysInReach(batch, query)
	peak := a.score(batch, query, keys)
	total := 0.0
	start := a.batchStart(&a.V, batch)
	clear(a.result)
	zeroed := a.def.AttentionForm() == ir.GuardedSoftmax && (math.IsInf(peak, 0) || math.IsNaN(peak))
	for key := range keys {
		if a.hidden(key) {
			continue
		}
		weight := math.Exp(a.scores[key] - peak)
		total += weight
		if zeroed {
			weight, total = 0, 1
		}
		loadFloats(a.line[:len(a.result)], &a.V, start+key*a.V.strides[a.batchRank], a.V.innerStride())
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
