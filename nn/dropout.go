package nn

import "github.com/tenon-ml/tenon"

// Dropout zeroes elements at random, and scales the others so that the expected value stays.
type Dropout struct {
	Rate float64 // the probability of a zero, from 0 to 1
}

// Apply draws which elements to drop from rng. With a nil rng, as for inference, it returns x.
func (d Dropout) Apply(x tenon.Tensor, rng *tenon.RNG) tenon.Tensor {
	return attempt("Dropout", func() tenon.Tensor {
		requireFloat(x)
		requireRate(d.Rate)
		if rng == nil || d.Rate == 0 {
			return x
		}
		var kept tenon.Tensor
		kept, *rng = rng.Bernoulli(x.SymbolicShape().WithDType(tenon.Bool), 1-d.Rate)
		if d.Rate < 1 {
			x = widened(x).MulScalar(1 / (1 - d.Rate)).Cast(x.DType())
		}
		return tenon.Where(kept, x, x.Const(0))
	})
}

func requireRate(rate float64) {
	if !(rate >= 0 && rate <= 1) {
		refuse(tenon.ErrValue, "the rate must be from 0 to 1, not %v", rate)
	}
}
