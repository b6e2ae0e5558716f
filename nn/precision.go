package nn

import "github.com/tenon-ml/tenon"

func requireFloat(x tenon.Tensor) {
	require(x)
	if !x.DType().IsFloat() {
		refuse(tenon.ErrDType, "%v must be of a float type; use Cast", x.Shape())
	}
}

// widened returns floats as F32, unless they are F64.
func widened(x tenon.Tensor) tenon.Tensor {
	requireFloat(x)
	if x.DType() == tenon.F64 {
		return x
	}
	return x.Cast(tenon.F32)
}

// castLike returns a parameter in the type that its layer computes in.
func castLike(parameter, x tenon.Tensor) tenon.Tensor {
	requireFloat(x)
	return parameter.Cast(x.DType())
}
