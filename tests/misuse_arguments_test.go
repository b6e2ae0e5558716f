package tenon_test

import (
	"context"
	"math"
	"math/rand/v2"
	"reflect"

	"github.com/tenon-ml/tenon"
)

// oddArguments draws arguments of any type, many of them wrong.
type oddArguments struct {
	*rand.Rand
	tensors []tenon.Tensor // small ones, which results join
	drawn   []tenon.Tensor // for the current call
}

// vast is a size that no machine has the memory for, as a tensor of 8 such rows.
const vast = math.MaxInt >> 16

func newOddArguments(seed uint64) *oddArguments {
	a := &oddArguments{Rand: rand.New(rand.NewPCG(seed, 1))}
	for range 40 {
		s := tenon.NewShape(a.dtype())
		named := a.IntN(3)
		for _, name := range a.Perm(len(oddNames))[:oneOf(a, 0, 1, 1, 2, 2, 2, 3, 3, 4, tenon.MaxRank)] {
			axis := oddNames[name]
			if named == 0 || named == 1 && a.IntN(2) == 0 {
				axis = unnamed
			}
			s = s.Insert(-1, axis.Of(oneOf(a, 0, 1, 1, 2, 2, 2, 2, 2, 2, 3)))
		}
		data := make([]byte, s.Bytes())
		for i := 0; i < len(data) && a.IntN(8) != 0; i++ {
			data[i] = oneOf[byte](a, 0, 0, 1, 0x7f, 0x80, 0xff)
		}
		a.tensors = append(a.tensors, tenon.FromBytes(data, s, nil))
	}
	return a
}

var oddNames = []tenon.Axis{batch, seq, key, feature, head, d, tenon.Name("名"), tenon.Name("%d")}

func oneOf[T any](a *oddArguments, choices ...T) T { return choices[a.IntN(len(choices))] }

func (a *oddArguments) rarely() bool { return a.IntN(10) == 0 }

func (a *oddArguments) dtype() tenon.DType {
	return oneOf(a, tenon.F32, tenon.F32, tenon.I64, tenon.Bool, tenon.DType(1+a.IntN(int(tenon.C128))), tenon.DType(1+a.IntN(int(tenon.C128))))
}

func (a *oddArguments) tensor() (t tenon.Tensor) {
	switch {
	case a.rarely():
		released := vector(1, 2)
		tenon.Release(released)
		t = oneOf(a, tenon.Tensor{}, released, vector(1).Sum(3), tenon.Zeros(a.dtype(), 8, vast), tenon.Zeros(a.dtype(), vast, 0),
			tenon.Ones(tenon.C128, vast, 4096), vector(1).Named(d).Expand(seq.Of(8*vast)))
	case len(a.drawn) > 0 && a.IntN(2) == 0:
		// Operands that are alike get past the first checks.
		t = oneOf(a, a.drawn...)
		t = oneOf(a, t, t, t.Permute(), t.Cast(tenon.I32), t.Cast(tenon.Bool), t.Index(0, 0))
	default:
		t = oneOf(a, a.tensors...)
	}
	a.drawn = append(a.drawn, t)
	return t
}

func (a *oddArguments) axis() tenon.Axis {
	if a.rarely() {
		return oneOf(a, unnamed, tenon.Keep, tenon.MaxRank, -tenon.MaxRank-1, unnamed-1, 1<<30, math.MaxInt, math.MinInt)
	}
	position := tenon.Axis(a.IntN(5) - 2)
	if len(a.drawn) > 0 && a.IntN(4) == 0 {
		return a.drawn[0].Shape().Name(position)
	}
	return oneOf(a, position, position, position, oneOf(a, oddNames...))
}

func (a *oddArguments) integer() int {
	if a.rarely() {
		return oneOf(a, math.MinInt, math.MinInt+1, math.MaxInt, math.MaxInt/2+1, math.MaxInt32, vast, -vast)
	}
	return oneOf(a, -2, -1, -1, 0, 0, 1, 1, 2, 2, 3, 4)
}

func (a *oddArguments) special(t reflect.Type) any {
	switch t {
	case reflect.TypeFor[tenon.Tensor]():
		return a.tensor()
	case reflect.TypeFor[tenon.Shape]():
		return a.tensor().Shape()
	case reflect.TypeFor[tenon.Axis]():
		return a.axis()
	case reflect.TypeFor[tenon.Dim]():
		return oneOf(a, tenon.Dim{}, a.axis().Of(a.integer()), unnamed.Of(a.integer()), oneOf(a, oddNames...).Of(a.integer()))
	case reflect.TypeFor[tenon.Size]():
		return tenon.FixedSize(a.integer())
	case reflect.TypeFor[tenon.Offset]():
		return oneOf(a, tenon.Offset{}, a.axis().At(a.tensor()), a.axis().At(tenon.Scalar(a.integer())))
	case reflect.TypeFor[tenon.DType]():
		return oneOf(a, a.dtype(), a.dtype(), a.dtype(), oneOf(a, 0, tenon.C128+1, 255))
	case reflect.TypeFor[tenon.Option]():
		return oneOf(a, tenon.Option{}, tenon.Threads(a.integer()), tenon.MemoryLimit(a.integer()))
	case reflect.TypeFor[context.Context]():
		return oneOf(a, context.Background(), context.Background(), nil)
	case reflect.TypeFor[any]():
		return oneOf[any](a, nil, 1, a.tensor(), (*tenon.Tensor)(nil), []tenon.Tensor{a.tensor()}, &layer{Bias: a.tensor()}, func() {})
	}
	return nil
}

func (a *oddArguments) draw(t reflect.Type) reflect.Value {
	if special := a.special(t); special != nil {
		return reflect.ValueOf(special)
	}
	v := reflect.New(t).Elem()
	switch kind := t.Kind(); {
	case v.CanInt():
		v.SetInt(int64(a.integer()))
	case v.CanUint():
		v.SetUint(uint64(a.integer()))
	case v.CanFloat():
		v.SetFloat(oneOf(a, 0, 1, 1, 2, 3, -1, 0.5, 300, 1<<53, 1e15, 1e300, 5e-324, math.NaN(), math.Inf(1), math.Inf(-1)))
	case kind == reflect.Bool:
		v.SetBool(a.IntN(2) == 0)
	case kind == reflect.String:
		v.SetString(oneOf(a, "", " ", "seq", "\xff", "ij,jk->ik"))
	case kind == reflect.Slice:
		for range oneOf(a, 0, 1, 1, 1, 2, 2, 3, 4, tenon.MaxRank+1) {
			v.Set(reflect.Append(v, a.draw(t.Elem())))
		}
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && a.IntN(4) == 0 {
				value.Set(a.draw(field.Type))
			}
		}
	case kind == reflect.Func && !a.rarely():
		v.Set(reflect.MakeFunc(t, func([]reflect.Value) (results []reflect.Value) {
			for out := range t.Outs() {
				results = append(results, a.draw(out).Convert(out))
			}
			return results
		}))
	}
	return v
}
