package tenon

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/formula"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// drawWith is the frame of a draw with tensor parameters. f gets them broadcast, as F64, and a generator of its own,
// so that the next one does not depend on how many numbers f takes.
func (r RNG) drawWith(name string, f func(own RNG, parameters []Tensor) Tensor, parameters ...Tensor) (Tensor, RNG) {
	return r.draw(name, func() Tensor {
		first := parameters[0]
		first.requireKind(dtype.Float)
		requireSameDType(parameters...)
		s, nodes := broadcast(parameters...)
		wide := make([]Tensor, len(nodes))
		for i, node := range nodes {
			wide[i] = newTensor(node, s).stamped(here(name)).Cast(F64)
		}
		return f(r.Split(1)[0], wide).Cast(first.DType())
	}, parameters...)
}

// openUnit draws F64 values from between 0 and 1, with the axes of like.
func (r RNG) openUnit(like Tensor) (Tensor, RNG) {
	u, next := r.Uniform(like.SymbolicShape().WithDType(F64), 0, 1)
	return u.MaximumScalar(0x1p-53), next
}

// untilAccepted replaces each NaN in values by the first proposal for it that is not NaN.
func (r RNG) untilAccepted(values Tensor, propose func(RNG) (Tensor, RNG)) Tensor {
	type state struct {
		Values Tensor
		RNG    RNG
	}
	return While(func(s state) Tensor { return s.Values.IsNaN().Any() }, func(s state) state {
		proposed, next := propose(s.RNG)
		return state{Where(s.Values.IsNaN(), proposed, s.Values), next}
	}, state{values, r}).Values
}

// leastPositive returns the least value of a float type that no device flushes to 0.
func leastPositive(dt DType) float64 {
	if dt == F64 {
		return 0x1p-1022
	}
	return firstRounded(dt.checked(), 0x1p-126, 1, func(v float64) bool { return v > 0 })
}

// Gamma draws from the gamma distribution of scale 1, once for each concentration. Divide by a rate for other scales.
// A draw is never 0, so its logarithm is finite. A concentration that is not positive gives NaN.
// The gradient is the implicit one of PyTorch and JAX, which keeps each draw at its quantile.
func (r RNG) Gamma(concentration Tensor) (Tensor, RNG) {
	return r.drawWith("Gamma", func(own RNG, parameters []Tensor) Tensor {
		a, dt := parameters[0], concentration.DType()
		return own.gammaLogRatio(a, dt).Exp().Mul(a).MaximumScalar(leastPositive(dt))
	}, concentration)
}

// Beta draws from the beta distribution, once for each pair of concentrations, which broadcast. A draw is never 0 or 1.
// A concentration that is not positive gives NaN. As in JAX, the gradient is that of a ratio of [RNG.Gamma] draws.
func (r RNG) Beta(a, b Tensor) (Tensor, RNG) {
	return r.drawWith("Beta", func(own RNG, parameters []Tensor) Tensor {
		dt, generators := a.DType(), own.Split(2)
		ratios := generators[0].gammaLogRatio(parameters[0], dt).Sub(generators[1].gammaLogRatio(parameters[1], dt))
		odds := parameters[0].Log().Sub(parameters[1].Log()).Add(ratios)
		belowOne := firstRounded(dt.checked(), 1, -1, func(v float64) bool { return v < 1 })
		return odds.Sigmoid().ClampScalar(leastPositive(dt), belowOne)
	}, a, b)
}

// gammaLogRatio returns log(x/a) for x from Gamma(a), which neither underflows for a tiny a nor rounds the spread away
// for a huge one. dt is the type whose precision is wanted.
func (r RNG) gammaLogRatio(a Tensor, dt DType) Tensor {
	const least, greatest = 1e-300, 1e300
	invalid := a.GreaterScalar(0).Not()
	a = a.filled(invalid, 1).ClampScalar(least, greatest)
	fixed := StopGradient(a)
	// Below 1, a draw is one from Gamma(a + 1) times the a-th root of a uniform one.
	boosted := fixed.LessScalar(1)
	shift := boosted.Cast(F64).SubScalar(1.0 / 3)
	u, r := r.openUnit(fixed)
	root := r.cubeRootLessOne(fixed.Add(shift), DType(dt.checked().Accumulator())).Cast(F64)
	ratio := shift.Div(fixed).Log1p().Add(root.Log1p().MulScalar(3))
	ratio = Where(boosted, ratio.Add(u.Log().Div(fixed)), ratio)

	drawn := func(in [2]Tensor) Tensor { return in[1] }
	pull := func(in [2]Tensor, ratio, cotangent Tensor) [2]Tensor {
		slope := ratio.apply(func(s *ir.Node) *ir.Node { return formula.GammaDrawSlope(in[0].node, s) })
		return [2]Tensor{slope.Mul(cotangent)}
	}
	return CustomGradient(drawn, pull)([2]Tensor{a, ratio}).filled(invalid, math.NaN())
}

// cubeRootLessOne returns t such that d (1 + t)³ is from Gamma(d + ⅓), by the method of Marsaglia and Tsang.
func (r RNG) cubeRootLessOne(d Tensor, dt DType) Tensor {
	const normalEnough = 1e30 // every proposal is then accepted, and no product overflows
	spread, d := d.MulScalar(9).Rsqrt().Cast(dt), d.MinimumScalar(normalEnough).Cast(dt)
	s := d.SymbolicShape()
	return r.untilAccepted(Full(s, math.NaN()), func(r RNG) (Tensor, RNG) {
		z, r := r.Normal(s, 0, 1)
		u, r := r.Uniform(s, 0, 1)
		t := z.Mul(spread)
		beyond := log1pRemainder(t, 3)
		return Where(u.Less(beyond.Mul(d).MulScalar(3).Exp()), t, t.Const(math.NaN())), r
	})
}

// log1pRemainder returns Log1p(t) less the first terms of its series, without cancelling for a small t.
func log1pRemainder(t Tensor, terms float64) Tensor {
	const seriesEnd = 1.0 / 16
	more := 4.0
	if t.DType() == F64 {
		more = 9
	}
	// The series from one power of t to another, over the first.
	series := func(from, to float64) Tensor {
		sum := t.Const(math.Pow(-1, to+1) / to)
		for k := to - 1; k >= from; k-- {
			sum = sum.Mul(t).AddScalar(math.Pow(-1, k+1) / k)
		}
		return sum
	}
	rest := series(terms+1, terms+more+1)
	for range int(terms) + 1 {
		rest = rest.Mul(t)
	}
	return Where(t.Abs().LessScalar(seriesEnd), rest, t.Log1p().Sub(series(1, terms).Mul(t)))
}

// Poisson draws a count for each rate, in the rates' float type. A rate that is negative gives NaN.
// A count has no gradient.
func (r RNG) Poisson(rate Tensor) (Tensor, RNG) {
	const leastRejected = 10
	return r.drawWith("Poisson", func(own RNG, parameters []Tensor) Tensor {
		mean := StopGradient(parameters[0])
		u, own := own.openUnit(mean)
		large := mean.GreaterEqualScalar(leastRejected)
		rejects := large.And(mean.IsFinite())
		working := mean.filled(rejects.Not(), leastRejected).Cast(DType(rate.node.DType.Accumulator()))
		offsets := own.untilAccepted(working.Const(0).filled(rejects, math.NaN()), func(r RNG) (Tensor, RNG) {
			return r.proposePoisson(working)
		})
		counts := Where(large, mean.Floor().Add(offsets.Cast(F64)), poissonQuantile(mean, u))
		return counts.filled(mean.GreaterEqualScalar(0).Not(), math.NaN())
	}, rate)
}

// poissonQuantile counts the values of the distribution function that lie below u, for rates up to 10.
//
// It keeps one number, so that it fuses: what is left of u, in units of the probability of the next count.
// Once that is 1 or less, it goes down by 1 in each step that remains.
func poissonQuantile(rate, u Tensor) Tensor {
	const steps = 46 // a greater count has a probability below 2^-53
	left, inverse := u.Mul(rate.Exp()), rate.Const(1).Div(rate)
	for k := 1.0; k <= steps; k++ {
		left = left.SubScalar(1).Mul(inverse.MulScalar(k).filled(left.LessEqualScalar(1), 1))
	}
	return left.Ceil().AddScalar(steps-1).ClampScalar(0, steps)
}

// proposePoisson gives a count less the rate's whole part, or NaN, by Hörmann's transformed rejection, whose
// constants these are.
func (r RNG) proposePoisson(rate Tensor) (Tensor, RNG) {
	u, r := r.Uniform(rate.SymbolicShape(), -0.5, 0.5)
	v, r := r.Uniform(rate.SymbolicShape(), 0, 1)
	b, whole := rate.Sqrt().affine(2.53, 0.931), rate.Floor()
	a, scale := b.affine(0.02483, -0.059), b.Const(1.1328).Div(b.SubScalar(3.4)).AddScalar(1.1239)
	steepness, fraction := u.Const(1).Div(u.Abs().affine(-1, 0.5)), rate.Sub(whole)
	offset := a.Mul(steepness).MulScalar(2).Add(b).Mul(u).Add(fraction.AddScalar(0.43)).Floor()
	hat := a.Mul(steepness).Mul(steepness).Add(b)
	mass := poissonMass(rate, whole.Add(offset), offset.Sub(fraction))
	return Where(v.affine(-1, 1).Mul(scale).Less(mass.Mul(hat)), offset, offset.Const(math.NaN())), r
}

// poissonMass returns the probability of k, which is the rate plus excess, or NaN for a negative k.
// It uses Stirling's series, in a form that does not cancel at a huge rate.
func poissonMass(rate, k, excess Tensor) Tensor {
	t, inverse := excess.Div(rate), k.Const(1).Div(k)
	square := inverse.Mul(inverse)
	stirling := square.affine(-1.0/1680, 1.0/1260).Mul(square).SubScalar(1.0 / 360).Mul(square).AddScalar(1.0 / 12)
	stirling = stirling.Mul(inverse).filled(k.EqualScalar(1), 1-math.Log(2*math.Pi)/2)
	deviance := excess.Mul(t).Add(k.Mul(log1pRemainder(t, 1)))
	isZero := k.EqualScalar(0)
	exponent := Where(isZero, rate, deviance.Add(stirling))
	return exponent.Neg().Exp().Mul(inverse.MulScalar(0.5/math.Pi).filled(isZero, 1).Sqrt())
}

// TruncatedNormal draws from the standard normal distribution between lo and hi, once for each pair of bounds, which
// broadcast. They may be infinite, or far out in a tail. Bounds in the wrong order give NaN.
// As in JAX, the gradient keeps each draw at its quantile.
func (r RNG) TruncatedNormal(lo, hi Tensor) (Tensor, RNG) {
	// Below narrowest the density is flat, and beyond farthest it is a tail of simple form, both to 1e-7 or better.
	const narrowest, farthest = 1e-7, 300
	return r.drawWith("TruncatedNormal", func(own RNG, bounds []Tensor) Tensor {
		lo, hi := bounds[0], bounds[1]
		u, _ := own.openUnit(lo)
		// The left tail is the accurate one.
		mirror := hi.Greater(lo.Neg())
		a, b := Where(mirror, hi.Neg(), lo), Where(mirror, lo.Neg(), hi)
		u = Where(mirror, u.affine(-1, 1), u)

		narrow := b.Sub(a).Mul(a.Abs().MaximumScalar(1)).LessScalar(narrowest)
		far := b.LessScalar(-farthest)
		special, near := narrow.Or(far), far.Not()
		x := normalBetween(a.filled(special, -1), b.filled(special, 1), u)
		x = Where(far, tailBetween(a.filled(near, -2*farthest), b.filled(near, -farthest), u), x)
		x = Where(narrow, a.Add(b.Sub(a).filled(narrow.Not(), 0).Mul(u)), x)
		x = Where(x.Less(a), a, Where(x.Greater(b), b, x))
		return Where(mirror, x.Neg(), x).filled(lo.LessEqual(hi).Not(), math.NaN())
	}, lo, hi)
}

// normalBetween returns quantile u of the normal distribution between a and b.
func normalBetween(a, b, u Tensor) Tensor {
	const beyondEveryDraw = 1e3 // it stands in for an infinite bound, whose derivatives would be NaN
	quantile := func(in [3]Tensor) Tensor {
		below, upTo := in[0].apply(formula.NormalLogCDF), in[1].apply(formula.NormalLogCDF)
		return upTo.Add(logShare(below.Sub(upTo), in[2])).apply(formula.NormalQuantileOfLog)
	}
	pull := func(in [3]Tensor, x, cotangent Tensor) [3]Tensor {
		densities := func(bound Tensor) Tensor { return x.Sub(bound).Mul(x.Add(bound)).MulScalar(0.5).Exp() }
		u := in[2]
		return [3]Tensor{densities(in[0]).Mul(u.affine(-1, 1)).Mul(cotangent), densities(in[1]).Mul(u).Mul(cotangent)}
	}
	a, b = a.MaximumScalar(-beyondEveryDraw), b.MinimumScalar(beyondEveryDraw)
	return CustomGradient(quantile, pull)([3]Tensor{a, b, u})
}

// logShare returns log(Φ(x) / Φ(b)) at quantile u, given log(Φ(a) / Φ(b)).
func logShare(logRatio, u Tensor) Tensor { return logRatio.Expm1().Mul(u.affine(-1, 1)).Log1p() }

// tailBetween is normalBetween so far to the left that log Φ(b - d) - log Φ(b) is -d (hazard + d/2).
func tailBetween(a, b, u Tensor) Tensor {
	hazard := b.Add(b.Const(1).Div(b)).Neg()
	width := b.Sub(a).MinimumScalar(1) // no draw lies further from b
	exponential := logShare(width.Mul(hazard.Add(width.MulScalar(0.5))).Neg(), u).Neg().Div(hazard)
	return b.Sub(exponential.MulScalar(2).Div(exponential.Div(hazard).affine(2, 1).Sqrt().AddScalar(1)))
}
