package ops

import (
	"math"

	"github.com/tenon-ml/tenon"
)

// generator reads a node's seed, which only Dropout has as an integer. With one, every run draws the same.
func generator(a *attributes) func(c *call) tenon.RNG {
	if a.has("seed") {
		var seed uint64
		if a.node.op == "Dropout" {
			seed = uint64(last(a.takeInt64s("seed", true)))
		} else {
			seed = math.Float64bits(a.float("seed", 0))
		}
		return func(*call) tenon.RNG { return tenon.NewRNG(seed) }
	}
	a.node.neverConstant, a.scope.loader.program.random = true, true
	return func(c *call) tenon.RNG { return c.draw() }
}

type distribution func(r tenon.RNG, s tenon.Shape) tensor

func normal(a *attributes) distribution {
	mean, scale := a.float("mean", 0), a.float("scale", 1)
	return func(r tenon.RNG, s tenon.Shape) tensor {
		t, _ := r.Normal(s, mean, scale)
		return t
	}
}

func uniform(a *attributes) distribution {
	low, high := a.float("low", 0), a.float("high", 1)
	return func(r tenon.RNG, s tenon.Shape) tensor {
		t, _ := r.Uniform(s, low, high)
		return t
	}
}

// random draws in the shape of its input, or else of an attribute.
func random(read func(a *attributes) distribution) builder {
	return func(a *attributes) function {
		draw, dt, rng := read(a), a.dtype("dtype", 0), generator(a)
		var sizes []int
		if len(a.node.inputs) == 0 {
			sizes = a.require("shape").ints("shape")
		}
		return func(c *call) tensor {
			like := tenon.Zeros(tenon.F32, sizes...)
			if c.has(0) {
				like = c.in(0)
			}
			return draw(rng(c), like.SymbolicShape().WithDType(orTypeOf(dt, like)))
		}
	}
}

// chances draws from 0 up to 1 for each element of x, in F32 or wider.
func chances(r tenon.RNG, x tensor) tensor {
	t, _ := r.Uniform(widened(x).SymbolicShape(), 0, 1)
	return t
}

func bernoulli(a *attributes) function {
	dt, rng := a.dtype("dtype", 0), generator(a)
	return func(c *call) tensor {
		p := c.in(0)
		return chances(rng(c), p).Less(widened(p)).Cast(orTypeOf(dt, p))
	}
}

// multinomial takes logits, and finds each draw among the running totals of their weights.
func multinomial(a *attributes) function {
	dt, samples, rng := a.dtype("dtype", tenon.I32), a.count("sample_size", 1), generator(a)
	return func(c *call) tensor {
		totals := c.ofRank(0, 2, 2).Cast(tenon.F64).Softmax(1).CumSum(1)
		draws, _ := rng(c).Uniform(resizedShape(totals, 1, tenon.FixedSize(samples)), 0, 1)
		draws = draws.Mul(totals.Max(1, tenon.Keep))
		return totals.SearchSorted(1, draws, tenon.SearchOptions{Right: true}).Cast(dt)
	}
}

func dropout(a *attributes) function {
	const ratioInput, trainingInput = 1, 2
	var rng func(c *call) tenon.RNG
	if len(a.node.inputs) > trainingInput {
		rng = generator(a)
	}
	a.ignore("ratio", "seed") // which matter only in training
	maskIsBool := a.opset >= 10
	return func(c *call) tensor {
		x := c.in(0)
		if c.intOr(trainingInput, 0) == 0 {
			mask := tenon.Full(x.SymbolicShape(), 1)
			if maskIsBool {
				mask = mask.Cast(tenon.Bool)
			}
			c.set(1, mask)
			return identity(c)
		}
		ratio := 0.5
		if c.has(ratioInput) {
			ratio = c.float(ratioInput)
		}
		if !(ratio >= 0 && ratio < 1) {
			fail("the ratio is %v, but must be from 0 up to 1", ratio)
		}
		kept := tenon.Full(x.SymbolicShape().WithDType(tenon.Bool), 1)
		if ratio > 0 {
			kept = chances(rng(c), x).GreaterEqualScalar(ratio)
		}
		c.set(1, kept)
		return widened(x).Mul(kept.Cast(widened(x).DType())).DivScalar(1 - ratio).Cast(x.DType())
	}
}
