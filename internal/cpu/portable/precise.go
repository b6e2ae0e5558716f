package portable

import "math"

// The functions here are right to the last place or two of F64, where those of package math lose many.

// sine returns the sine of x plus so many quarter turns.
func sine(x float64, turns int) float64 {
	more, rest := quarterTurns(x)
	switch (turns + more) & 3 {
	case 0:
		return math.Sin(rest)
	case 1:
		return math.Cos(rest)
	case 2:
		return -math.Sin(rest)
	}
	return -math.Cos(rest)
}

func tangent(x float64) float64 {
	turns, rest := quarterTurns(x)
	if turns&1 != 0 {
		return -1 / math.Tan(rest)
	}
	return math.Tan(rest)
}

// quarterTurns writes x as turns * π/2 + rest, leaving whole turns out.
func quarterTurns(x float64) (turns int, rest float64) {
	const first, second = 0x1.921fb54442d18p0, 0x1.1a62633145c07p-54
	switch size := math.Abs(x); {
	case size <= math.Pi/4 || !(size <= math.MaxFloat64):
		return 0, x
	case size < 0x1p40:
		n := math.Round(x * (2 / math.Pi))
		return int(int64(n) & 3), math.FMA(-n, math.Pi/2-first-second, math.FMA(-n, second, math.FMA(-n, first, x)))
	}
	return hugeQuarterTurns(x)
}

// pow corrects an estimate by how far its logarithm is from the right one.
func pow(a, b float64) float64 {
	power := math.Pow(a, b)
	if math.IsInf(b, 0) || math.IsInf(a, 0) || a == 0 || b == 0 || math.Abs(a) == 1 || power != power {
		return power
	}
	// The repeated squaring of math.Pow loses a bit each time.
	size := exp(b * log(math.Abs(a)))
	if size > 0 && size <= math.MaxFloat64 {
		shortfall := longLog(math.Abs(a)).times(long{b, 0}).plus(longLog(size).times(long{-1, 0}))
		size = math.FMA(size, shortfall.high, size)
	} else if half := b / 2; size > 0 && half*log(math.Abs(a)) < 355 { // it may only seem to overflow
		root := pow(math.Abs(a), half)
		size = root * root
	}
	return math.Copysign(size, power)
}

// long is a number with twice the precision of F64.
type long struct{ high, low float64 }

func exactSum(a, b float64) long {
	sum := a + b
	fromB := sum - a
	return long{sum, (a - (sum - fromB)) + (b - fromB)}
}

func (x long) plus(y long) long {
	sum := exactSum(x.high, y.high)
	return exactSum(sum.high, sum.low+x.low+y.low)
}

func (x long) times(y long) long {
	product := float64(x.high * y.high)
	return exactSum(product, math.FMA(x.high, y.high, -product)+x.high*y.low+x.low*y.high)
}

// longLog uses log m = 2 (s + s³/3 + s⁵/5 + ...), where s is (m-1) / (m+1).
func longLog(x float64) long {
	const ln2, third = 0x1.62e42fefa39efp-1, 0x1.5555555555555p-2
	m, exponent := math.Frexp(x)
	if m < math.Sqrt2/2 {
		m, exponent = 2*m, exponent-1
	}
	below := exactSum(m, 1)
	s := long{high: (m - 1) / below.high}
	s.low = (math.FMA(-s.high, below.high, m-1) - s.high*below.low) / below.high
	square, tail := s.times(s), 0.0
	for k := 27.0; k >= 5; k -= 2 {
		tail = (tail + 1/k) * square.high
	}
	atanh := s.plus(s.times(square).times(long{third, 1.0/3 - third}.plus(long{tail, 0})))
	return long{ln2, math.Ln2 - ln2}.times(long{float64(exponent), 0}).plus(atanh.plus(atanh))
}
