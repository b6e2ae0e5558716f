package conformance

import (
	"testing"

	"github.com/tenon-ml/tenon"
)

// slopeOf returns the derivative of an elementwise function.
func slopeOf(f func(tenon.Tensor) tenon.Tensor) func(tenon.Tensor) tenon.Tensor {
	return func(x tenon.Tensor) tenon.Tensor {
		_, slope := tenon.Grad(func(x tenon.Tensor) tenon.Tensor { return f(x).Sum() }, x)
		return slope
	}
}

func TestSpecial(t *testing.T) {
	all := functions{}
	for name, f := range map[string]func(tenon.Tensor) tenon.Tensor{
		"Erfc": tenon.Tensor.Erfc, "ErfInv": tenon.Tensor.ErfInv, "NormalLogCDF": tenon.Tensor.NormalLogCDF,
		"Lgamma": tenon.Tensor.Lgamma, "Digamma": tenon.Tensor.Digamma,
	} {
		all[name+"Derivatives"] = func(x tenon.Tensor) tensors { return tensors{slopeOf(f)(x), slopeOf(slopeOf(f))(x)} }
	}
	replay(t, "special", all)
}
