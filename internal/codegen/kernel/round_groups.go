package kernel

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// RoundGroups describes the kernel that rounds contiguous F32 activations for a QuantizedGEMM.
type RoundGroups struct {
	Format quant.Format
	Groups int
}

// groupsAtOnce share one vector for their folds across lanes and their division, which would otherwise be most of
// the work. Each has one lane of every piece.
const groupsAtOnce = vm.PieceBytes / 4

// AppendKey implements Description.
func (r RoundGroups) AppendKey(key []byte) []byte {
	return ir.AppendInts(append(key, 'R', byte(r.Format)), []int{r.Groups})
}

// Write implements Description.
func (r RoundGroups) Write(m *vm.Machine) *vm.Builder {
	b := vm.NewBuilder(m, 4, blockArguments)
	from, to := b.Copy(b.Argument(BlockFrom)), b.Copy(b.Argument(BlockTo))
	b.Times(r.Groups/groupsAtOnce, func() { r.round(b, from, to, groupsAtOnce) })
	if rest := r.Groups % groupsAtOnce; rest > 0 {
		r.round(b, from, to, rest)
	}
	return b
}

// round writes the code for so many groups, and moves on past them.
func (r RoundGroups) round(b *vm.Builder, from, to vm.Scalar, count int) {
	l := r.Format.Layout()
	groupBytes := RoundedGroupBytes(b.Machine, l)
	load := func(group int) vm.Value {
		return b.Load(dtype.F32, vm.At(from, 4*quant.GroupLength*group), quant.GroupLength)
	}
	storeWords := func(offset int, words vm.Value) {
		run := vm.Run{Start: vm.At(to, offset), Stride: groupBytes, Count: count}
		b.StoreRuns(words.Type, 1, func(int) vm.Run { return run }, words)
	}

	// As integers a NaN is the largest magnitude of all, so it reaches the scale and then the result.
	peaks := make([]vm.Value, count)
	for group := range peaks {
		peaks[group] = load(group).Signed().And(b.Bits(dtype.I32, math.MaxInt32)).FoldParts(vm.Value.Max)
	}
	largest := foldFour(b, peaks, vm.Value.Max).As(dtype.F32)
	scales := largest.Mul(largest.Const(1.0 / math.MaxInt8))
	inverses := largest.Const(math.MaxInt8).Div(largest).Min(largest.Const(math.MaxFloat32))
	storeWords(groupScale, scales)

	sums, perSpan := make([][]vm.Value, quant.GroupLength/l.SubLength), l.SubLength/b.Lanes
	for group := range count {
		inverse := inverses.Shuffle(inverses, func(lane int) int { return lane - lane%groupsAtOnce + group })
		q := load(group).Mul(inverse).Apply(vm.Round).Convert(dtype.I32)
		low, values := q, vm.At(to, group*groupBytes+groupValues)
		if splitsValues(b.Machine, l) {
			high := q.Add(q.Const(digitBase / 2)).ShiftRight(digitBits)
			low = q.Sub(high.ShiftLeft(digitBits))
			b.Store(dtype.I8, values.Plus(quant.GroupLength), quant.GroupLength, high)
		}
		b.Store(dtype.I8, values, quant.GroupLength, low)
		for span := range sums {
			sums[span] = append(sums[span], q.Slice(span*perSpan, (span+1)*perSpan).FoldParts(vm.Value.Add))
		}
	}
	for span := range sums {
		sum := foldFour(b, sums[span], vm.Value.Add)
		if l.HasMins {
			storeWords(groupCorrection+4*span, sum.Convert(dtype.F32).Mul(scales))
		} else {
			storeWords(groupCorrection+4*span, sum.Mul(sum.Const(float64(signBias(b.Machine, l)-l.Zero))))
		}
	}
	b.Advance(from, 4*quant.GroupLength*count)
	b.Advance(to, groupBytes*count)
}

// foldFour combines the lanes of each of up to four vectors. Every piece of the result has their totals, in order.
func foldFour(b *vm.Builder, vectors []vm.Value, combine func(a, b vm.Value) vm.Value) vm.Value {
	// merge fills each piece with runs of so many lanes from x and from y in turn, each combined with another.
	merge := func(x, y vm.Value, run int) vm.Value {
		half := func(first int) vm.Value {
			return x.Shuffle(y, func(lane int) int {
				place := lane % groupsAtOnce
				return place/run%2*b.Lanes + lane - place + first + place/(2*run) + place%run
			})
		}
		return combine(half(0), half(groupsAtOnce/2))
	}
	at := func(i int) vm.Value { return vectors[min(i, len(vectors)-1)] }
	totals := merge(merge(at(0), at(1), 1), merge(at(2), at(3), 1), 2)
	for apart := groupsAtOnce; apart < b.Lanes; apart *= 2 {
		totals = combine(totals, totals.Shuffle(totals, func(lane int) int { return lane ^ apart }))
	}
	return totals
}
