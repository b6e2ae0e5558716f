package conformance

import (
	"reflect"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
)

type tensors = []tenon.Tensor

// differentiated names the functions of the family gradient that are not methods of Tensor.
var differentiated = map[string]func(in tensors) tenon.Tensor{
	"Softmax":    func(in tensors) tenon.Tensor { return in[0].Softmax(-1) },
	"LogSoftmax": func(in tensors) tenon.Tensor { return in[0].LogSoftmax(0) },
	"LayerNorm":  func(in tensors) tenon.Tensor { return in[0].LayerNorm(-1, 0.01).Mul(in[1]) },
	"RMSNorm":    func(in tensors) tenon.Tensor { return in[0].RMSNorm(-1, 0.01).Mul(in[1]) },
	"CumSum":     func(in tensors) tenon.Tensor { return in[0].CumSum(1) },
	"CumProd":    func(in tensors) tenon.Tensor { return in[0].CumProd(1) },
	"CumMax":     func(in tensors) tenon.Tensor { return in[0].CumMax(1) },
	"Sort":       func(in tensors) tenon.Tensor { return in[0].Sort(1, tenon.Descending) },
	"Views": func(in tensors) tenon.Tensor {
		return tenon.Concat(0, in[0].Permute(), in[0].Reverse().Permute()).SliceStep(0, 1, 9, 2)
	},
	"Take":       func(in tensors) tenon.Tensor { return in[0].Take(0, repeats()) },
	"ScatterAdd": func(in tensors) tenon.Tensor { return in[0].Scatter(0, repeats(), in[1], tenon.Tensor.Add) },
	"ScatterMul": func(in tensors) tenon.Tensor { return in[0].Scatter(0, repeats(), in[1], tenon.Tensor.Mul) },
	"ScatterMax": func(in tensors) tenon.Tensor { return in[0].Scatter(0, repeats(), in[1], tenon.Tensor.Maximum) },
	"Conv": func(in tensors) tenon.Tensor {
		return in[0].Conv(in[1], tenon.ConvOptions{Stride: []int{2, 1}, Padding: []int{1, 2}, Dilation: []int{1, 2}, Groups: 2})
	},
	"MaxPool": func(in tensors) tenon.Tensor {
		return in[0].MaxPool([]int{3, 3}, tenon.PoolOptions{Stride: []int{2, 2}, Padding: []int{1, 1}})
	},
	"AvgPool": func(in tensors) tenon.Tensor { return in[0].AvgPool([]int{2, 2}, tenon.PoolOptions{}) },
	"Attention": func(in tensors) tenon.Tensor {
		return tenon.Attention(in[0], in[1], in[2], 1, 1, 2, tenon.AttentionOptions{Causal: true})
	},
	"RFFT":  func(in tensors) tenon.Tensor { return in[0].RFFT(1).Abs() },
	"IRFFT": func(in tensors) tenon.Tensor { return tenon.Complex(in[0], in[1]).IRFFT(8, 1) },
	"Solve": func(in tensors) tenon.Tensor {
		definite := in[0].MatMul(in[0].Permute()).Add(tenon.Eye(in[0].DType(), in[0].Size(0)))
		return definite.Cholesky(tenon.CholeskyOptions{}).TriangularSolve(in[1], tenon.TriangularSolveOptions{})
	},
	"Scan": func(in tensors) tenon.Tensor {
		_, states := tenon.Scan(func(h, x tenon.Tensor) (tenon.Tensor, tenon.Tensor) {
			h = in[1].MatMul(h).Add(x).Tanh()
			return h, h
		}, in[0].Index(0, 0), in[0], 0)
		return states
	},
}

// derivativesOf returns the gradients of f's weighted sum, and then f's derivative along the inputs themselves.
func derivativesOf(f func(tensors) tenon.Tensor) func(tenon.Tensor, ...tenon.Tensor) tensors {
	return func(cotangent tenon.Tensor, in ...tenon.Tensor) tensors {
		_, pull := tenon.VJP(f, in)
		_, tangent := tenon.JVP(f, in, in)
		return append(pull(cotangent), tangent)
	}
}

func TestGradient(t *testing.T) {
	all := functions{}
	for name, f := range differentiated {
		all[name] = derivativesOf(f)
	}
	for _, name := range strings.Fields(`Abs Sqrt Exp Expm1 Log Log1p Tanh Sigmoid Erf Sin Cos Tan Asin Asinh Relu Gelu GeluTanh Silu
		Softplus Sum Prod Max LogSumExp Add Sub Mul Div Mod Pow Atan2 Maximum Minimum MatMul`) {
		all[name] = derivativesOf(func(in tensors) tenon.Tensor {
			var args []reflect.Value
			for _, x := range in {
				args = append(args, reflect.ValueOf(x))
			}
			return functions{}.find(name).Call(args)[0].Interface().(tenon.Tensor)
		})
	}
	replay(t, "gradient", all)
}

func repeats() tenon.Tensor { return tenon.FromSlice([]int{2, 0, 2, 2}) }
