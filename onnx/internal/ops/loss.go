package ops

import "github.com/tenon-ml/tenon"

// likelihoodLoss returns the loss of log-probabilities, with the call's targets and weights.
func likelihoodLoss(a *attributes) func(c *call, logs tensor) tensor {
	ignores, ignored := a.has("ignore_index"), a.int("ignore_index", 0)
	reduce := a.choice("reduction", "mean", "sum", "none")
	return func(c *call, logs tensor) tensor {
		targets := c.in(1)
		counts := targets.NotEqualScalar(float64(ignored)).Or(tenon.Scalar(!ignores))
		targets = tenon.Where(counts, targets, targets.Const(0))
		weights := counts.Cast(logs.DType())
		if c.has(2) {
			weights = weights.Mul(c.in(2).Take(0, targets))
		}
		picked := logs.TakeAlong(1, targets.Unsqueeze(1)).Squeeze(1)
		losses := tenon.Where(counts, picked.Neg().Mul(weights), logs.Const(0))
		switch reduce {
		case "mean":
			return losses.Sum().Div(weights.Sum())
		case "sum":
			return losses.Sum()
		}
		return losses
	}
}

func negativeLogLikelihoodLoss(a *attributes) function {
	loss := likelihoodLoss(a)
	return func(c *call) tensor { return loss(c, c.in(0)) }
}

func softmaxCrossEntropyLoss(a *attributes) function {
	loss := likelihoodLoss(a)
	return func(c *call) tensor {
		logs := c.in(0).LogSoftmax(1)
		c.set(1, logs)
		return loss(c, logs)
	}
}
