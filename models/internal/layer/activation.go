package layer

import "github.com/tenon-ml/tenon"

// Activations are the functions that a config can name.
var Activations = map[string]func(tenon.Tensor) tenon.Tensor{
	"gelu":              tenon.Tensor.Gelu,
	"gelu_python":       tenon.Tensor.Gelu,
	"gelu_new":          tenon.Tensor.GeluTanh,
	"gelu_fast":         tenon.Tensor.GeluTanh,
	"gelu_accurate":     tenon.Tensor.GeluTanh,
	"gelu_pytorch_tanh": tenon.Tensor.GeluTanh,
	"quick_gelu":        tenon.Tensor.GeluQuick,
	"relu":              tenon.Tensor.Relu,
	"silu":              tenon.Tensor.Silu,
	"swish":             tenon.Tensor.Silu,
	"tanh":              tenon.Tensor.Tanh,
}
