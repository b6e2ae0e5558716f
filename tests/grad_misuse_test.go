package tenon_test

import "github.com/tenon-ml/tenon"

func init() {
	packageFunctions["StopGradient"] = tenon.StopGradient
	packageFunctions["Jacobian"] = func(x, y tenon.Tensor) []tenon.Tensor {
		return tenon.Jacobian(func(x tenon.Tensor) tenon.Tensor { return x.Mul(y) }, x)
	}
	packageFunctions["Hessian"] = func(x, y tenon.Tensor) []tenon.Tensor {
		return tenon.Hessian(func(x tenon.Tensor) tenon.Tensor { return x.Mul(y).Sin().Sum() }, x)
	}
	packageFunctions["Grad"] = func(x, y tenon.Tensor, over tenon.Axis) (tenon.Tensor, tenon.Tensor) {
		return tenon.Grad(func(x tenon.Tensor) tenon.Tensor { return x.Mul(y).Max(over).Sum() }, x)
	}
	packageFunctions["GradAux"] = func(x tenon.Tensor, over tenon.Axis) (tenon.Tensor, tenon.Tensor, tenon.Tensor) {
		return tenon.GradAux(func(x tenon.Tensor) (tenon.Tensor, tenon.Tensor) { return x.CumProd(over).Sum(), x.Abs() }, x)
	}
	packageFunctions["VJP"] = func(x, cotangent tenon.Tensor) tenon.Tensor {
		_, pull := tenon.VJP(tenon.Tensor.Abs, x)
		return pull(cotangent)
	}
	packageFunctions["JVP"] = func(x, tangent tenon.Tensor) (tenon.Tensor, tenon.Tensor) {
		return tenon.JVP(tenon.Tensor.Abs, x, tangent)
	}
	packageFunctions["Vmap"] = func(x, y tenon.Tensor, over tenon.Axis) tenon.Tensor {
		return tenon.Vmap(func(xs [2]tenon.Tensor) tenon.Tensor { return xs[0].Add(xs[1]) }, over)([2]tenon.Tensor{x, y})
	}
	packageFunctions["Checkpoint"] = func(x, y tenon.Tensor) tenon.Tensor { return tenon.Checkpoint(y.Add)(x) }
	packageFunctions["CustomGradient"] = func(x, gradient tenon.Tensor) tenon.Tensor {
		return tenon.CustomGradient(tenon.Tensor.Neg, func(_, _, _ tenon.Tensor) tenon.Tensor { return gradient })(x)
	}
}
