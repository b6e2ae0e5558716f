// Gonum gives one of gonum's routines a gradient, and fits a model through it.
//
// Gonum has the regularised incomplete gamma function, and so the gamma distribution's CDF. As a tenon.Operation with
// a CustomGradient it can be compiled and differentiated. The program uses it to find the rate of a gamma
// distribution from three of its quantiles.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"math"
	"os"

	"gonum.org/v1/gonum/mathext"

	"github.com/tenon-ml/tenon"
)

// shape is the gamma distribution's parameter a.
const shape = 2.5

var gammaInc = tenon.NewOperation("GammaInc", func(c *tenon.Invocation) error {
	xs, ps := c.Args[0].Data.([]float64), c.Results[0].Data.([]float64)
	for i, x := range xs {
		ps[i] = mathext.GammaIncReg(shape, x) // which panics if x is negative
	}
	return nil
})

// cdf is P(a, x), whose derivative is the density x^(a-1) e^-x / Γ(a).
var cdf = tenon.CustomGradient(
	func(x tenon.Tensor) tenon.Tensor {
		return gammaInc.Apply([]tenon.Tensor{x}, x.SymbolicShape())[0]
	},
	func(x, _, cotangent tenon.Tensor) tenon.Tensor {
		density := x.PowScalar(shape - 1).Mul(x.Neg().Exp()).DivScalar(math.Gamma(shape))
		return cotangent.Mul(density)
	},
)

// fit finds the rate at which the CDF takes each of quantiles to its level.
func fit(ctx context.Context, w io.Writer, quantiles, levels tenon.Tensor) (float64, error) {
	const steps, stepSize = 40, 0.5
	loss := func(logRate tenon.Tensor) tenon.Tensor {
		miss := cdf(quantiles.Mul(logRate.Exp())).Sub(levels)
		return miss.Mul(miss).Sum()
	}
	step := tenon.Compile(func(logRate tenon.Tensor) tenon.Tensor {
		_, grad := tenon.Grad(loss, logRate)
		return logRate.Sub(grad.MulScalar(stepSize))
	})
	logRate := tenon.Scalar(0.0)
	for i := range steps {
		if i%10 == 0 {
			fmt.Fprintf(w, "step %2d: rate %.6f, loss %.2e\n", i, logRate.Exp(), loss(logRate))
		}
		var err error
		if logRate, err = step.Call(ctx, logRate); err != nil {
			return 0, err
		}
	}
	return tenon.Item[float64](logRate.Exp())
}

// The quartiles at a rate of 2, which are a quarter of those of χ² with five degrees of freedom.
var (
	quartiles = tenon.FromSlice([]float64{2.674603, 4.351460, 6.625680}).DivScalar(4)
	levels    = tenon.FromSlice([]float64{0.25, 0.5, 0.75})
)

func main() {
	rate, err := fit(context.Background(), os.Stdout, quartiles, levels)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("the rate is %.4f\n", rate)
}
