package kernel

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// Least describes the kernel that finds the least of each LeastOf neighbouring I32 keys. A turn writes one vector.
type Least struct {
	// Floats, if set, is the type of the elements that it reads in place of their Comparable keys.
	// It then compares them as they are, and makes keys only of the winners.
	Floats     dtype.DType
	Descending bool
}

// LeastOf is the number of keys that Least takes to one.
const LeastOf = 16

// AppendKey implements Description.
func (l Least) AppendKey(key []byte) []byte {
	return append(append(key, "least"...), byte(l.Floats), flags(l.Descending))
}

// Write implements Description.
func (l Least) Write(m *vm.Machine) *vm.Builder {
	stored := l.Floats
	if stored == 0 {
		stored = dtype.I32
	}
	heatBytes := LeastOf * stored.Size()
	read := heatBytes * m.VectorBytes / 4
	return eachTile(m, dtype.I32, read, m.VectorBytes, func(b *vm.Builder, source, target vm.Address) {
		heat := func(i int) vm.Value { return b.Load(stored, source.Plus(i*heatBytes), LeastOf) }
		if l.Floats == 0 {
			b.Store(dtype.I32, target, b.Lanes, foldEach(b, heat, vm.Value.Min))
			return
		}
		keysOf := func(x vm.Value) vm.Value { return Keys{Form: Comparable, Descending: l.Descending}.encode(x, x) }
		better := vm.Value.Min
		if l.Descending {
			better = vm.Value.Max
		}
		sum := b.Const(dtype.F32, 0)
		winners := foldEach(b, func(i int) vm.Value {
			x := heat(i)
			sum = sum.Add(x.FoldParts(vm.Value.Add))
			return x
		}, better)
		b.Store(dtype.I32, target, b.Lanes, keysOf(winners))
		// A NaN, which floats do not order, shows in the sum.
		sum.NotEqual(sum).Rarely(func(int) {
			b.Store(dtype.I32, target, b.Lanes, foldEach(b, func(i int) vm.Value { return keysOf(heat(i)) }, vm.Value.Min))
		})
	})
}

// foldEach returns the vector whose every lane combines all the lanes of the bundle with its number.
// Lanes move between pieces only as whole pieces, which is the cheapest way.
func foldEach(b *vm.Builder, bundle func(i int) vm.Value, combine func(x, y vm.Value) vm.Value) vm.Value {
	const piece = vm.PieceBytes / 4
	// Within each span of lanes, halve puts x's groups and then y's, each folded to half its size.
	halve := func(x, y vm.Value, span, half int) vm.Value {
		front := func(lane int) int {
			place := lane%span + lane%span/half*half
			return lane/span*span + place%span + place/span*b.Lanes
		}
		return combine(x.Shuffle(y, front), x.Shuffle(y, func(lane int) int { return front(lane) + half }))
	}
	var inPieces func(first, count int) vm.Value
	inPieces = func(first, count int) vm.Value {
		if count == 1 {
			return bundle(first).FoldParts(combine)
		}
		return halve(inPieces(first, count/2), inPieces(first+count/2*piece, count/2), b.Lanes, b.Lanes/count)
	}
	pair := func(first int) vm.Value {
		return halve(inPieces(first, b.Lanes/piece), inPieces(first+1, b.Lanes/piece), piece, 2)
	}
	return halve(pair(0), pair(2), piece, 1)
}
