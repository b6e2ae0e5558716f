package grammar

import (
	"cmp"
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

const (
	// Numbers with limits have no exponent and no negative zero.
	integerPattern = `0|-?[1-9]\d*`
	decimalPattern = `(0|-?[1-9]\d*)(\.\d+)?|-0\.\d*[1-9]\d*`
	numberPattern  = `-?(0|[1-9]\d{0,19})(\.\d{1,20})?([eE][+-]?\d{1,2})?`

	// Lengths in characters. They give way if the limits leave only longer numbers.
	integerLength   = 18 // fits an int64
	decimalLength   = 24
	exclusiveLength = 16 // with a point, 15 digits: a float64 cannot round that to the bound

	maxMultiple = 10_000 // without its point
)

// A bound allows the numbers on one side of limit.
type bound struct {
	limit     *big.Rat
	side      int // 1 for above, -1 for below
	exclusive bool
}

// allows takes the sign of a number minus the limit.
func (b bound) allows(order int) bool { return order == b.side || order == 0 && !b.exclusive }

type numberRules struct {
	integer   bool
	bounds    []bound
	multiples []*big.Rat
}

func (r numberRules) allows(x *big.Rat) bool {
	for _, b := range r.bounds {
		if !b.allows(x.Cmp(b.limit)) {
			return false
		}
	}
	for _, m := range r.multiples {
		if !new(big.Rat).Quo(x, m).IsInt() {
			return false
		}
	}
	return x.IsInt() || !r.integer
}

func (r numberRules) key() string {
	key := fmt.Sprint("number ", r.integer, r.multiples)
	for _, b := range r.bounds {
		key += fmt.Sprint(" ", b.limit, b.side, b.exclusive)
	}
	return key
}

func (r numberRules) text(work *budget) *text {
	pattern, length := decimalPattern, int32(decimalLength)
	if r.integer {
		pattern, length = integerPattern, integerLength
	} else if len(r.bounds)+len(r.multiples) == 0 {
		pattern, length = numberPattern, unbounded
	}
	d := compilePattern(work, pattern, matchWhole)
	sides := map[int]bool{}
	for _, b := range r.bounds {
		d = intersect(work, d, b.dfa(work))
		sides[b.side] = true
		if b.exclusive && !r.integer {
			length = exclusiveLength
		}
	}
	if r.integer && len(sides) == 2 {
		length = unbounded
	}
	for _, m := range r.multiples {
		d = intersect(work, d, multiplesOf(work, m))
	}
	return newText(work, d, 0, max(length, d.distance[0]))
}

// decimal writes x, which came from a decimal, exactly and with no trailing zeros.
func decimal(x *big.Rat) string {
	places, _ := x.FloatPrec()
	return x.FloatString(places)
}

// dfa compares a well-formed number with the limit, digit by digit.
func (b bound) dfa(work *budget) *dfa {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(decimal(b.limit), "-"), ".")
	type place struct {
		negative, inFraction bool
		digits, order        int // order compares the magnitudes so far
	}
	endWhole := func(p place) place {
		return place{p.negative, true, 0, cmp.Or(cmp.Compare(p.digits, len(whole)), p.order)}
	}
	afterDigit := func(p place, digit byte) place {
		switch {
		case !p.inFraction && p.digits >= len(whole):
			p.digits, p.order = len(whole)+1, 1
		case !p.inFraction:
			p.digits, p.order = p.digits+1, cmp.Or(p.order, cmp.Compare(digit, whole[p.digits]))
		case p.order != 0:
		case p.digits < len(fraction):
			p.digits, p.order = p.digits+1, cmp.Compare(digit, fraction[p.digits])
		default:
			p.order = cmp.Compare(digit, '0')
		}
		return p
	}
	return explore(work, place{}, func(p place, add func(lo, hi rune, to place)) bool {
		add('-', '-', place{negative: true})
		end := p
		if !p.inFraction {
			end = endWhole(p)
			add('.', '.', end)
		}
		for digit := '0'; digit <= '9'; digit++ {
			add(digit, digit, afterDigit(p, byte(digit)))
		}
		order := end.order
		if order == 0 && end.digits < len(fraction) {
			order = -1
		}
		if p.negative != (b.limit.Sign() < 0) {
			order = 1
		}
		if p.negative {
			order = -order
		}
		return b.allows(order)
	})
}

// multiplesOf divides a well-formed number by m, both scaled so that m is whole.
func multiplesOf(work *budget, m *big.Rat) *dfa {
	whole, fraction, _ := strings.Cut(decimal(m), ".")
	divisor, err := strconv.Atoi(whole + fraction)
	if err != nil || divisor > maxMultiple {
		unsupported("multipleOf %s is not supported: without its point, the limit is %d", decimal(m), maxMultiple)
	}
	type place struct {
		inFraction        bool
		places, remainder int
	}
	return explore(work, place{}, func(p place, add func(lo, hi rune, to place)) bool {
		add('-', '-', p)
		add('.', '.', place{true, p.places, p.remainder})
		if p.inFraction && p.places == len(fraction) {
			add('0', '0', p)
			return p.remainder == 0
		}
		for digit := range 10 {
			next := place{p.inFraction, p.places, (10*p.remainder + digit) % divisor}
			if p.inFraction {
				next.places++
			}
			add('0'+rune(digit), '0'+rune(digit), next)
		}
		work.spend(len(fraction))
		for range len(fraction) - p.places {
			p.remainder = 10 * p.remainder % divisor
		}
		return p.remainder == 0
	})
}
