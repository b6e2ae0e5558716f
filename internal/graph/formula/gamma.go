package formula

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// fromWhole returns x less the nearest whole number, which is exact.
func fromWhole(x *ir.Node) *ir.Node { return sub(x, ir.Apply(ir.Round, x)) }

// sinOverPi returns sin(πx) / π for x from -½ to ½.
func sinOverPi(x *ir.Node) *ir.Node {
	square := mul(x, x)
	return add(x, mul(mul(x, square), sincPi.at(square)))
}

// Lgamma returns log |Γ(x)|.
func Lgamma(x *ir.Node) *ir.Node {
	reflects := below(x, -0.5)
	z := negatedWhere(reflects, x)
	direct, offset := lgammaDirect(z), fromWhole(z)
	reflected := neg(add(log(abs(mul(z, sinOverPi(offset)))), direct))
	// An infinity has no offset, and counts as a pole.
	atPole := ir.Apply(ir.Not, above(abs(offset), 0))
	return ir.NewSelect(reflects, replaced(atPole, math.Inf(1), reflected), direct)
}

// lgammaDirect is Lgamma from -½ on. Below Stirling's range it steps to a zero of the function, at 1 or 2.
func lgammaDirect(x *ir.Node) *ir.Node {
	const lastStepped = 6
	whole := ir.Apply(ir.Round, x)
	offset := sub(x, whole)
	product := ir.Like(x, 1)
	for k := 2.0; k < lastStepped; k++ {
		product = ir.NewSelect(above(whole, k), mul(product, plus(offset, k)), product)
	}
	nearZero, large := below(whole, 1), above(whole, lastStepped)
	logarithm := log(ir.NewSelect(ir.Apply(ir.Or, nearZero, large), abs(x), product))

	nearOne := mul(plus(offset, -1), lgammaNearOne.at(offset))
	stepped := mul(offset, ir.NewSelect(below(whole, 2), nearOne, lgammaNearTwo.at(offset)))

	inverse := reciprocal(x)
	correction := plus(mul(inverse, lgammaStirling.at(mul(inverse, inverse))), (math.Log(2*math.Pi)-1)/2)
	stirling := add(mul(plus(x, -0.5), plus(logarithm, -1)), correction)
	return ir.NewSelect(large, stirling, add(stepped, negatedWhere(nearZero, logarithm)))
}

// Digamma returns ψ(x), the derivative of Lgamma.
func Digamma(x *ir.Node) *ir.Node {
	const rootLessOne = 0.46163214496836234126265954232572132846819620400644
	const head32, head64 = float64(float32(rootLessOne)), float64(rootLessOne)
	size := abs(x)
	inverse, small := reciprocal(size), below(size, 1)
	fraction := ir.NewSelect(small, size, plus(size, -1))
	// The root takes two floats, so that the distance from it is accurate.
	fromRoot := plus(fraction, -byPrecision(x, head32, head64))
	fromRoot = plus(fromRoot, -byPrecision(x, head64-head32, digammaRootTail))
	large := sub(log(size), mul(inverse, digammaLarge.at(inverse)))
	// This is ψ(size), or ψ(1 + size) where that is small.
	base := ir.NewSelect(below(size, 2), mul(fromRoot, digammaNearRoot.at(fraction)), large)

	offset := fromWhole(x)
	cosine := times(sinOverPi(sub(ir.Like(x, 0.5), abs(offset))), math.Pi)
	reflected := sub(ir.NewSelect(small, base, add(base, inverse)), div(cosine, sinOverPi(offset)))
	reflected = replaced(ir.ApplyConst(ir.Equal, offset, 0), math.NaN(), reflected)
	return ir.NewSelect(isNegative(x), reflected, ir.NewSelect(small, sub(base, reciprocal(x)), base))
}

// digammaRootTail is what an F64 loses of the positive root of ψ, less 1.
const digammaRootTail = -1.5522348162858677e-17

// bernoulli holds the even Bernoulli numbers, from the 16th down to the 2nd.
var bernoulli = []float64{-3617.0 / 510, 7.0 / 6, -691.0 / 2730, 5.0 / 66, -1.0 / 30, 1.0 / 42, -1.0 / 30, 1.0 / 6}

// Trigamma returns the derivative of Digamma. It may itself be differentiated.
func Trigamma(x *ir.Node) *ir.Node {
	negative := isNegative(x)
	z, steps := ir.NewSelect(negative, oneMinus(x), x), byPrecision(x, 4.0, 10.0)
	inverse := reciprocal(plus(z, steps))
	square := mul(inverse, inverse)
	series := horner(square, byPrecision(x, bernoulli[3:], bernoulli))
	sum := add(inverse, mul(square, plus(mul(inverse, series), 0.5)))
	for k := steps - 1; k >= 0; k-- {
		term := reciprocal(plus(z, k))
		sum = add(sum, mul(term, term))
	}
	angle := times(fromWhole(ir.NewSelect(negative, x, ir.Like(x, 0.5))), math.Pi)
	pole := div(ir.Like(x, math.Pi), ir.Apply(ir.Sin, angle))
	return ir.NewSelect(negative, sub(mul(pole, pole), sum), sum)
}

// GammaDrawSlope returns, in F64, how s = log(x/a) moves with a when x stays at one quantile of Gamma(a).
// It may itself be differentiated.
func GammaDrawSlope(a, s *ir.Node) *ir.Node {
	const leastAsymptotic = 8
	large := above(a, leastAsymptotic)
	small := replaced(large, 1, a)
	bySeries := gammaSlopeSeries(small, add(replaced(large, 0, s), log(small)))
	notLarge := ir.Apply(ir.Not, large)
	byExpansion := gammaSlopeExpansion(replaced(notLarge, leastAsymptotic, a), replaced(notLarge, 0, s))
	return sub(ir.NewSelect(large, byExpansion, bySeries), reciprocal(a))
}

// gammaSlopeSeries returns d(log x)/da from the power series of the lower incomplete gamma function:
// the sum over n of (ψ(a + n + 1) - log x) x^n / (a (a + 1) ... (a + n)).
func gammaSlopeSeries(a, logX *ir.Node) *ir.Node {
	const terms = 80 // enough for all but one draw in a billion
	const block = 16 // as many as fit in one kernel, which hands on only the sum
	x, sum := ir.Apply(ir.Exp, logX), ir.Like(a, 0)
	for last := terms; last > 0; last -= block {
		factor := sub(digammaOfLarge(plus(a, float64(last+1))), logX)
		for n := last; n > last-block; n-- {
			inverse := reciprocal(plus(a, float64(n)))
			factor = sub(factor, inverse)
			sum = add(factor, mul(mul(x, inverse), sum))
		}
		sum = ir.NewCopy(sum)
	}
	// A slope that overflowed would make NaN of the zero cotangent of a draw that underflowed.
	return div(sum, ir.Apply(ir.Max, a, times(abs(sum), 0x1p-1000)))
}

// digammaOfLarge is the asymptotic series of ψ, which has F64's precision from 17 on.
func digammaOfLarge(z *ir.Node) *ir.Node {
	inverse := reciprocal(z)
	series := horner(mul(inverse, inverse), []float64{1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12})
	return sub(log(z), mul(inverse, plus(mul(inverse, series), 0.5)))
}

// gammaSlopeExpansion returns d(log x)/da as the sum of g[k](s) / a^(k+1). That probability is conserved gives
// g[0] = s / (e^s - 1), and g[k] = (g[k-1]' - g[k-1]'(0)) / (e^s - 1). Each is kept as a power series.
func gammaSlopeExpansion(a, s *ir.Node) *ir.Node {
	const firstLength = 26
	var orders [8][]float64
	overS := make([]float64, firstLength) // the numerator over s, the lowest power first
	overS[0] = 1
	for k := range orders {
		g := overS
		for i := range g {
			for j := range i {
				g[i] -= g[j] / math.Gamma(float64(i-j+2))
			}
		}
		overS = make([]float64, len(g)-2)
		for i := range overS {
			overS[i] = float64(i+2) * g[i+2]
		}
		slices.Reverse(g)
		orders[k] = g
	}
	inverse, sum := reciprocal(a), ir.Like(a, 0)
	for _, g := range slices.Backward(orders[:]) {
		sum = mul(add(sum, horner(s, g)), inverse)
	}
	return sum
}
