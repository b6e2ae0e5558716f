package kernel

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// The arguments of a probe, which is a kernel that shows the most that the processor can do.
const (
	ProbeRounds = iota
	ProbeFrom
	ProbeTo // room for one vector
	probeArguments
)

// ProbeChains is the number of independent vectors in a round: more than the units' latency times their number.
const ProbeChains = 12

// MultiplyProbe does nothing but multiply and add elements of one type: F32, F64, I32, BF16, I16 or I8.
// U8 stands for bytes whose sums stay in 16 bits.
type MultiplyProbe struct{ DType dtype.DType }

// AppendKey implements Description.
func (p MultiplyProbe) AppendKey(key []byte) []byte {
	return append(append(key, "multiply probe"...), byte(p.DType))
}

// Write implements Description.
func (p MultiplyProbe) Write(m *vm.Machine) *vm.Builder {
	lane := vm.LaneType(p.DType)
	b := vm.NewBuilder(m, lane.Size(), probeArguments)
	x := b.Load(lane, vm.At(b.Argument(ProbeFrom), 0), b.Lanes)
	sums := b.Const(lane, 0).Variable(ProbeChains)
	b.Repeat(b.Argument(ProbeRounds), func() {
		for chain := range ProbeChains {
			switch sum := sums.Part(chain); {
			case p.DType == dtype.I8 && !m.DotProducts.Has(vm.U8I8Quads):
				digit := vm.Digit{Quad: func(int) vm.Value { return x }, Largest: 127, Factor: 1}
				sum.Set(sum.DotBytes([]vm.Value{x}, 127, digit))
			case p.DType == dtype.U8:
				sum.Set(sum.AddBytePairs(x, x))
			case p.DType != lane:
				sum.DotWords(p.DType, x, x)
			case lane == dtype.I32:
				sum.Update(vm.Add, sum, x.Mul(x))
			default:
				sum.Update(vm.MulAdd, x, x, sum)
			}
		}
	})
	b.Store(lane, vm.At(b.Argument(ProbeTo), 0), b.Lanes, sums.FoldParts(vm.Value.Add))
	return b
}

// ReadProbe does nothing but read memory, ReadProbeVectors at a time.
type ReadProbe struct{}

// ReadProbeVectors is the number of vectors that a round of ReadProbe reads.
const ReadProbeVectors = 8

// AppendKey implements Description.
func (ReadProbe) AppendKey(key []byte) []byte { return append(key, "read probe"...) }

// Write implements Description.
func (ReadProbe) Write(m *vm.Machine) *vm.Builder {
	b := vm.NewBuilder(m, 4, probeArguments)
	from, all := b.Copy(b.Argument(ProbeFrom)), b.Const(dtype.I32, 0).Variable(ReadProbeVectors)
	b.Repeat(b.Argument(ProbeRounds), func() {
		all.Update(vm.Or, all, b.Load(dtype.I32, vm.At(from, 0), ReadProbeVectors*b.Lanes))
		b.Advance(from, ReadProbeVectors*m.VectorBytes)
	})
	b.Store(dtype.I32, vm.At(b.Argument(ProbeTo), 0), b.Lanes, all.FoldParts(vm.Value.Or))
	return b
}
