package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/nn"
	"github.com/tenon-ml/tenon/optim"
)

// The axes of the classifier.
var Batch, Class = tenon.Name("batch"), tenon.Name("class")

// Classifier is a perceptron of three layers.
type Classifier struct{ In, Middle, Out nn.Linear }

// Logits takes points {batch, d} to {batch, class}.
func (c Classifier) Logits(points tenon.Tensor) tenon.Tensor {
	return c.Out.Apply(c.Middle.Apply(c.In.Apply(points).Gelu()).Gelu())
}

// training is all that a step changes.
type training struct {
	Model       Classifier
	Adam        optim.Adam[Classifier]
	RNG         tenon.RNG
	Loss, Right tenon.Tensor
}

func learnSpirals(ctx context.Context, w io.Writer, steps int) error {
	rate := optim.Cosine(0.01, 0, steps)
	step := tenon.Compile(func(s training) training {
		points, labels := spirals(&s.RNG, 256)
		loss, logits, grads := tenon.GradAux(func(c Classifier) (tenon.Tensor, tenon.Tensor) {
			logits := c.Logits(points)
			return nn.CrossEntropy(logits, labels, Class, nn.CrossEntropyOptions{}), logits
		}, s.Model)
		s.Model, s.Adam = s.Adam.Update(s.Model, grads, rate(s.Adam.Steps))
		s.Loss, s.Right = loss, logits.ArgMax(Class).Equal(labels).Cast(tenon.F32).Mean()
		return s
	})

	rng, wide := tenon.NewRNG(1), Wide.Of(64)
	model := Classifier{
		nn.NewLinear(&rng, D.Of(2), wide),
		nn.NewLinear(&rng, wide, wide),
		nn.NewLinear(&rng, wide, Class.Of(2)),
	}
	s := training{model, optim.NewAdamW(model, 0.01), rng, tenon.Zeros(tenon.F32), tenon.Zeros(tenon.F32)}
	begun := time.Now()
	for done, report := 1, 1; done <= steps; done++ {
		var err error
		s, err = step.Call(ctx, tenon.Donate(s))
		if err != nil {
			return err
		}
		if done == report || done == steps {
			fmt.Fprintf(w, "step %4d: loss %.3f, %.0f%% right\n", done, s.Loss, s.Right.MulScalar(100))
			report *= 10
		}
	}
	fmt.Fprintf(w, "\nAfter %v it divides the plane like this:\n\n", time.Since(begun).Round(time.Millisecond))
	return drawClasses(w, s.Model)
}

// spirals draws noisy points within 3 of the origin, and says which of two arms each lies on.
func spirals(rng *tenon.RNG, count int) (points, labels tenon.Tensor) {
	shape := tenon.NewShape(tenon.F32, count).Named(Batch)
	labels, *rng = rng.Bernoulli(shape.WithDType(tenon.I64), 0.5)
	radius := nn.Uniform(rng, shape, 1.4).AddScalar(1.6)
	angle := radius.Add(labels.Cast(tenon.F32)).MulScalar(math.Pi)
	points = tenon.Stack(-1, angle.Cos(), angle.Sin()).Named(Batch, D).Mul(radius)
	return points.Add(nn.Normal(rng, points.Shape(), 0.1)), labels
}

func drawClasses(w io.Writer, c Classifier) error {
	const rows, columns = 20, 48
	x := tenon.Linspace(tenon.F32, -3, 3, columns).Tile(0, rows)
	y := tenon.Linspace(tenon.F32, 3, -3, rows).RepeatEach(0, columns)
	classes, err := tenon.Data[int](c.Logits(tenon.Stack(-1, x, y).Named(Batch, D)).ArgMax(Class))
	var picture strings.Builder
	for i, class := range classes {
		picture.WriteByte(".#"[class])
		if i%columns == columns-1 {
			picture.WriteByte('\n')
		}
	}
	fmt.Fprint(w, &picture)
	return err
}
