package tenon_test

import (
	"context"
	"fmt"

	"github.com/tenon-ml/tenon"
)

// Programs are written against these signatures, so a change to one must not compile.

type (
	tensor = tenon.Tensor
	axis   = tenon.Axis
	shape  = tenon.Shape
)

var (
	_ func(string) axis                     = tenon.Name
	_ func(axis, int) tenon.Dim             = axis.Of
	_ func(axis, tensor) tenon.Offset       = axis.At
	_ func(tenon.DType, ...int) shape       = tenon.NewShape
	_ func(shape, ...axis) shape            = shape.Named
	_ func(shape) []int                     = shape.Sizes
	_ func(shape, axis) (int, bool)         = shape.Lookup
	_ func(shape) error                     = shape.Err
	_ error                                 = (*tenon.Error)(nil)
	_ fmt.Formatter                         = tensor{}
	_                                       = []fmt.Stringer{axis(0), shape{}, tensor{}}
	_                                       = []func([]int, ...int) tensor{tenon.FromSlice[int], tenon.Wrap[int]}
	_ func(complex64) tensor                = tenon.Scalar[complex64]
	_                                       = []func(tenon.DType, ...int) tensor{tenon.Zeros, tenon.Ones}
	_ func(shape, float64) tensor           = tenon.Full
	_ func(shape, axis) tensor              = tenon.Iota
	_ func(tenon.DType, int) tensor         = tenon.Eye
	_ func([]byte, shape, func()) tensor    = tenon.FromBytes
	_ func(...any)                          = tenon.Release
	_ func(context.Context, ...any) error   = tenon.Eval
	_ func(tensor) ([]bool, error)          = tenon.Data[bool]
	_ func([]uint16, tensor) error          = tenon.DataInto[uint16]
	_ func(tensor) (float64, error)         = tenon.Item[float64]
	_ func(tensor) shape                    = tensor.Shape
	_ func(tensor) tenon.DType              = tensor.DType
	_ func(tensor) int                      = tensor.Rank
	_ func(tensor, axis) int                = tensor.Size
	_ func(tensor) error                    = tensor.Err
	_ func(tensor, axis, axis) tensor       = tensor.Rename
	_ func(tensor, tenon.DType) tensor      = tensor.Cast
	_ func(tensor, float64, float64) tensor = tensor.ClampScalar

	_ func(tenon.DType, float64, float64, float64) tensor = tenon.Arange
	_ func(tenon.DType, float64, float64, int) tensor     = tenon.Linspace

	_ = []func(tensor) tensor{tensor.Exp, tensor.Log, tensor.Tanh, tensor.Erf, tensor.Sigmoid, tensor.Gelu, tensor.Relu}
	_ = []func(tensor, tensor) tensor{
		tensor.Add, tensor.Sub, tensor.Mul, tensor.Div, tensor.FloorDiv, tensor.Mod, tensor.Rem, tensor.Pow,
		tensor.Maximum, tensor.Minimum, tensor.MatMul,
		tensor.Equal, tensor.NotEqual, tensor.Less, tensor.LessEqual, tensor.Greater, tensor.GreaterEqual,
	}
	_ = []func(tensor, float64) tensor{
		tensor.Const, tensor.AddScalar, tensor.SubScalar, tensor.MulScalar, tensor.DivScalar, tensor.FloorDivScalar,
		tensor.ModScalar, tensor.RemScalar, tensor.PowScalar, tensor.MaximumScalar, tensor.MinimumScalar,
		tensor.EqualScalar, tensor.NotEqualScalar, tensor.LessScalar, tensor.LessEqualScalar,
		tensor.GreaterScalar, tensor.GreaterEqualScalar,
	}
	_ = []func(tensor, tensor, tensor) tensor{tensor.Clamp, tenon.Where}
	_ = []func(tensor, ...axis) tensor{
		tensor.Named, tensor.Permute, tensor.Reverse,
		tensor.Sum, tensor.Mean, tensor.Prod, tensor.Max, tensor.Min, tensor.Any, tensor.All, tensor.LogSumExp,
	}
	_ = []func(tensor, axis) tensor{tensor.ArgMax, tensor.ArgMin, tensor.Softmax, tensor.LogSoftmax}
	_ = []func(tensor, axis, float64) tensor{tensor.LayerNorm, tensor.RMSNorm}
	_ = []func(tensor, axis, tensor) tensor{tensor.Take, tensor.TakeAlong}

	_ func(tensor, tensor, ...axis) tensor     = tensor.Dot
	_ func(tensor, ...int) tensor              = tensor.Reshape
	_ func(tensor, axis, ...tenon.Dim) tensor  = tensor.SplitAxis
	_ func(tensor, axis, ...axis) tensor       = tensor.Merge
	_ func(tensor, shape) tensor               = tensor.BroadcastTo
	_ func(tensor, ...tenon.Dim) tensor        = tensor.Expand
	_ func(tensor, axis, int, int) tensor      = tensor.Slice
	_ func(tensor, axis, int, int, int) tensor = tensor.SliceStep
	_ func(tensor, axis, int) tensor           = tensor.Tile
	_ func(tensor, axis, ...int) []tensor      = tensor.Split
	_ func(axis, ...tensor) tensor             = tenon.Concat
	_ func(tensor, tenon.Offset, int) tensor   = tensor.DynamicSlice

	_ func(q, k, v tensor, query, key, feature axis, o tenon.AttentionOptions) tensor = tenon.Attention

	_ func(func(int) bool, ...tenon.Option) *tenon.Func[int, bool]     = tenon.Compile[int, bool]
	_ func(*tenon.Func[int, bool], context.Context, int) (bool, error) = (*tenon.Func[int, bool]).Call
)
