package conformance

import (
	"reflect"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/linalg"
)

// patternsLike returns fixed weights from -1 to 1 for each tensor.
func patternsLike(all tensors) (patterns tensors) {
	for _, x := range all {
		s := x.Shape()
		numbers := tenon.Iota(tenon.NewShape(x.DType(), s.Count()), 0).ReshapeTo(s)
		patterns = append(patterns, numbers.MulScalar(5).AddScalar(3).RemScalar(17).DivScalar(8).SubScalar(1))
	}
	return patterns
}

func patternedSum(all tensors) tenon.Tensor {
	sum := all[0].Const(0)
	for i, weights := range patternsLike(all) {
		sum = sum.Add(all[i].Mul(weights).Sum())
	}
	return sum
}

// addDerivatives names the first derivatives of a function with one prime, and the second ones with two.
func addDerivatives(all functions, name string, f any) {
	loss := func(in tensors) tenon.Tensor {
		var args []reflect.Value
		for _, x := range in {
			args = append(args, reflect.ValueOf(x))
		}
		var results tensors
		for _, result := range reflect.ValueOf(f).Call(args) {
			results = append(results, result.Interface().(tenon.Tensor))
		}
		return patternedSum(results)
	}
	gradient := func(in tensors) tensors {
		_, grads := tenon.Grad(loss, in)
		return grads
	}
	slope := func(in tensors) tenon.Tensor {
		_, tangent := tenon.JVP(loss, in, patternsLike(in))
		return tangent
	}
	all[name+"'"] = func(in ...tenon.Tensor) tensors { return append(gradient(in), slope(in)) }
	all[name+"''"] = func(in ...tenon.Tensor) tensors {
		_, reverse := tenon.Grad(func(in tensors) tenon.Tensor { return patternedSum(gradient(in)) }, in)
		_, forward := tenon.JVP(gradient, in, patternsLike(in))
		_, curvature := tenon.JVP(slope, in, patternsLike(in))
		return slices.Concat(reverse, forward, tensors{curvature})
	}
}

func TestLinalg(t *testing.T) {
	all := functions{
		"Q": func(a tenon.Tensor) (q tenon.Tensor) { q, _ = linalg.QR(a); return q },
		"R": func(a tenon.Tensor) (r tenon.Tensor) { _, r = linalg.QR(a); return r },
		"L": func(a tenon.Tensor) (l tenon.Tensor) { _, l, _ = linalg.LU(a); return l },
		"U": func(a tenon.Tensor) (u tenon.Tensor) { _, _, u = linalg.LU(a); return u },
	}
	for name, f := range (functions{
		"Solve": linalg.Solve, "Inverse": linalg.Inverse, "Det": linalg.Det, "LogDet": linalg.LogDet,
		"QR": linalg.QR, "LU": linalg.LU, "Exp": linalg.Exp,
	}) {
		all[name] = f
		addDerivatives(all, name, f)
	}
	replay(t, "linalg", all)
}
