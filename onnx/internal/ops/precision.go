package ops

import "github.com/tenon-ml/tenon"

// computedInF32 holds the operators that square, sum or scale on the way to their result, and those
// that exporters spell such operators with. In F16 a step can overflow though the result is in range.
var computedInF32 = []string{
	"Abs", "Add", "Div", "Erf", "Exp", "Log", "Mean", "Mul", "Neg", "Pow", "Reciprocal", "Sigmoid", "Sqrt", "Sub",
	"Sum", "Tanh", "Where",

	"Celu", "Elu", "HardSigmoid", "HardSwish", "LogSoftmax", "Mish", "Selu", "Shrink", "Softmax", "Softsign", "Swish",
	"ThresholdedRelu", "GeGLU", "SwiGLU",

	"CumProd", "CumSum", "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMean", "ReduceProd",
	"ReduceSum", "ReduceSumSquare", "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss",

	"AffineGrid", "AveragePool", "Col2Im", "Conv", "ConvTranspose", "DeformConv", "GlobalAveragePool", "RoiAlign",
	"Einsum", "Gemm", "MatMul", "com.microsoft.FusedMatMul", "GRU", "LSTM", "RNN",
	"CausalConvWithState", "GroupedMatMul",

	"GroupNormalization", "InstanceNormalization", "LRN", "LpNormalization", "MeanVarianceNormalization",
	"com.microsoft.CausalConvWithState", "com.microsoft.FusedConv", "com.microsoft.FusedGemm", "com.microsoft.NhwcConv",
	"com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization",
}

// inF32 applies f to F16 or BF16 inputs in F32, and rounds its outputs.
func inF32(f function) function {
	return func(c *call) tensor {
		narrow := c.floatType()
		if narrow != tenon.F16 && narrow != tenon.BF16 {
			return f(c)
		}
		for i, v := range c.inputs {
			if v != nil && v.shape().DType() == narrow {
				c.inputs[i] = &value{tensor: v.widened()}
			}
		}
		if t := f(c); present(t) {
			c.set(0, t)
		}
		for i, v := range c.outputs {
			if v != nil && v.tensor.DType().IsFloat() {
				c.outputs[i] = rounded(v.tensor, narrow)
			}
		}
		return tensor{}
	}
}

// floatType returns the type that all the floats among the inputs have, or 0.
func (c *call) floatType() (common tenon.DType) {
	for _, v := range c.inputs {
		if v == nil || v.host != nil {
			continue
		}
		switch dt := v.asTensor().DType(); {
		case !dt.IsFloat():
		case common != 0 && dt != common:
			return 0
		default:
			common = dt
		}
	}
	return common
}

// rounded keeps the F32 result beside an F16 one, so that a chain of operators rounds once, as in
// ONNX Runtime. BF16 has the range of F32, and some processors multiply it faster.
func rounded(t tensor, dt tenon.DType) *value {
	v := &value{tensor: t.Cast(dt)}
	if dt == tenon.F16 {
		v.unrounded = t
	}
	return v
}

func (v *value) widened() tensor {
	if present(v.unrounded) {
		return v.unrounded
	}
	return widened(v.asTensor())
}
