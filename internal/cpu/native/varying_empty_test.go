package native_test

import (
	"math/rand/v2"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

// agreesWhenEmpty reports whether portable has a result. Some operations, such as a maximum, must fail on both.
func (c *varyingCheck) agreesWhenEmpty(batch, length int) (hasResult bool) {
	x := tenon.Zeros(tenon.F32, batch, length, 3)
	got, err := c.compiled.Call(c.Context(), x)
	portable, _ := engine.Open("portable")
	defer engine.Use(portable)()
	want, wantErr := tenon.Compile(c.apply).Call(c.Context(), x)
	if (err == nil) != (wantErr == nil) {
		c.Fatalf("at %v: got the error %v, and portable %v", x.Shape(), err, wantErr)
	}
	for i := range want {
		tenontest.Within(c, got[i], want[i], tenontest.Tolerance{Abs: 2e-4})
	}
	return err == nil
}

func TestRandomChainsAtSizeZeroAmongOthers(t *testing.T) {
	onGeneratedCode(t, func(t *testing.T) {
		const count = 12
		results := 0
		for seed := *graphtest.FirstSeed; seed < *graphtest.FirstSeed+count; seed++ {
			operations := randomChain(rand.New(rand.NewPCG(uint64(seed), 1)))
			enginetest.GuardPages(t, seed%2 == 0, func() {
				c := newVaryingCheck(t, operations.withGradient)
				c.soil(tenon.F32, 2, 5)
				c.soil(tenon.F32, 3, 7)
				for _, sizes := range [][2]int{{3, 0}, {0, 7}} {
					if c.agreesWhenEmpty(sizes[0], sizes[1]) {
						results++
					}
				}
				if !c.agreesAt(tenon.F32, 4, 6) {
					t.Fatalf("-seed %d: %q", seed, operations.names())
				}
			})
		}
		if results == 0 {
			t.Error("every empty call failed")
		}
	})
}
