package autodiff_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/tenontest"
)

var words = strings.Fields

func named(x tensor, names string) tensor {
	var axes []tenon.Axis
	for _, name := range words(names) {
		axes = append(axes, tenon.Name(name))
	}
	return x.Named(axes...)
}

func callMethod(name string, in tensors, rest []any) tensor {
	var args []reflect.Value
	for _, x := range in[1:] {
		args = append(args, reflect.ValueOf(x))
	}
	for _, arg := range rest {
		args = append(args, reflect.ValueOf(arg))
	}
	return reflect.ValueOf(in[0]).MethodByName(name).Call(args)[0].Interface().(tensor)
}

func eachExample(t *testing.T, test func(t *testing.T, e example)) {
	t.Helper()
	for _, e := range allExamples() {
		t.Run(e.name, func(t *testing.T) { test(t, e) })
	}
}

// derivative returns a function that gives a derivative of the example's: one that
// depends on its result, so that even a linear function's has a derivative of its own.
func (e example) derivative(in tensors) tensors {
	if e.forwardOnly {
		_, tangent := tenon.JVP(e.f, in, in)
		return tensors{tangent}
	}
	out, pull := tenon.VJP(e.f, in)
	return slices.DeleteFunc(pull(out.Sin()), func(x tensor) bool { return x == tensor{} })
}

func TestFirstDerivativesMatchFiniteDifferences(t *testing.T) {
	eachExample(t, func(t *testing.T, e example) {
		tenontest.Gradient(t, e.f, e.at, tenontest.GradientOptions{ForwardOnly: e.forwardOnly})
	})
}

func TestSecondDerivativesMatchFiniteDifferences(t *testing.T) {
	eachExample(t, func(t *testing.T, e example) {
		o := tenontest.GradientOptions{ForwardOnly: e.forwardOnly, Tolerance: tenontest.Tolerance{Abs: 1e-5, Rel: 1e-5}}
		tenontest.Gradient(t, e.derivative, e.at, o)
	})
}

// Each input is mapped alone, and then all together. The derivative's graph has operations of its own to map.
func TestVmapMatchesALoop(t *testing.T) {
	eachExample(t, func(t *testing.T, e example) {
		withDerivative := func(in tensors) tensors { return append(e.derivative(in), e.f(in)) }
		for i := range e.at {
			checkVmap(t, withDerivative, e.at, i, i+1)
		}
		if len(e.at) > 1 {
			checkVmap(t, withDerivative, e.at, 0, len(e.at))
		}
	})
}

// checkVmap maps f over two versions of at[start:end].
func checkVmap(t *testing.T, f func(tensors) tensors, at tensors, start, end int) {
	t.Helper()
	var second, stacked tensors
	for _, x := range at[start:end] {
		other := x.Reverse()
		if x.DType() == tenon.F64 || x.DType() == tenon.C128 {
			other = other.MulScalar(0.875)
		} else if x.Rank() == 0 {
			other = x.SubScalar(1)
		}
		second, stacked = append(second, other), append(stacked, tenon.Stack(0, x, other))
	}
	part := func(mapped tensors) tensors { return f(slices.Concat(at[:start], mapped, at[end:])) }
	got, first, last := tenon.Vmap(part, 0)(stacked), f(at), part(second)
	if err := tenon.Eval(t.Context(), got, first, last); err != nil {
		t.Fatal(err)
	}
	for i := range first {
		if !tenontest.Close(t, got[i], tenon.Stack(0, first[i], last[i])) {
			t.Errorf("that is result %d, with inputs %d to %d mapped", i, start, end-1)
		}
	}
}
