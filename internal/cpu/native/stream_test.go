package native_test

import (
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/amd64"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
)

func TestAStreamedResultHasNonTemporalStores(t *testing.T) {
	rows := gen.Strided(dtype.F32, 2048, 1)
	for _, m := range []*vm.Machine{amd64.AVX2, amd64.AVX512} {
		k := kernel.NewLoop(m, plan.Copy([]int{4, 1024}, rows, rows), 0)
		for _, k.Streamed = range []*plan.Access{nil, &k.Accesses[k.Stores[0].Access]} {
			code := strings.Join(k.Write(m).List(), "\n")
			if strings.Contains(code, "vmovntps") != (k.Streamed != nil) {
				t.Errorf("%s, streamed %v:\n%s", m.Name, k.Streamed != nil, code)
			}
		}
	}
}

// A large result in new memory is written with non-temporal stores, which fault unless they are aligned.
func TestLargeResultsInColdMemory(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/30, func(g *graphtest.Graph) []tensor {
		to := graphtest.Pick(g, tenon.Bool, tenon.U8, tenon.I16, tenon.BF16, tenon.F16, tenon.F32, tenon.I64, tenon.C64)
		from := graphtest.Pick(g, to, tenon.U8, tenon.F32, tenon.F64)
		columns := graphtest.Pick(g, 256, 272, 320, 301, 1024)
		rows := 270_000/(columns*tenon.NewShape(to).Bytes()) + g.IntN(3)
		x := g.Dense(from, 0, 5, rows, columns)
		switch g.IntN(5) {
		case 0:
			x = x.Reverse(g.Axis(x))
		case 1:
			x = tenon.Concat(1, x, x.Slice(1, 0, graphtest.Pick(g, 8, 64, 77)))
		case 2:
			x = tenon.Where(g.Dense(tenon.Bool, 0, 2, rows, 1), x, x.Const(1))
		case 3:
			x = tenon.Where(x.Cast(tenon.Bool).Any(1, tenon.Keep), x, x.Const(1))
		}
		memory.ShedIdle()
		return []tensor{x.Cast(to)}
	})
}
