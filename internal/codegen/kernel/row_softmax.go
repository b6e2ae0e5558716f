package kernel

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vecmath"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// RowSoftmax describes the kernel that turns one query's F32 scores into weights, and notes
// the greatest score and the total weight. Unlike OnlineSoftmax, it has a key in each lane.
type RowSoftmax struct{}

// The arguments of a RowSoftmax.
const (
	RowScores  = iota
	RowVectors // how many the scores fill, with -Inf after the last
	RowState   // the greatest score, then the total
	rowArguments
)

// AppendKey implements Description.
func (RowSoftmax) AppendKey(key []byte) []byte { return append(key, 'W') }

// Write implements Description.
func (RowSoftmax) Write(m *vm.Machine) *vm.Builder {
	b := vm.NewBuilder(m, 4, rowArguments)
	eachVector := func(body func(at vm.Address, scores vm.Value)) {
		at := b.Copy(b.Argument(RowScores))
		b.Repeat(b.Argument(RowVectors), func() {
			body(vm.At(at, 0), b.Load(dtype.F32, vm.At(at, 0), b.Lanes))
			b.Advance(at, m.VectorBytes)
		})
	}
	hidden := b.Const(dtype.F32, math.Inf(-1))
	peaks, totals := hidden.Variable(1), hidden.Const(0).Variable(1)
	eachVector(func(_ vm.Address, scores vm.Value) { peaks.Update(vm.Max, peaks, scores) })
	peak := peaks.Fold(vm.Value.Max)
	shift := peak.Equal(hidden).Select(peak.Const(0), peak)
	eachVector(func(at vm.Address, scores vm.Value) {
		weights := vecmath.Exp2NonPositive(scores.Sub(shift).Mul(scores.Const(math.Log2E)))
		b.Store(dtype.F32, at, b.Lanes, weights)
		totals.Update(vm.Add, totals, weights)
	})
	b.Store(dtype.F32, vm.At(b.Argument(RowState), 0), 1, peak)
	b.Store(dtype.F32, vm.At(b.Argument(RowState), 4), 1, totals.Fold(vm.Value.Add))
	return b
}
