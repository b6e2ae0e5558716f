package matmul_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

// The axes of a varyingProduct.
const (
	batchAxis = iota
	rowAxis
	depthAxis
	columnAxis
)

// varyingProduct is a random product of small integers, of which some sizes change from call to call.
type varyingProduct struct {
	dt                       tenon.DType
	sizes                    [4]int // the most, for one that varies
	varies                   [4]bool
	transposesA, transposesB bool
	batchedB, hasEpilogue    bool
	weights                  tensor // B, if it is constant
	quantized                bool
}

func newVaryingProduct(g *graphtest.Graph) *varyingProduct {
	p := &varyingProduct{
		dt:          graphtest.Pick(g, tenon.F32, tenon.F32, tenon.F32, tenon.F64, tenon.BF16, tenon.I32),
		sizes:       [4]int{graphtest.Pick(g, 1, 1, 4), 1 << (1 + g.IntN(7)), 1 << (2 + g.IntN(5)), 1 << (2 + g.IntN(5))},
		transposesA: g.Chance(3), transposesB: g.Chance(2), batchedB: g.Chance(3), hasEpilogue: g.Chance(2),
	}
	if g.Chance(2) { // one axis is long enough for several tasks or ranges
		p.sizes[1+g.IntN(3)] = graphtest.Pick(g, 512, 2048)
	}
	for axis, size := range p.sizes {
		if p.varies[axis] = size > 1 && g.IntN(3) > 0; !p.varies[axis] {
			p.sizes[axis] -= g.IntN(size/2 + 1)
		}
	}
	if g.Chance(2) {
		p.varies[depthAxis], p.varies[columnAxis], p.batchedB = false, false, false
		p.weights = g.Dense(p.dt, -3, 4, p.sizes[depthAxis], p.sizes[columnAxis])
		if p.quantized = p.dt == tenon.F32 && g.Chance(2); p.quantized {
			p.weights = p.weights.Quantize(graphtest.Pick(g, graphtest.BlockFormats...), 0)
		}
	}
	return p
}

func (p *varyingProduct) operands(g *graphtest.Graph, largest bool) (operands [2]tensor) {
	sizes := p.sizes
	for axis, size := range sizes {
		if p.varies[axis] && !largest {
			sizes[axis] -= g.IntN(size / 2)
		}
	}
	matrices := func(batch, rows, columns int, transposed bool) tensor {
		if transposed {
			rows, columns = columns, rows
		}
		return g.Dense(p.dt, -3, 4, batch, rows, columns)
	}
	operands[0] = matrices(sizes[batchAxis], sizes[rowAxis], sizes[depthAxis], p.transposesA)
	if !p.batchedB {
		sizes[batchAxis] = 1
	}
	if p.weights == (tensor{}) {
		operands[1] = matrices(sizes[batchAxis], sizes[depthAxis], sizes[columnAxis], p.transposesB)
	}
	return operands
}

func (p *varyingProduct) apply(operands [2]tensor) tensor {
	a, b := operands[0], operands[1]
	if p.transposesA {
		a = a.SwapAxes(1, 2)
	}
	if p.weights != (tensor{}) {
		b = p.weights
	} else if p.transposesB {
		b = b.SwapAxes(1, 2)
	}
	y := a.MatMul(b)
	if p.hasEpilogue {
		y = y.Abs().Add(a.Slice(2, 0, 1))
	}
	return y
}

func (p *varyingProduct) check(t *testing.T, g *graphtest.Graph) bool {
	portable, _ := engine.Open("portable")
	compiled := tenon.Compile(p.apply)
	for call := range 5 {
		operands := p.operands(g, call == 1)
		got, err := compiled.Call(t.Context(), operands)
		if err != nil {
			t.Fatal(err)
		}
		var tolerance tenontest.Tolerance
		if p.quantized {
			tolerance.Abs = 0.02 * float64(p.sizes[depthAxis]) // for the rounding of A
		}
		restore := engine.Use(portable)
		agrees := tenontest.Within(t, got, p.apply(operands), tolerance)
		restore()
		if !agrees {
			return false
		}
	}
	return true
}

func TestRandomProductsAtVaryingSizes(t *testing.T) {
	count := *graphtest.Count / 25
	if testing.Short() {
		count /= 10
	}
	enginetest.EachBackend(t, func(t *testing.T) {
		for seed := *graphtest.FirstSeed; seed < *graphtest.FirstSeed+count && engine.ServesManySizes(); seed++ {
			enginetest.GuardPages(t, seed%4 != 0, func() {
				g := graphtest.New(seed)
				if p := newVaryingProduct(g); !p.check(t, g) {
					t.Fatalf("-seed %d: %v with sizes %v, varying %v", seed, p.dt, p.sizes, p.varies)
				}
			})
		}
	})
}
