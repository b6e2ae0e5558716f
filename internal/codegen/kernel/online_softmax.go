package kernel

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vecmath"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// OnlineSoftmax describes the kernel that turns a tile of F32 attention scores into weights, and
// updates the running maximum, total and result. Each lane is a query, so nothing is
// reduced across lanes. Every array but the bias and the mask has rows one panel wide.
type OnlineSoftmax struct {
	Queries, Values int
	Bias, Mask      ScoreOperand
	Filler          dtype.DType // 0 if the mask hides
	Causal          bool
	Ranged          bool    // each query sees a range of the keys
	Softcap         float32 // 0 for none
}

// ScoreOperand is an array with an element for each score. Its DType is 0 if it is absent.
type ScoreOperand struct {
	DType      dtype.DType
	Query, Key int // strides
}

// The arguments of an OnlineSoftmax.
const (
	SoftmaxScores = iota // a row for each key
	SoftmaxKeys
	SoftmaxTurns  // the keys over SoftmaxUnroll
	SoftmaxRest   // and the remainder
	SoftmaxState  // two rows: the greatest score so far, and the total weight
	SoftmaxResult // a row for each value
	SoftmaxResume // 1 if that holds the sums of earlier keys, or else 0
	SoftmaxBias
	SoftmaxMask
	SoftmaxFiller
	SoftmaxEdge      // the first row of scores that is in some query's future
	SoftmaxEdgeKeys  // the number of such rows
	SoftmaxEdgeQuery // the first query that sees that row's key
	SoftmaxRanges    // two rows of I32: each query's first key, and the one after its last
	SoftmaxFirstKey  // the number of the first row's key
	SoftmaxCutKeys   // SoftmaxKeys, or 0 if every query's range holds them all
	softmaxArguments
)

// SoftmaxUnroll is how many keys one turn of a loop takes.
const SoftmaxUnroll = vm.ColumnsPerLoad

// ScoreUnit returns what the scores must have been multiplied by. Without a bias, a filler or a cap,
// which might then overflow, they come as powers of 2 rather than of e.
func (w OnlineSoftmax) ScoreUnit() float64 {
	if w.Bias.DType != 0 || w.Filler != 0 || w.Softcap != 0 {
		return 1
	}
	return math.Log2E
}

// AppendKey implements Description.
func (w OnlineSoftmax) AppendKey(key []byte) []byte {
	key = append(key, 'w', byte(w.Bias.DType), byte(w.Mask.DType), byte(w.Filler), flags(w.Causal, w.Ranged))
	return ir.AppendInts(key, []int{
		w.Queries, w.Values, w.Bias.Query, w.Bias.Key, w.Mask.Query, w.Mask.Key, int(math.Float32bits(w.Softcap)),
	})
}

type softmaxWriter struct {
	OnlineSoftmax
	b               *vm.Builder
	width, rowBytes int
	hidden          vm.Value
}

// Write implements Description.
func (w OnlineSoftmax) Write(m *vm.Machine) *vm.Builder {
	b := vm.NewBuilder(m, 4, softmaxArguments)
	k := softmaxWriter{
		OnlineSoftmax: w, b: b, width: (w.Queries + b.Lanes - 1) / b.Lanes * b.Lanes,
		rowBytes: 4 * PanelColumns(m, dtype.F32), hidden: b.Const(dtype.F32, math.Inf(-1)),
	}
	if w.Softcap != 0 {
		k.capScores()
	}
	k.applyOperands()
	if w.Causal {
		k.hideFuture()
	}
	if w.Ranged {
		k.hideOutOfRange()
	}
	peakAt, totalAt := vm.At(b.Argument(SoftmaxState), 0), vm.At(b.Argument(SoftmaxState), k.rowBytes)
	oldPeak := k.load(peakAt)
	peak := oldPeak.Variable(oldPeak.Parts)
	k.inTurns(func(first vm.Address, rows int) {
		greatest := k.load(first)
		for row := 1; row < rows; row++ {
			greatest = greatest.Max(k.load(first.Plus(row * k.rowBytes)))
		}
		peak.Update(vm.Max, peak, greatest)
	})
	k.store(peakAt, peak)

	shift := peak.Equal(k.hidden).Select(peak.Const(0), peak)
	shrink := k.weight(oldPeak, shift)
	b.Repeat(b.Argument(SoftmaxResume), func() { k.shrinkResult(shrink) })
	k.store(totalAt, k.load(totalAt).Mul(shrink))
	for part := range peak.Parts {
		total := k.weighColumn(part, shift.Part(part))
		at := totalAt.Plus(part * m.VectorBytes)
		b.Store(dtype.F32, at, b.Lanes, b.Load(dtype.F32, at, b.Lanes).Add(total))
	}
	return b
}

func (k *softmaxWriter) weight(score, shift vm.Value) vm.Value {
	score = score.Sub(shift)
	if k.ScoreUnit() == 1 {
		score = score.Mul(score.Const(math.Log2E))
	}
	return vecmath.Exp2NonPositive(score)
}

func (k *softmaxWriter) shrinkResult(by vm.Value) {
	result := k.b.Copy(k.b.Argument(SoftmaxResult))
	shrink := func(rows int) {
		for row := range rows {
			at := vm.At(result, row*k.rowBytes)
			k.store(at, k.load(at).Mul(by))
		}
		k.b.Advance(result, rows*k.rowBytes)
	}
	k.b.Times(k.Values/SoftmaxUnroll, func() { shrink(SoftmaxUnroll) })
	shrink(k.Values % SoftmaxUnroll)
}

// weighColumn turns one vector of each row into weights, and returns their total. The exponential is one long
// chain of dependent instructions, so several rows go through it in step.
func (k *softmaxWriter) weighColumn(part int, shift vm.Value) vm.Value {
	b := k.b
	total := shift.Const(0).Variable(1)
	k.inTurns(func(first vm.Address, rows int) {
		runs := func(row int) vm.Run {
			return vm.Run{Start: first.Plus(row*k.rowBytes + part*b.Machine.VectorBytes), Stride: 4, Count: b.Lanes}
		}
		weights := k.weight(b.LoadRuns(dtype.F32, rows, runs), shift)
		b.StoreRuns(dtype.F32, rows, runs, weights)
		total.Update(vm.Add, total, weights.FoldParts(vm.Value.Add))
	})
	return total
}

// inTurns gives body all the rows of scores: SoftmaxUnroll at a time, and then the rest one by one.
func (k *softmaxWriter) inTurns(body func(first vm.Address, rows int)) {
	row := k.b.Copy(k.b.Argument(SoftmaxScores))
	for i, rows := range []int{SoftmaxUnroll, 1} {
		k.b.Repeat(k.b.Argument(SoftmaxTurns+i), func() {
			body(vm.At(row, 0), rows)
			k.b.Advance(row, rows*k.rowBytes)
		})
	}
}

func (k *softmaxWriter) load(row vm.Address) vm.Value { return k.b.Load(dtype.F32, row, k.width) }

func (k *softmaxWriter) store(row vm.Address, v vm.Value) { k.b.Store(dtype.F32, row, k.width, v) }

func (k *softmaxWriter) eachRow(argument int, count vm.Scalar, body func(row vm.Address)) {
	row := k.b.Copy(k.b.Argument(argument))
	k.b.Repeat(count, func() {
		body(vm.At(row, 0))
		k.b.Advance(row, k.rowBytes)
	})
}

func (k *softmaxWriter) capScores() {
	k.eachRow(SoftmaxScores, k.b.Argument(SoftmaxKeys), func(row vm.Address) {
		scores := k.load(row)
		share := vecmath.Apply(ir.Tanh, dtype.F32, dtype.F32, scores.Mul(scores.Const(1/float64(k.Softcap))))
		k.store(row, share.Mul(share.Const(float64(k.Softcap))))
	})
}

func (k *softmaxWriter) hideOutOfRange() {
	b := k.b
	from := b.Load(dtype.I32, vm.At(b.Argument(SoftmaxRanges), 0), k.width)
	to := b.Load(dtype.I32, vm.At(b.Argument(SoftmaxRanges), k.rowBytes), k.width)
	key := b.Splat(dtype.I32, b.Argument(SoftmaxFirstKey)).Variable(from.Parts)
	k.eachRow(SoftmaxScores, b.Argument(SoftmaxCutKeys), func(row vm.Address) {
		scores := key.Less(to).Select(k.load(row), k.hidden)
		k.store(row, key.Less(from).Select(k.hidden, scores))
		key.Update(vm.Add, key, key.Const(1))
	})
}

func (k *softmaxWriter) applyOperands() {
	if k.Bias.DType == 0 && k.Mask.DType == 0 {
		return
	}
	bias, mask := k.b.Copy(k.b.Argument(SoftmaxBias)), k.b.Copy(k.b.Argument(SoftmaxMask))
	var filler vm.Value
	if k.Filler != 0 {
		filler = k.next(ScoreOperand{DType: k.Filler}, k.b.Copy(k.b.Argument(SoftmaxFiller)))
	}
	apply := func(row vm.Address, addBias func(scores vm.Value) vm.Value) {
		scores := k.load(row)
		if k.Filler != 0 {
			scores = k.next(k.Mask, mask).Select(scores, filler)
		}
		if k.Bias.DType != 0 {
			scores = addBias(scores)
		}
		if k.Mask.DType != 0 && k.Filler == 0 {
			scores = k.next(k.Mask, mask).Select(scores, k.hidden)
		}
		k.store(row, scores)
	}
	gathered := func(scores vm.Value) vm.Value { return scores.Add(k.next(k.Bias, bias)) }
	if k.Bias.DType != dtype.F32 || k.Bias.Key != 1 || k.Bias.Query == 0 || k.Queries != k.width {
		k.eachRow(SoftmaxScores, k.b.Argument(SoftmaxKeys), func(row vm.Address) { apply(row, gathered) })
		return
	}
	k.inTurns(func(first vm.Address, rows int) {
		if rows == 1 {
			apply(first, gathered)
			return
		}
		columns := k.nextBiases(bias)
		for row := range rows {
			apply(first.Plus(row*k.rowBytes), func(scores vm.Value) vm.Value {
				for part := range columns {
					scores.Part(part).Update(vm.Add, scores.Part(part), columns[part].Part(row))
				}
				return scores
			})
		}
	})
}

// nextBiases transposes a turn's keys of a bias that has a row for each query, for each vector of the queries.
func (k *softmaxWriter) nextBiases(pointer vm.Scalar) (columns []vm.Value) {
	for first := 0; first < k.width; first += k.b.Lanes {
		columns = append(columns, k.b.LoadColumns(dtype.F32, vm.At(pointer, 4*first*k.Bias.Query), 4*k.Bias.Query))
	}
	k.b.Advance(pointer, 4*SoftmaxUnroll)
	return columns
}

// next reads an operand's elements for one key, and moves its pointer to the next.
func (k *softmaxWriter) next(o ScoreOperand, pointer vm.Scalar) vm.Value {
	lanes, stride, parts := k.b.Lanes, o.Query*o.DType.Size(), k.width/k.b.Lanes
	if stride == 0 {
		parts = 1
	}
	v := k.b.LoadRuns(o.DType, parts, func(part int) vm.Run {
		return vm.Run{Start: vm.At(pointer, part*lanes*stride), Stride: stride, Count: min(k.Queries-part*lanes, lanes)}
	})
	k.b.Advance(pointer, o.Key*o.DType.Size())
	return v
}

func (k *softmaxWriter) hideFuture() {
	b := k.b
	firstSeeing := b.Splat(dtype.I32, b.Argument(SoftmaxEdgeQuery))
	lead := b.NewValue(dtype.I32, k.width/b.Lanes)
	for part := range lead.Parts {
		lead.Part(part).Update(vm.Sub, b.Sequence(dtype.I32, part*b.Lanes, 1), firstSeeing)
	}
	k.eachRow(SoftmaxEdge, b.Argument(SoftmaxEdgeKeys), func(row vm.Address) {
		k.store(row, lead.Less(lead.Const(0)).Select(k.hidden, k.load(row)))
		lead.Update(vm.Sub, lead, lead.Const(1))
	})
}
