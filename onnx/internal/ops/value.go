package ops

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon"
)

type (
	tensor = tenon.Tensor
	axis   = tenon.Axis
)

// value is what flows along an edge of a graph. It never changes. An absent one is nil.
type value struct {
	kind   valueKind
	tensor tensor   // absent if only host has been needed
	host   *host    // the elements, if they are known without evaluating
	items  []*value // of a sequence, or the keys and the values of a map
	keys   int      // of rows: their place in Program.keys, counted from 1
	ready  bool     // a stage gave the tensor, which is therefore evaluated
	shared bool     // it is a constant of the model
	zeros  bool     // it is a constant of I8 zeros, as the zero points of symmetric weights are

	// These say more of a tensor, if they are there, and last only within a stage.
	unrounded  tensor // the F32 result that an F16 one was rounded from
	unreshaped tensor // what one whose sizes vary is a Reshape of
	matrix     *matrix
	fractions  []fraction

	dequantized  *dequantization
	concatenated *concatenation
}

type valueKind uint8

const (
	tensorKind valueKind = iota
	sequenceKind
	emptyKind   // an optional value that holds nothing; any other is the value that it holds
	outsideKind // stands, within a stage, for a sequence that was not passed in
	stringKind  // a tensor of strings, by their ids
	mapKind
	rowsKind // a sequence of maps with the same keys, whose values are the rows of a tensor
)

// host is a few integers or Bools, such as a shape, that are worked out while tracing. It never changes.
type host struct {
	dtype  tenon.DType // I64, I32 or Bool
	scalar bool        // and otherwise a vector
	ints   []integer
}

// mostOnHost is enough for the pads of every axis, several times over.
const mostOnHost = 64

func fitsHost(s tenon.Shape) bool {
	return s.Rank() <= 1 && isHostType(s.DType()) && !anyVaries(sizesIn(s)...) && s.Count() <= mostOnHost
}

func isHostType(dt tenon.DType) bool { return dt == tenon.I64 || dt == tenon.I32 || dt == tenon.Bool }

func hostSizes(scalar bool, sizes ...tenon.Size) *value {
	return &value{host: &host{dtype: tenon.I64, scalar: scalar, ints: mapped(sizes, integerOfSize)}}
}

func hostBool(b bool) *value {
	return &value{host: &host{dtype: tenon.Bool, scalar: true, ints: []integer{integerOfBool(b)}}}
}

func intOf(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// constantValue wraps a tensor of the file. Single numbers become literals, which kernels embed.
func constantValue(t tensor) *value {
	switch s := t.Shape(); {
	case fitsHost(s):
		return &value{host: &host{dtype: s.DType(), scalar: s.Rank() == 0, ints: mapped(readInts(t), integerOf)}}
	case s.Count() == 1 && s.DType() == tenon.F32:
		return &value{tensor: tenon.Full(s, float64(must(tenon.Item[float32](t))))}
	case s.Rank() <= 1 && s.Count() <= mostRead && s.DType() == tenon.I8:
		nonZero := slices.ContainsFunc(must(tenon.Data[int8](t)), func(v int8) bool { return v != 0 })
		return &value{tensor: t, zeros: !nonZero}
	}
	return &value{tensor: t}
}

func (h *host) sizes() []int {
	if h.scalar {
		return nil
	}
	return []int{len(h.ints)}
}

func (v *value) asTensor() tensor {
	switch {
	case v.kind == stringKind:
		fail("%w: needs numbers, not strings", tenon.ErrDType)
	case v.kind != tensorKind:
		fail("needs a tensor, not a sequence, a map or an empty optional value")
	case present(v.tensor):
		return v.tensor
	case len(v.host.ints) == 1:
		return v.host.ints[0].asTensor().Cast(v.host.dtype).Reshape(v.host.sizes()...)
	case v.host.varies():
		return tenon.Stack(0, mapped(v.host.ints, integer.asTensor)...).Cast(v.host.dtype)
	}
	return tenon.Wrap(mapped(v.host.ints, integer.fixed)).Cast(v.host.dtype)
}

func (h *host) varies() bool { return slices.ContainsFunc(h.ints, integer.varies) }

// shape does not fix the sizes.
func (v *value) shape() tenon.Shape {
	if v.host != nil {
		return tenon.NewShape(v.host.dtype, v.host.sizes()...)
	}
	return v.asTensor().SymbolicShape()
}

// mostRead bounds the lists that operators read: axes, sizes, the lengths of a Split.
const mostRead = 1 << 20

// int64s returns the elements, and fixes any sizes among them.
// If they depend on a traced input it fails with tenon.ErrTraced.
func (e *evaluation) int64s(v *value) []int64 {
	if v.host != nil {
		return mapped(v.host.ints, integer.fixed)
	}
	return readInts(e.evaluated(v.list()))
}

func (v *value) list() tensor {
	if s := v.shape(); s.Count() > mostRead {
		fail("%v is longer than the limit of %d for a list of sizes or axes", s, mostRead)
	}
	return v.asTensor()
}

func readInts(t tensor) []int64 {
	switch t.DType() {
	case tenon.Bool:
		return mapped(must(tenon.Data[bool](t)), intOf)
	case tenon.I32:
		return mapped(must(tenon.Data[int32](t)), func(v int32) int64 { return int64(v) })
	case tenon.I64:
		return must(tenon.Data[int64](t))
	}
	return must(tenon.Data[int64](t.Cast(tenon.I64)))
}

func (e *evaluation) readFloats(t tensor) []float64 {
	if t.DType() == tenon.F32 {
		return mapped(read[float32](e, t), func(v float32) float64 { return float64(v) })
	}
	return read[float64](e, t.Cast(tenon.F64))
}

// saturated keeps the meaning of "to the end" where an int has 32 bits.
func saturated(v int64) int { return int(max(min(v, math.MaxInt), math.MinInt)) }

func present(t tensor) bool { return t != tensor{} }

func mapped[From, To any](list []From, f func(From) To) []To {
	result := make([]To, len(list))
	for i, v := range list {
		result[i] = f(v)
	}
	return result
}

func product(sizes []int) int {
	count := 1
	for _, size := range sizes {
		count *= size
	}
	return count
}

// span returns the axes from start up to but not including end.
func span(start, end int) []axis {
	var axes []axis
	for i := start; i < end; i++ {
		axes = append(axes, axis(i))
	}
	return axes
}

// position checks an axis, and counts it from the start.
func position(a, rank int) int {
	if a < -rank || a >= rank {
		fail("axis %d is out of range for rank %d", a, rank)
	}
	return (a + rank) % rank
}

func axisOf(t tensor, a int) axis { return axis(position(a, rankOf(t))) }

func rankOf(t tensor) int {
	check(t.Err())
	return t.Rank()
}

func axesOf(list []int, rank int) []axis {
	axes := mapped(list, func(a int) axis { return axis(position(a, rank)) })
	if len(slices.Compact(slices.Sorted(slices.Values(axes)))) != len(axes) {
		fail("the axes %v repeat", list)
	}
	return axes
}

// sizesOf fixes the sizes.
func sizesOf(t tensor) []int {
	check(t.Err())
	return t.Shape().Sizes()
}

// along reshapes a vector so that it broadcasts along one axis of a tensor of the given rank.
func along(vector tensor, a axis, rank int) tensor {
	sizes := slices.Repeat([]int{1}, rank)
	sizes[a] = tenon.Auto
	return vector.Reshape(sizes...)
}

func iota64(n int) tensor { return tenon.Iota(tenon.NewShape(tenon.I64, n), 0) }

// widened returns t as F32 if it is a narrower float.
func widened(t tensor) tensor {
	if t.DType().IsFloat() && t.DType() < tenon.F32 {
		return t.Cast(tenon.F32)
	}
	return t
}

// plus adds u if it is present.
func plus(t, u tensor) tensor {
	if present(u) {
		return t.Add(u)
	}
	return t
}
