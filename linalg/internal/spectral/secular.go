package spectral

import (
	"math"

	"github.com/tenon-ml/tenon/linalg/internal/blas"
	"github.com/tenon-ml/tenon/linalg/internal/spectral/kernel"
)

// equation is the secular equation 1 + Σ weight/(pole - x) = 0. Its roots are the eigenvalues of a diagonal matrix
// plus one of rank 1, and one lies above each pole.
type equation struct {
	kernel.Poles
	weights   []float64
	ascending []int   // the places of the poles
	tolerance float64 // relative
}

// A root usually takes three or four steps. After many, every other step bisects.
const (
	stepsBeforeBisecting = 16
	mostSteps            = 256
)

func (q *equation) valueOf(r kernel.Root) float64 {
	if q.Squared {
		return r.Origin + r.Offset/(r.Origin+math.Sqrt(r.Origin*r.Origin+r.Offset))
	}
	return r.Origin + r.Offset
}

// search is the state of the hunt for one root, in offsets from its origin.
type search struct {
	low, high float64 // they bracket the root
	weight    float64 // of the origin
	neighbour float64 // the other pole of the model
	last      bool    // the root is above all the poles
}

// findRoot finds the root above the pole of a given rank. Each step fits two poles and a constant to the equation,
// as in Li's "Solving secular equations stably and efficiently".
func findRoot(c *blas.Context, q *equation, rank int, r *kernel.Root) {
	own := q.ascending[rank]
	*r = kernel.Root{Origin: q.At[own], Offset: q.weights[own], Below: q.At[own]}
	switch {
	case len(q.ascending) == 1:
	case rank < len(q.ascending)-1:
		refine(c, q, r, startBetween(c, q, r, own, q.ascending[rank+1]))
	default:
		total := 0.0
		for _, weight := range q.weights {
			total += weight
		}
		r.Offset = total / 2
		neighbour := q.Gap(q.At[q.ascending[rank-1]], r.Origin)
		refine(c, q, r, search{high: 2 * total, weight: q.weights[own], neighbour: neighbour, last: true})
	}
}

// startBetween takes the nearer of two poles as the origin, and guesses the root as if all the others were far away.
func startBetween(c *blas.Context, q *equation, r *kernel.Root, near, far int) search {
	width := q.Gap(q.At[far], q.At[near])
	r.Offset = width / 2
	at := kernel.Sum(c, q.Poles, r, q.weights)
	value := 1 + at.Below + at.Above
	rest := value + (q.weights[near]-q.weights[far])/r.Offset
	if value < 0 {
		near, far, width = far, near, -width
	}
	s := search{low: min(width/2, 0), high: max(width/2, 0), weight: q.weights[near], neighbour: width}
	r.Origin = q.At[near]
	r.Offset = quadraticRoot(rest, rest*width+s.weight+q.weights[far], s.weight*width, false)
	if !s.brackets(r.Offset) {
		r.Offset = width / 2
	}
	return s
}

func refine(c *blas.Context, q *equation, r *kernel.Root, s search) {
	fixedWeight, previous := s.last, 0.0
	for step := range mostSteps {
		at := kernel.Sum(c, q.Poles, r, q.weights)
		value, slope := 1+at.Below+at.Above, at.BelowSlope+at.AboveSlope
		if math.Abs(value) <= q.tolerance*(1+2*(at.Above-at.Below)+math.Abs(r.Offset)*slope) {
			return
		}
		if value < 0 {
			s.low = r.Offset
		} else {
			s.high = r.Offset
		}
		if slow := value*previous > 0 && math.Abs(value) > math.Abs(previous)/10; slow && !s.last {
			fixedWeight = !fixedWeight
		}
		previous = value

		toOrigin, toNeighbour := -r.Offset, s.neighbour-r.Offset
		originSlope := at.BelowSlope
		switch {
		case fixedWeight:
			originSlope = s.weight / (toOrigin * toOrigin)
		case r.Offset < 0:
			originSlope = at.AboveSlope
		}
		constant := value - toOrigin*originSlope - toNeighbour*(slope-originSlope)
		product := toOrigin * toNeighbour
		next := r.Offset + quadraticRoot(constant, (toOrigin+toNeighbour)*value-product*slope, product*value, s.last)
		if !s.brackets(next) || step >= stepsBeforeBisecting && step%2 == 0 {
			next = s.middle()
		}
		if !s.brackets(next) {
			return // no number lies between the ends
		}
		r.Offset = next
	}
}

func (s *search) brackets(offset float64) bool { return s.low < offset && offset < s.high }

// middle bisects the exponent too, since a root may be very close to its pole.
func (s *search) middle() float64 {
	const towardsPole = 1.0 / 16
	switch ratio := s.high / s.low; {
	case s.low == 0 || s.high == 0:
		return (s.low + s.high) * towardsPole
	case ratio > 4 || ratio < 0.25:
		return s.low * math.Sqrt(ratio)
	}
	return (s.low + s.high) / 2
}

// quadraticRoot solves a x² - b x + c = 0 without cancellation, with the square root subtracted unless plus is set.
func quadraticRoot(a, b, c float64, plus bool) float64 {
	spread := math.Sqrt(math.Abs(b*b - 4*a*c))
	if !plus {
		spread = -spread
	}
	if (b >= 0) == plus {
		return (b + spread) / (2 * a)
	}
	return 2 * c / (b - spread)
}
