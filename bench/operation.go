package main

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
)

// An operation is one case of the sweep of single operations.
type operation struct {
	name        string
	torch       string // a Python expression of the operands x, y and z
	function    any    // of one to three tensors, or of an RNG and a tensor
	operands    []operand
	sizedByData bool
}

type operationArguments struct {
	Operands []tenon.Tensor
	RNG      tenon.RNG
}

func (o operation) apply(in operationArguments) tenon.Tensor {
	x := in.Operands
	switch f := o.function.(type) {
	case func(x tensor) tensor:
		return f(x[0])
	case func(x, y tensor) tensor:
		return f(x[0], x[1])
	case func(x, y, z tensor) tensor:
		return f(x[0], x[1], x[2])
	case draw:
		y, _ := f(in.RNG, x[0])
		return y
	}
	return tenon.Failed(o.name, fmt.Errorf("its function is a %T", o.function))
}

// A draw's values differ between contenders. Its operand gives it a shape or a parameter.
type draw = func(r tenon.RNG, x tensor) (tensor, tenon.RNG)

// An operand is uniformly random from low to high.
type operand struct {
	dtype     tenon.DType // if not the case's own
	sizes     []int
	low, high float64
	sorted    bool
}

func of(sizes ...int) operand { return operand{sizes: sizes} }

func (x operand) typed(dt tenon.DType) operand {
	x.dtype = dt
	return x
}

func (x operand) within(low, high float64) operand {
	x.low, x.high = low, high
	return x
}

func (x operand) ascending() operand {
	x.sorted = true
	return x
}

// below makes x indices into an axis of that size.
func (x operand) below(size int) operand { return x.typed(tenon.I64).within(0, float64(size)) }

func isComplex(dt tenon.DType) bool { return dt == tenon.C64 || dt == tenon.C128 }

// fill gives complex numbers a last axis for their parts.
func (x operand) fill(random *rand.Rand) wire.Array {
	array := wire.Array{Sizes: x.sizes}
	if isComplex(x.dtype) {
		array.Sizes = append(slices.Clone(x.sizes), 2)
	}
	floats := x.dtype.IsFloat() || isComplex(x.dtype)
	switch {
	case x.low != x.high:
	case floats:
		x = x.within(-3, 3)
	case x.dtype == tenon.Bool:
		x = x.within(0, 2)
	case x.dtype == tenon.U8:
		x = x.within(0, 200)
	default:
		x = x.within(-100, 100)
	}
	if floats {
		array.Floats = make([]float32, wire.Count(array.Sizes))
	} else {
		array.Ints = make([]int64, wire.Count(array.Sizes))
	}
	for i := range array.Floats {
		array.Floats[i] = float32(x.low + (x.high-x.low)*random.Float64())
	}
	for i := range array.Ints {
		array.Ints[i] = int64(x.low) + random.Int64N(int64(x.high-x.low))
	}
	if x.sorted {
		slices.Sort(array.Floats)
		slices.Sort(array.Ints)
	}
	return array
}

// An operationTable collects cases, and names each for its operation, type and first operand's sizes.
type operationTable []operation

// add adds a case for each type.
func (t *operationTable) add(name, torch string, function any, types []tenon.DType, operands ...operand) {
	sizes := strings.ReplaceAll(strings.Trim(fmt.Sprint(operands[0].sizes), "[]"), " ", "x")
	for _, dt := range types {
		o := operation{name: fmt.Sprintf("%s-%v-%s", name, dt, sizes), torch: torch, function: function}
		for _, x := range operands {
			o.operands = append(o.operands, x.typed(cmp.Or(x.dtype, dt)))
		}
		*t = append(*t, o)
	}
}

// addSizedByData adds cases that cannot be compiled.
func (t *operationTable) addSizedByData(name, torch string, function any, types []tenon.DType, operands ...operand) {
	t.add(name, torch, function, types, operands...)
	for i := len(*t) - len(types); i < len(*t); i++ {
		(*t)[i].sizedByData = true
	}
}

// forChecking returns y in one of the three types that files hold.
func forChecking(y tensor) tensor {
	switch dt := y.DType(); {
	case isComplex(dt):
		return tenon.Stack(-1, y.Real(), y.Imag())
	case !dt.IsFloat():
		return y.Cast(tenon.I64)
	case dt != tenon.F64:
		return y.Cast(tenon.F32)
	}
	return y
}

// operationTolerances are two units in the last place of the 16-bit floats, and else allow for sums in another order.
var operationTolerances = map[tenon.DType]float64{
	tenon.BF16: 0x1p-6, tenon.F16: 0x1p-9, tenon.F32: 1e-4, tenon.C64: 1e-4, tenon.F64: 1e-10, tenon.C128: 1e-10,
}

// drawTolerance is many standard errors of the mean and the deviation of a thousand draws.
const drawTolerance = 0.1

func (o operation) agree(got, want wire.Array, dt tenon.DType) error {
	if _, random := o.function.(draw); random && slices.Equal(got.Sizes, want.Sizes) {
		return agreeOn(moments(got), moments(want), drawTolerance)
	}
	return agreeOn(got, want, operationTolerances[dt])
}

// moments returns the mean and the standard deviation.
func moments(a wire.Array) wire.Array {
	values := a.Widened()
	for _, v := range a.Ints {
		values = append(values, float64(v))
	}
	var mean, square float64
	for _, v := range values {
		mean += v / float64(len(values))
		square += v * v / float64(len(values))
	}
	return wire.Array{Sizes: []int{2}, Doubles: []float64{mean, math.Sqrt(square - mean*mean)}}
}
