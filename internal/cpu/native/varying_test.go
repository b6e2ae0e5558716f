package native_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

// chain is some operations in turn.
type chain []varyingOperation

func (c chain) has(t traits) bool {
	return slices.ContainsFunc(c, func(o varyingOperation) bool { return o.traits&t != 0 })
}

func (c chain) names() (names []string) {
	for _, o := range c {
		names = append(names, o.name)
	}
	return names
}

func (c chain) forward(x tensor) tensor {
	for _, o := range c {
		x = o.apply(x)
	}
	return x
}

func (c chain) withGradient(x tensor) []tensor {
	if c.has(noGradient) {
		return []tensor{c.forward(x)}
	}
	y, pull := tenon.VJP(c.forward, x)
	return []tensor{y, pull(y.Cos())}
}

// varyingCheck compares one compiled function at many sizes with portable, which evaluates each apart.
type varyingCheck struct {
	*testing.T
	apply    func(tensor) []tensor
	compiled *tenon.Func[tensor, []tensor]
	traces   int
}

func newVaryingCheck(t *testing.T, apply func(tensor) []tensor) *varyingCheck {
	c := &varyingCheck{T: t, apply: apply}
	c.compiled = tenon.Compile(func(x tensor) []tensor {
		c.traces++
		return apply(x)
	})
	return c
}

func (c *varyingCheck) onPortable(x tensor) []tensor {
	portable, _ := engine.Open("portable")
	defer engine.Use(portable)()
	want := c.apply(x)
	if err := tenon.Eval(c.Context(), want); err != nil {
		c.Fatalf("on portable, at %v: %v", x.Shape(), err)
	}
	return want
}

func (c *varyingCheck) agreesAt(dt tenon.DType, batch, length int) bool {
	random, values := rand.New(rand.NewPCG(uint64(batch), uint64(length))), make([]float64, batch*length*3)
	for i := range values {
		values[i] = 2*random.Float64() - 1
	}
	x := tenon.FromSlice(values, batch, length, 3).Cast(dt)
	want := c.onPortable(x)
	got, err := c.compiled.Call(c.Context(), x)
	if err != nil {
		c.Errorf("at %v: %v", x.Shape(), err)
		return false
	}
	for i := range got {
		largest, _ := tenon.Item[float64](want[i].MaxAbs().Cast(tenon.F64))
		if !tenontest.Within(c, got[i], want[i], tenontest.Tolerance{Abs: 2e-4 * max(largest, 1)}) {
			c.Errorf("result %d differs at %v", i, x.Shape())
			return false
		}
	}
	return true
}

// soil leaves NaN in the memory that later calls have for padding.
func (c *varyingCheck) soil(dt tenon.DType, batch, length int) {
	results, _ := c.compiled.Call(c.Context(), tenon.Full(tenon.NewShape(dt, batch, length, 3), math.NaN()))
	tenon.Release(results)
}

func onGeneratedCode(t *testing.T, test func(t *testing.T)) {
	enginetest.EachBackend(t, func(t *testing.T) {
		if engine.ServesManySizes() {
			test(t)
		}
	})
}

func TestOneTraceServesEachOperationAtManySizes(t *testing.T) {
	onGeneratedCode(t, func(t *testing.T) {
		for _, o := range varyingOperations {
			t.Run(o.name, func(t *testing.T) {
				c := newVaryingCheck(t, chain{o}.withGradient)
				c.soil(tenon.F32, 2, 10)
				c.soil(tenon.F32, 4, 32)
				for _, sizes := range [][2]int{{3, 17}, {4, 31}, {3, 24}, {4, 32}, {3, 9}, {4, 16}, {3, 11}} {
					c.agreesAt(tenon.F32, sizes[0], sizes[1])
				}
				// The first is exact, and the gradient of a stride of 2 tells odd sizes from even ones.
				most := 3 + 2*strings.Count(o.name, "strided image")
				if shares := c.traces <= most; shares == (o.traits&fixes != 0) {
					plan, _ := c.compiled.Explain(t.Context(), tenon.Zeros(tenon.F32, 3, 19, 3))
					t.Errorf("9 sizes took %d traces, with guards such as %v", c.traces, plan.Guards)
				}
				for _, sizes := range [][2]int{{1, 5}, {2, 1}, {2, 2}, {1, 70}} {
					c.agreesAt(tenon.F32, sizes[0], sizes[1])
				}
			})
		}
	})
}

func randomChain(random *rand.Rand) (c chain) {
	for length := 2 + random.IntN(4); len(c) < length; {
		if o := varyingOperations[random.IntN(len(varyingOperations))]; o.traits&rough == 0 || c == nil {
			c = append(c, o)
		}
	}
	return c
}

func TestRandomChainsAtVaryingSizes(t *testing.T) {
	count := *graphtest.Count / 50
	if testing.Short() {
		count /= 10
	}
	onGeneratedCode(t, func(t *testing.T) {
		for seed := *graphtest.FirstSeed; seed < *graphtest.FirstSeed+count; seed++ {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			operations, dt := randomChain(random), []tenon.DType{tenon.F32, tenon.F32, tenon.F64}[seed%3]
			apply := operations.withGradient
			if seed%2 == 0 {
				apply = func(x tensor) []tensor { return []tensor{operations.forward(x)} }
			}
			mostBatch := 1 + random.IntN(2)*4
			enginetest.GuardPages(t, seed%4 != 0, func() {
				c := newVaryingCheck(t, apply)
				for range 8 {
					batch, length := 1+random.IntN(mostBatch), edgeSizes[1+random.IntN(len(edgeSizes)-1)]
					c.soil(dt, batch, length+length%2)
					if !c.agreesAt(dt, batch, length) {
						t.Fatalf("-seed %d: %q", seed, operations.names())
					}
				}
			})
		}
	})
}
