package ops

import "github.com/tenon-ml/tenon"

// scalesOf gives the input of DynamicQuantizeLSTM that has the scales of some weights. Their zero points follow it.
var scalesOf = map[int]int{inputWeights: 8, hiddenWeights: 10}

// quantizedProjection quantises what it multiplies. So all times of the input share a scale, and the hidden state gets
// one at each step.
func quantizedProjection(c *call, input, direction int) projection {
	weights, scale := c.ofRank(input, 3, 3).Index(0, direction), c.in(scalesOf[input]).Index(0, direction)
	zero := c.columnZero(scalesOf[input]+1, weights)
	if present(zero) {
		zero = zero.Index(0, direction)
	}
	return projection{weights, func(x, weights tensor) tensor {
		steps, step, offset := quantizedToFit(x)
		return integerProduct(steps, offset, weights, zero).Cast(tenon.F32).Mul(step.Mul(scale))
	}}
}

func dynamicQuantizeLSTM(a *attributes) function { return projectedLSTM(a, quantizedProjection) }
